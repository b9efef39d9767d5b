"""The work on one bracket of a shoot, wherever it runs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image

from ..base.errors import FreeMEFError, explaining_memory
from ..base.progress import Progress, part, silent
from ..files.atomic import replacing
from ..files.formats import check_targets
from ..image.result import Result
from ..pipeline import LOADED, MERGED, Pipeline
from . import format1, ledger
from .anchor import Anchor
from .plan import Bracket
from .recipe import ALGORITHM, Recipe, frame_checksums, output_recipe

THUMBNAIL_SIDE = 360
THUMBNAIL_QUALITY = 90


@dataclass(frozen=True)
class Outcome:
    """One bracket's entry in the report."""

    name: str
    status: str  # "fused", "skipped", "failed" or "cancelled"
    files: list[str]
    outputs: list[str] = field(default_factory=list)
    error: str | None = None
    stops: list[float] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    seconds: float = 0

    @classmethod
    def failure(cls, bracket: Bracket, error: str) -> "Outcome":
        return cls(bracket.name, "failed", [path.name for path in bracket.files], error=error)

    @classmethod
    def cancelled(cls, bracket: Bracket) -> "Outcome":
        return cls(bracket.name, "cancelled", [path.name for path in bracket.files])

    def line(self) -> str:
        endings = {"fused": "done.", "skipped": "already done.", "failed": f"failed. {self.error}"}
        return " ".join([f"{self.name}: {endings.get(self.status, 'cancelled.')}", *self.notices])


@dataclass(frozen=True)
class Task:
    """Call it with a bracket. It makes the outputs that are missing, and turns bad input into a failed outcome."""

    pipeline: Pipeline
    anchor: Anchor | None
    recipe: Recipe  # the part that the run's outputs share
    format1_starts: Sequence[str]  # the same, as records of format 1 hold it
    output: Path
    suffixes: Sequence[str]
    overwrite: bool

    def __call__(self, bracket: Bracket, progress: Progress = silent) -> Outcome:
        if bracket.fault:
            return Outcome.failure(bracket, bracket.fault)
        try:
            with explaining_memory():
                return self._complete(bracket, progress)
        except FreeMEFError as error:
            return Outcome.failure(bracket, str(error))

    def clashes(self, bracket: Bracket) -> bool:
        """Whether a file that was made from other frames or settings has the name of one of the bracket's outputs."""
        taken = [target for suffix in self.suffixes if (target := self.output / (bracket.name + suffix)).exists()]
        if bracket.fault or not taken:
            return False
        try:
            recipes = self._recipes(bracket)
        except FreeMEFError:  # its own turn will report it
            return False
        return not all(self._kept(target, recipes[target], bracket) for target in taken)

    def _recipes(self, bracket: Bracket) -> dict[Path, Recipe]:
        frames = frame_checksums(bracket.files)
        return {self.output / (bracket.name + s): output_recipe(self.recipe, frames, s) for s in self.suffixes}

    def _complete(self, bracket: Bracket, progress: Progress) -> Outcome:
        started, recipes = time.monotonic(), self._recipes(bracket)
        kept = {target: record for target in recipes if (record := self._kept(target, recipes[target], bracket))}
        missing = {target: recipe for target, recipe in recipes.items() if target not in kept}
        facts = self._make(bracket, missing, progress) if missing else next(iter(kept.values())).facts
        notices = list(facts["notices"])
        if older := [target.name for target, record in kept.items() if record.algorithm < ALGORITHM]:
            notices.append(f"Kept as an older version of FreeMEF made it: {', '.join(older)}. --overwrite remakes it.")
        return Outcome(
            bracket.name,
            "fused" if missing else "skipped",
            [path.name for path in bracket.files],
            [target.name for target in recipes],
            stops=facts["stops"],
            notices=notices,
            seconds=round(time.monotonic() - started, 2),
        )

    def _kept(self, target: Path, recipe: Recipe, bracket: Bracket) -> ledger.Record | None:
        """The target's record, if the target is finished and is to stay."""
        record = ledger.recall(target)
        if record is None or (self.overwrite and record.algorithm != ALGORITHM):
            return None
        if record.format == 1:
            return record if format1.is_recipe(record.recipe, self.format1_starts, bracket.files) else None
        return record if record.recipe == recipe else None

    def _make(self, bracket: Bracket, recipes: dict[Path, Recipe], progress: Progress) -> dict[str, Any]:
        """Fuse the bracket into these targets. Gives the facts that are recorded with them."""
        check_targets(recipes, bracket.files, self.overwrite)
        result = self._fuse(bracket, progress)
        facts = {"stops": [round(stop, 2) for stop in result.stops], "notices": list(result.notices)}
        with ledger.drafts_folder(self.output) as drafts:
            self.pipeline.save(result, [drafts / target.name for target in recipes], part(progress, MERGED, 1))
            small = self.pipeline.tone(result.shrunk(THUMBNAIL_SIDE), dtype="uint8")
            with replacing(ledger.thumbnail_of(self.output, bracket.name)) as draft:
                Image.fromarray(small).save(draft, "JPEG", quality=THUMBNAIL_QUALITY)
            for target, recipe in recipes.items():
                ledger.enter(drafts / target.name, target, recipe, ALGORITHM, facts)
        return facts

    def _fuse(self, bracket: Bracket, progress: Progress) -> Result:
        if self.anchor is None:
            return self.pipeline.fuse(bracket.files, part(progress, 0, MERGED))
        progress(0)
        stack = self.anchor.calibrate(self.pipeline.load(bracket.files))
        return self.anchor.hold(stack, self.pipeline.merge(stack, part(progress, LOADED, MERGED)))

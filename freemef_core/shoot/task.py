"""The work on one bracket of a shoot, wherever it runs."""

import hashlib
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from ..base.errors import FreeMEFError
from ..base.progress import Progress, part, silent
from ..files.atomic import replacing, writing
from ..files.formats import check_targets
from ..files.header import explained
from ..pipeline import LOADED, MERGED, Pipeline
from . import ledger
from .anchor import Anchor
from .plan import Bracket

THUMBNAIL_SIDE = 360


@dataclass(frozen=True)
class Outcome:
    name: str
    status: str  # "fused", "skipped" or "failed"
    files: list[str]
    outputs: list[str] = field(default_factory=list)
    error: str | None = None
    stops: list[float] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    seconds: float = 0

    @classmethod
    def failure(cls, bracket: Bracket, error: str) -> "Outcome":
        return cls(bracket.name, "failed", [path.name for path in bracket.files], error=error)

    def line(self) -> str:
        verdict = {"fused": "done.", "skipped": "already done.", "failed": f"failed. {self.error}"}[self.status]
        return " ".join([f"{self.name}: {verdict}", *self.notices])


@dataclass(frozen=True)
class Task:
    pipeline: Pipeline
    settings: str  # differs whenever the pipeline would give another picture
    output: Path
    suffixes: Sequence[str]
    overwrite: bool
    anchor: Anchor | None

    def __call__(self, bracket: Bracket, progress: Progress = silent) -> Outcome:
        if bracket.fault:
            return Outcome.failure(bracket, bracket.fault)
        try:
            return self._fuse(bracket, progress)
        except FreeMEFError as error:
            return Outcome.failure(bracket, str(error))
        except MemoryError:
            return Outcome.failure(bracket, "There is not enough memory for it. Use fewer or smaller frames.")

    def _fuse(self, bracket: Bracket, progress: Progress) -> Outcome:
        started, recipe = time.monotonic(), self.settings
        for path in bracket.files:
            with explained(path):
                recipe = ledger.checksum([path], salt=recipe)
        targets = [self.output / (bracket.name + suffix) for suffix in self.suffixes]
        recalled = [ledger.recall(target, recipe) for target in targets]
        missing = [target for target, facts in zip(targets, recalled, strict=True) if facts is None]
        facts = recalled[0] or {}
        if missing:
            check_targets(missing, bracket.files, self.overwrite)
            # Named after the bracket, so that the next attempt clears what a killed one left.
            drafts = self.output / ledger.STATE / hashlib.sha256(ascii(bracket.name).encode()).hexdigest()[:16]
            try:
                progress(0)
                stack = self.pipeline.load(bracket.files)
                stack = self.anchor.calibrate(stack) if self.anchor else stack
                result = self.pipeline.merge(stack, part(progress, LOADED, MERGED))
                result = self.anchor.hold(result) if self.anchor else result
                del stack
                self.pipeline.save(result, [drafts / target.name for target in missing], part(progress, MERGED, 1))
                small = self.pipeline.tone(result.shrunk(THUMBNAIL_SIDE), dtype="uint8")
                with replacing(thumbnail_of(self.output, bracket.name)) as draft:
                    Image.fromarray(small).save(draft, "JPEG", quality=90)
                facts = {"stops": [round(stop, 2) for stop in result.stops], "notices": list(result.notices)}
                for target in missing:
                    with writing(target):
                        ledger.enter(drafts / target.name, target, recipe, facts)
            finally:
                shutil.rmtree(drafts, ignore_errors=True)
        files, outputs = ([path.name for path in paths] for paths in (bracket.files, targets))
        seconds = round(time.monotonic() - started, 2)
        return Outcome(bracket.name, "fused" if missing else "skipped", files, outputs, seconds=seconds, **facts)


def thumbnail_of(output: Path, name: str) -> Path:
    return output / ledger.STATE / "thumbnails" / f"{name}.thumbnail"

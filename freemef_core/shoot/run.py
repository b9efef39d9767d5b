"""Fuse every bracket of a plan."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from ..base.errors import FreeMEFError
from ..base.progress import Progress, silent
from ..device.compute import pick_device
from ..files.exif import exposure_stops
from ..files.header import read_header
from ..image.frame import ExposureStack
from ..image.result import Result
from ..pipeline import Pipeline
from . import format1, ledger
from .anchor import Anchor
from .plan import Bracket, Plan
from .recipe import run_recipe
from .report import Report, write_report
from .task import Outcome, Task
from .workers import run_here, run_on_cluster


def fuse_shoot(
    plan: Plan,
    output: Path,
    pipeline: Pipeline,
    suffixes: Sequence[str] = (".jpg",),
    *,
    overwrite: bool = False,
    lock: bool = False,
    scheduler: str | None = None,
    progress: Progress = silent,
    on_outcome: Callable[[Outcome], object] = lambda outcome: None,
) -> Report:
    """A bracket that fails is reported, and the rest go on. One whose outputs are up to date is skipped."""
    pipeline.model  # noqa: B018 - a bad model or device is one error, not one for each bracket
    if scheduler is None:
        pick_device(pipeline.settings.device)
    with ledger.claimed(output):
        # "auto" might choose another frame in each bracket.
        is_auto = lock and pipeline.settings.reference == "auto"
        fusing = pipeline.with_settings(reference="middle") if is_auto else pipeline
        anchor, first = _anchor(fusing, plan.brackets) if lock else (None, ())
        recipe, starts = run_recipe(fusing, first), format1.starts_of_recipes(pipeline, first)
        task = Task(fusing, anchor, recipe, starts, output, suffixes, overwrite)
        running = (
            run_on_cluster(task, plan.brackets, progress, scheduler)
            if scheduler
            else run_here(task, plan.brackets, progress)
        )
        outcomes = {}
        with closing(running):
            for outcome in running:
                outcomes[outcome.name] = outcome
                on_outcome(outcome)
        return write_report(output, [outcomes[bracket.name] for bracket in plan.brackets], plan)


def _anchor(pipeline: Pipeline, brackets: Sequence[Bracket]) -> tuple[Anchor | None, Sequence[Path]]:
    """The anchor of the first bracket that fuses, and that bracket's files."""

    def fused(candidates: Iterable[Bracket], anchor: Anchor | None) -> Iterator[tuple[Bracket, ExposureStack, Result]]:
        for bracket in (bracket for bracket in candidates if not bracket.fault):
            with suppress(FreeMEFError):  # its own turn will report it
                stack = pipeline.load(bracket.files)
                stack = anchor.calibrate(stack) if anchor else stack
                yield bracket, stack, pipeline.merge(stack)

    for first, stack, result in fused(brackets, None):
        anchor = Anchor.of(stack, result, pipeline.look)
        if anchor.exposure is None and (tagged := next(fused(filter(_has_tags, brackets), anchor), None)):
            anchor = anchor.with_exposure_from(*tagged[1:])
        return anchor, first.files
    return None, ()


def _has_tags(bracket: Bracket) -> bool:
    try:
        return any(exposure_stops(read_header(path).metadata) is not None for path in bracket.files)
    except FreeMEFError:
        return False

"""Fuse every bracket of a plan."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from ..base.errors import FreeMEFError
from ..base.progress import Progress, silent
from ..device.compute import pick_device
from ..files.exif import exposure_stops
from ..files.header import read_header
from ..image.frame import ExposureStack
from ..image.result import Result
from ..pipeline import Pipeline
from . import format1, ledger, places
from .anchor import Anchor
from .folders import REPORT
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
    keep_apart_as: str | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    on_outcome: Callable[[Outcome], object] = lambda outcome: None,
) -> Report:
    """A bracket that fails is reported, and the rest go on. One whose outputs are up to date is skipped.

    With a name to `keep_apart_as`, results that would clash with those in `output` go into a subfolder of that name.
    A run that is cancelled reports what it has done.
    """
    pipeline.model  # noqa: B018 - a bad model or device is one error, not one for each bracket
    if scheduler is None:
        pick_device(pipeline.settings.device)
    with ExitStack() as claims:
        claims.enter_context(ledger.claimed(output))
        # "auto" might choose another frame in each bracket.
        is_auto = lock and pipeline.settings.reference == "auto"
        fusing = pipeline.with_settings(reference="middle") if is_auto else pipeline
        anchor, first = _anchor(fusing, plan.brackets) if lock else (None, ())
        recipe, starts = run_recipe(fusing, first), format1.starts_of_recipes(pipeline, first)
        task = Task(fusing, anchor, recipe, starts, output, suffixes, overwrite)
        if keep_apart_as is not None:
            task = replace(task, output=places.own_place(task, plan, keep_apart_as, progress))
            if task.output != output:
                claims.enter_context(ledger.claimed(task.output))
            places.mark(task.output, keep_apart_as)
        return _run(task, plan, scheduler, progress, on_outcome)


def _run(
    task: Task, plan: Plan, scheduler: str | None, progress: Progress, on_outcome: Callable[[Outcome], object]
) -> Report:
    outcomes: dict[str, Outcome] = {}

    def noted(bracket: Bracket, progress: Progress) -> Outcome:
        """A bracket may still finish while the run is being cancelled."""
        return outcomes.setdefault(bracket.name, task(bracket, progress))

    def report() -> Report:
        return write_report(task.output, [outcomes.get(b.name) or Outcome.cancelled(b) for b in plan.brackets], plan)

    running = (
        run_on_cluster(task, plan.brackets, progress, scheduler)
        if scheduler
        else run_here(noted, plan.brackets, progress)
    )
    try:
        with closing(running):
            for outcome in running:
                outcomes[outcome.name] = outcome
                on_outcome(outcome)
    except BaseException:  # which Ctrl-C and ComfyUI's Cancel are
        has_news = any(outcome.status == "fused" for outcome in outcomes.values())
        if has_news or not (task.output / REPORT).exists():  # or else the last report still holds
            report()
        raise
    return report()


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

"""Fuse every bracket of a plan."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from ..base.errors import FreeMEFError
from ..base.progress import Progress, silent
from ..device.compute import Compute, pick_device
from ..files.atomic import writing
from ..pipeline import Pipeline
from . import ledger
from .anchor import Anchor
from .plan import Plan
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
    settings = _fingerprint(pipeline)
    if scheduler is None:
        Compute(
            pick_device(pipeline.settings.device), pipeline.settings.precision
        )  # a bad device is one error, not one for each bracket
    with writing(output):
        (output / ledger.STATE).mkdir(parents=True, exist_ok=True)
    anchor = None
    if lock:
        pipeline = pipeline.with_settings(reference="middle") if pipeline.settings.reference == "auto" else pipeline
        anchor, anchored_to = _locked(pipeline, plan)
        settings += anchored_to
    task = Task(pipeline, settings, output, suffixes, overwrite, anchor)
    outcomes = {}
    running = (
        run_on_cluster(task, plan.brackets, progress, scheduler)
        if scheduler
        else run_here(task, plan.brackets, progress)
    )
    with closing(running):
        for outcome in running:
            outcomes[outcome.name] = outcome
            on_outcome(outcome)
    return write_report(output, [outcomes[bracket.name] for bracket in plan.brackets], plan.singles)


def _fingerprint(pipeline: Pipeline) -> str:
    """Of the options that shape the picture. The model counts by its weights, and the device not at all."""
    digest = hashlib.sha256(repr(pipeline.with_settings(model="", device="auto")).encode())
    for tensor in pipeline.model.state_dict().values():
        digest.update(tensor.detach().cpu().contiguous().numpy().data)
    return digest.hexdigest()


def _locked(pipeline: Pipeline, plan: Plan) -> tuple[Anchor | None, str]:
    """The pipeline held to the first bracket that fuses, and that bracket's checksum."""
    for bracket in (bracket for bracket in plan.brackets if not bracket.fault):
        try:
            stack = pipeline.load(bracket.files)
            anchor = Anchor.of(stack, pipeline.merge(stack), pipeline.look)
        except FreeMEFError:
            continue
        return anchor, ledger.checksum(bracket.files)
    return None, ""

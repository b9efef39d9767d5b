"""The four stages in a row."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .compute import Device
from .files.formats import Delivery
from .files.write import write_picture
from .look import Look
from .models import BUNDLED, Model, load_model
from .progress import Progress, part, silent
from .result import Result
from .stages.align import align_rssm
from .stages.load import StrPath, load_exposure_stack
from .stages.restore import guided_restore
from .stages.tone import tone_map


def fuse_linear(
    paths: Iterable[StrPath],
    *,
    model: Model | StrPath = BUNDLED,
    reference: StrPath = "auto",
    ev: Sequence[float] | None = None,
    align: bool = True,
    deghost: float = 1,
    mask: StrPath | np.ndarray | None = None,
    mask_frame: StrPath | None = None,
    device: Device = "auto",
    precision: str = "auto",
    progress: Progress = silent,
) -> Result:
    """The first three stages. Each option goes to the stage that has it; with `align` off, every frame is kept."""
    network = model if isinstance(model, Model) else load_model(model)
    progress(0)
    stack = load_exposure_stack(paths, reference=reference, ev=ev, keep_all=not align)
    fused = align_rssm(
        stack, network, align=align, device=device, precision=precision, progress=part(progress, 0.2, 0.6)
    )
    return guided_restore(fused, deghost=deghost, mask=mask, mask_frame=mask_frame, progress=part(progress, 0.6, 1))


def fuse(
    paths: Iterable[StrPath],
    look: Look | str | None = None,
    *,
    device: Device = "auto",
    progress: Progress = silent,
    **options: Any,
) -> np.ndarray:
    """A bracket's finished picture: float32 sRGB in 0..1, shaped (height, width, 3). `options` are `fuse_linear`'s."""
    result = fuse_linear(paths, device=device, progress=part(progress, 0, 0.8), **options)
    return tone_map(result, look, device=device, progress=part(progress, 0.8, 1))


def save(
    result: Result,
    *targets: StrPath,
    look: Look | str | None = None,
    delivery: Delivery | None = None,
    device: Device = "auto",
    progress: Progress = silent,
) -> None:
    """Write the result to each target, in the format that its suffix names. EXR is linear, with no look."""
    delivery = delivery or Delivery()
    depths = {path: delivery.depth_of(path) for path in map(Path, targets)}
    result = result.shrunk(delivery.long_edge)
    kinds = sorted(set(depths.values()))
    for done, depth in enumerate(kinds):
        step = part(progress, done / len(kinds), (done + 1) / len(kinds))
        pixels = (
            result.linear if depth == 32 else tone_map(result, look, dtype=f"uint{depth}", device=device, progress=step)
        )
        for path in (path for path in depths if depths[path] == depth):
            write_picture(path, pixels, delivery.quality)
    progress(1)

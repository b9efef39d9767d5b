"""The four stages in a row."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .base.look import Look
from .base.progress import Progress, part, silent
from .device.compute import Device
from .files.formats import StrPath
from .image.frame import ExposureStack
from .image.result import Result
from .models.storage import BUNDLED, Model, as_model
from .stages.align import align_rssm
from .stages.load import load_exposure_stack
from .stages.restore import guided_restore
from .stages.tone import tone_map


def fuse_stack(
    stack: ExposureStack,
    model: Model | StrPath = BUNDLED,
    *,
    align: bool = True,
    device: Device = "auto",
    precision: str = "auto",
    progress: Progress = silent,
    **steering: Any,
) -> Result:
    """Stages 2 and 3. `steering` is for `guided_restore`."""
    first = part(progress, 0, 0.4)
    fused = align_rssm(stack, as_model(model), align=align, device=device, precision=precision, progress=first)
    return guided_restore(fused, progress=part(progress, 0.4, 1), **steering)


def fuse_linear(
    paths: Iterable[StrPath],
    *,
    model: Model | StrPath = BUNDLED,
    reference: StrPath = "auto",
    ev: Sequence[float] | None = None,
    align: bool = True,
    progress: Progress = silent,
    **options: Any,
) -> Result:
    """The first three stages. Each option goes to the stage that has it; with `align` off, every frame is kept."""
    network = as_model(model)
    progress(0)
    stack = load_exposure_stack(paths, reference=reference, ev=ev, keep_all=not align)
    return fuse_stack(stack, network, align=align, progress=part(progress, 0.15, 1), **options)


def fuse(
    paths: Iterable[StrPath],
    look: Look | str | None = None,
    *,
    device: Device = "auto",
    progress: Progress = silent,
    **options: Any,
) -> np.ndarray:
    """A bracket's finished picture: float32 sRGB in 0..1, shaped (height, width, 3). `options` are `fuse_linear`'s."""
    result = fuse_linear(paths, device=device, progress=part(progress, 0, 0.85), **options)
    return tone_map(result, look, device=device, progress=part(progress, 0.85, 1))

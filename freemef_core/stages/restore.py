"""Stage 3: the guided U-Net, and the full-size result."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch

from ..base.errors import FreeMEFError
from ..base.options import Settings
from ..base.progress import Progress, silent
from ..device.memory import on_device_or_cpu
from ..files.formats import StrPath
from ..files.read import read_frames
from ..image.frame import ExposureStack, unit_values
from ..image.result import Result
from ..models.interface import Controls
from .align import Fused, moved

SHAPE_TOLERANCE = 0.02  # how far a mask's aspect ratio may be from the frames'


def guided_restore(
    fused: Fused,
    *,
    deghost: float = 1,
    mask: StrPath | np.ndarray | None = None,
    mask_frame: StrPath | None = None,
    denoise: float = 1,
    progress: Progress = silent,
) -> Result:
    """Restore the reference under the fused state's guidance, on the device that made that state.

    `deghost` runs from 0, which blends every frame, to 2, which keeps to the reference at the least doubt.
    Where `mask` is white, only the file named by `mask_frame` is used, or else the reference. The mask is a
    picture file or a (height, width) array, at any size with the frames' shape.
    `denoise` scales the noise that is removed, from 0, which leaves the plain merge, to 2.
    If the device is full, the CPU does the work, and the result gets a notice.
    """
    stack = fused.stack
    Settings(deghost=deghost, denoise=denoise)  # checks their ranges
    if mask is None and mask_frame is not None:
        raise FreeMEFError("A frame is named for the mask, but there is no mask. Give one.")
    chosen = _frame_named(stack, mask_frame)
    controls = Controls(deghost, denoise, None if mask is None else _at_working_size(stack, mask), chosen)

    def decode(on: torch.device) -> Result:
        compute = replace(fused.compute, device=on)
        with compute.running():
            return moved(fused.model, on).decode(
                stack, fused.alignments, fused.state.to(on), controls, compute, progress
            )

    notices = list(stack.notices)
    result = on_device_or_cpu(decode, fused.compute.device, notices.append)
    reference = stack.frames[stack.reference]
    return replace(
        result,
        metadata=reference.metadata,
        notices=tuple(notices),
        profile=reference.profile,
        reference=stack.reference,
        sources=stack.sources,
    )


def _frame_named(stack: ExposureStack, name: StrPath | None) -> int:
    names = [frame.name for frame in stack.frames]
    if name is not None and names.count(Path(name).name) != 1:
        raise FreeMEFError(f"The mask's frame {name} does not name one of the frames. Use one of: {', '.join(names)}.")
    return stack.reference if name is None else names.index(Path(name).name)


def _at_working_size(stack: ExposureStack, mask: StrPath | np.ndarray) -> np.ndarray:
    values, (height, width) = _mask_values(mask), stack.previews[0].shape[:2]
    if values.ndim != 2 or abs(len(values) - values.shape[1] * height / width) > SHAPE_TOLERANCE * len(values) + 1:
        raise FreeMEFError(
            f"The mask is not shaped like the frames, {stack.size[1]} x {stack.size[0]}. Paint it on one of them."
        )
    return cv2.resize(values, (width, height), interpolation=cv2.INTER_AREA)


def _mask_values(mask: StrPath | np.ndarray) -> np.ndarray:
    if isinstance(mask, np.ndarray):
        return unit_values(mask) if mask.dtype.kind == "u" else np.nan_to_num(mask.astype(np.float32)).clip(0, 1)
    painted = read_frames([Path(mask)])[0]
    return unit_values(painted.pixels[..., 1]) * np.float32(1 if painted.valid is None else painted.valid)

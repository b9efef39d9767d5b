"""Stage 3: the guided U-Net, and the full-size result."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ..base.errors import FreeMEFError
from ..base.options import Settings
from ..base.progress import Progress, silent
from ..device.memory import on_device_or_cpu
from ..files.formats import StrPath
from ..files.mask import read_mask
from ..image.frame import ExposureStack
from ..image.result import Result
from ..models.interface import Controls
from .align import Fused, moved


def guided_restore(
    fused: Fused,
    *,
    deghost: float = 1,
    mask: StrPath | np.ndarray | None = None,
    mask_frame: StrPath | None = None,
    denoise: float = 1,
    on_draft: Callable[[Result], object] | None = None,
    progress: Progress = silent,
) -> Result:
    """Restore the reference under the fused state's guidance, on the device that made that state.

    `deghost` runs from 0, which blends every frame, to 2, which keeps to the reference at the least doubt.
    Where `mask` is white, only the file named by `mask_frame` is used, or else the reference. The mask is a
    picture file or a (height, width) array, at any size with the frames' shape.
    `denoise` scales the noise that is removed, from 0, which leaves the plain merge, to 2.
    For large frames, the bundled model first gives `on_draft` the merge at under a megapixel, as something to show.
    If the device is full, the CPU does the work, and the result gets a notice.
    """
    stack = fused.stack
    Settings(deghost=deghost, denoise=denoise)  # checks their ranges
    if mask is None and mask_frame is not None:
        raise FreeMEFError("A frame is named for the mask, but there is no mask. Give one.")
    chosen = _frame_named(stack, mask_frame)
    painted = None if mask is None else read_mask(mask, stack.size, stack.previews[0].shape[:2])
    controls = Controls(deghost, denoise, painted, chosen, on_draft)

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

"""Stage 2: align the frames, and fold them into RSSM's state."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..alignment.bracket import Alignment, align_bracket, no_alignment
from ..alignment.warp import covered, positions, sample
from ..base.progress import Progress, part, silent
from ..device.compute import Compute, Device, pick_device
from ..device.memory import retrying
from ..image.frame import ExposureStack
from ..models.bundled import driver as weighed
from ..models.bundled.network import Encoded
from ..models.paper import driver as direct
from ..models.paper.network import PictureNetwork
from ..models.storage import Model, load_model
from ..photometry.calibrate import calibrated, match_neighbours
from ..photometry.drift import without_drift
from ..photometry.matches import match_aligned, match_shadows, pooled


@dataclass(frozen=True, eq=False)
class Fused:
    """A bracket that is aligned and has been through RSSM. Its tensors are on the CPU, so caching it holds no VRAM."""

    stack: ExposureStack
    alignments: list[Alignment]
    state: Encoded | Tensor
    model: Model
    compute: Compute


def align_rssm(
    stack: ExposureStack,
    model: Model | None = None,
    *,
    align: bool = True,
    device: Device = "auto",
    precision: str = "auto",
    progress: Progress = silent,
) -> Fused:
    """Align each frame to the reference and fuse them one by one. With no model, use the bundled one.

    With `align` off, only the network's own deformable alignment runs. The model is moved to the device.
    """
    compute = Compute(pick_device(device), precision)
    network = (load_model() if model is None else model).to(compute.device)
    alignments = align_bracket(stack, part(progress, 0, 0.5)) if align else no_alignment(stack)
    rest = part(progress, 0.5, 1)
    state: Encoded | Tensor
    with compute.running():
        if isinstance(network, PictureNetwork):
            state = retrying(lambda: direct.encode(network, stack, alignments, compute, rest))
        else:
            stack = _recalibrated(stack, alignments)
            state = retrying(lambda: weighed.encode(network, stack, alignments, compute, rest))
    progress(1)
    return Fused(stack, alignments, state.to(torch.device("cpu")), network, compute)


def _recalibrated(stack: ExposureStack, alignments: list[Alignment]) -> ExposureStack:
    """Fit curve and stops again, now that pixels can be compared one to one."""
    previews, valid = [], []
    for frame, preview, alignment in zip(stack.frames, stack.previews, alignments, strict=True):
        where = positions(alignment.dense)
        previews.append(sample(preview, where))
        valid.append(covered(preview.shape, where, frame.valid_at(stack.scale)))
    matches, shadows = (match_neighbours(m, stack.frames[0], previews, valid) for m in (match_aligned, match_shadows))
    return without_drift(calibrated(stack, list(map(pooled, matches))), matches, shadows)

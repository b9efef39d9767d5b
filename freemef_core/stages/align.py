"""Stage 2: align the frames, and fold them into RSSM's state."""

from dataclasses import dataclass

import torch

from ..alignment.bracket import Alignment, align_bracket, no_alignment
from ..base.progress import Progress, part, silent
from ..device.compute import Compute, Device, pick_device
from ..device.memory import retrying
from ..image.frame import ExposureStack
from ..models.interface import Model, State
from ..models.storage import load_model


@dataclass(frozen=True, eq=False)
class Fused:
    """A bracket that is aligned and has been through RSSM. Its tensors are on the CPU, so caching it holds no VRAM."""

    stack: ExposureStack
    alignments: list[Alignment]
    state: State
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
    calibrated = network.calibrate(stack, alignments)
    with compute.running():
        state = retrying(lambda: network.encode(calibrated, alignments, compute, part(progress, 0.5, 1)))
    progress(1)
    return Fused(calibrated, alignments, state.to(torch.device("cpu")), network, compute)

"""Stage 2: align the frames, and fold them into RSSM's state."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

import torch

from ..alignment.bracket import Alignment, align_bracket, no_alignment
from ..base.progress import Progress, part, silent
from ..device.choice import CPU, Device, choose
from ..device.compute import Compute
from ..device.memory import on_device_or_cpu
from ..image.frame import ExposureStack
from ..models.interface import Model, State
from ..models.storage import load_model
from .self_check import checked_choice

ALIGNED = 0.5  # the share of this stage's time that has passed once the frames are aligned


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
    alignments: list[Alignment] | None = None,
    device_lock: AbstractContextManager[object] | None = None,
    progress: Progress = silent,
) -> Fused:
    """Align each frame to the reference and fuse them one by one. With no model, use the bundled one.

    With `align` off, only the network's own deformable alignment runs. The model is moved to the device. If that is a
    GPU that fails its self-check or is full, the CPU does the work, and the stack gets a notice. `device_lock` is
    held while the device works, but not while the alignment is found. `alignments` are what `align_bracket` gave for
    this stack, if the caller has them already.
    """
    compute, network = Compute(choose(device).device, precision), load_model() if model is None else model
    with ThreadPoolExecutor(1) as pool:
        choosing = pool.submit(checked_choice, device)  # a GPU starts up and is checked while the CPU aligns
        if alignments is None:
            alignments = align_bracket(stack, part(progress, 0, ALIGNED)) if align else no_alignment(stack)
        calibrated = network.calibrate(stack, alignments)
        choice = choosing.result()
    notices = [*calibrated.notices, *choice.notices]

    def encode(on: torch.device) -> tuple[State, Compute]:
        here = replace(compute, device=on)
        with here.running():
            state = moved(network, on).encode(calibrated, alignments, here, part(progress, ALIGNED, 1))
        return state.to(CPU), here

    with device_lock or nullcontext():
        state, used = on_device_or_cpu(encode, choice.device, notices.append)
    progress(1)
    return Fused(replace(calibrated, notices=tuple(dict.fromkeys(notices))), alignments, state, network, used)


def moved(model: Model, device: torch.device) -> Model:
    """The model, now on the device. Weights moved in inference mode could never again be changed outside it."""
    with torch.inference_mode(False):
        return model.to(device)

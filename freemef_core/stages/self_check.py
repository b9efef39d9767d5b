"""Before a GPU is trusted, fuse a tiny bracket on it and on the CPU. Backends have faults that raise no error."""

from dataclasses import dataclass
from functools import cache
from threading import Lock

import cv2
import numpy as np
import torch

from ..alignment.bracket import Alignment
from ..base.progress import silent
from ..device.choice import CPU, Choice, Device, choose, describe, distrust
from ..device.compute import Compute
from ..device.memory import DeviceFullError, retrying
from ..image import srgb
from ..image.frame import ExposureStack
from ..models.bundled.network import Encoded
from ..models.interface import Controls
from ..models.storage import load_model
from .load import stack_images
from .tone import tone_map

SIZE, STOPS = (96, 128), (-2, 0, 2)
SHIFT = 1.25, -0.5  # of the supports, in pixels; older OpenCV samples exactly only at thirty-seconds of a pixel
SCENE_STOPS = -7, 2  # about the reference's white, so that it has both noisy and clipped areas
NOISE, SQUARE = 0.002, 0.05  # as shares of white
# In 8-bit codes. A sound GPU differs from the CPU only by rounding, and a faulty one by something that can be seen.
MAX_MEAN_DIFFERENCE, MAX_DIFFERENCE = 0.25, 5
# Of RSSM's state, relative. A fault there may show in other pictures, though not in this one.
MAX_STATE_DIFFERENCE = 0.01

_passed: set[torch.device] = set()
_LOCK = Lock()


@dataclass(frozen=True)
class SelfCheck:
    passed: bool
    finding: str


def checked_choice(device: Device = "auto") -> Choice:
    """`choose`, with each GPU checked the first time that it is chosen. One that fails is passed over from then on."""
    while (choice := choose(device)).device.type not in ("cpu", "meta"):  # the meta device holds no values
        with _LOCK:
            if choice.device in _passed:
                break
            try:
                check = self_check(choice.device)
            except DeviceFullError:  # this says nothing about the device, so it is checked again next time
                return Choice(CPU, (*choice.notices, f"The GPU ({choice.device}) is full, so the CPU did the work."))
            if check.passed:
                _passed.add(choice.device)
            else:
                distrust(
                    choice.device,
                    f"{describe(choice.device)} is not used, because it failed a self-check: {check.finding}. "
                    "A newer PyTorch or driver may help.",
                )
    return choice


def self_check(device: torch.device) -> SelfCheck:
    """Compare the device's warp, network, merge, restoration and tone mapping with the CPU's."""
    expected, expected_state = _expected()
    try:
        found, state = retrying(lambda: _picture(device), device)
    except DeviceFullError:
        raise
    except Exception as error:  # the same code has just run on the CPU, so the device is at fault, whatever it raises
        first_line = str(error).strip().partition("\n")[0].rstrip(".")
        return SelfCheck(False, f"{type(error).__name__}: {first_line}")
    gaps, drift = (
        255 * np.abs(found - expected),
        np.linalg.norm(state - expected_state) / np.linalg.norm(expected_state),
    )
    return SelfCheck(
        bool(gaps.mean() <= MAX_MEAN_DIFFERENCE and gaps.max() <= MAX_DIFFERENCE and drift <= MAX_STATE_DIFFERENCE),
        f"its picture differs from the CPU's by {gaps.mean():.2f} of 255 on average and {gaps.max():.1f} at most, "
        f"and the network's state by {100 * drift:.1f} %",
    )


@cache
def _expected() -> tuple[np.ndarray, np.ndarray]:
    return _picture(CPU)


def _picture(device: torch.device) -> tuple[np.ndarray, np.ndarray]:
    """The finished picture, and RSSM's state."""
    (stack, alignments), model, compute = _bracket(), load_model().to(device), Compute(device, "float32")
    with compute.running():
        state = model.encode(stack, alignments, compute, silent)
        assert isinstance(state, Encoded)
        picture = tone_map(model.decode(stack, alignments, state, Controls(), compute, silent), device=device)
        return picture, state.state.cpu().numpy()


@cache
def _bracket() -> tuple[ExposureStack, list[Alignment]]:
    """Noisy frames of a smooth scene with a dark square moving through it, and their true alignment."""
    random, (height, width) = np.random.default_rng(0), SIZE
    coarse = random.uniform(*SCENE_STOPS, (6, 8, 1)) + random.uniform(-0.5, 0.5, (6, 8, 3))
    scene = 2 ** cv2.resize(coarse.astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
    frames, alignments = [], []
    for stop in STOPS:
        shift = np.array(SHIFT, np.float32) * np.sign(stop)
        light = cv2.warpAffine(scene, np.c_[np.eye(2), shift], (width, height), borderMode=cv2.BORDER_REPLICATE)
        light[40:56, 56 + 8 * stop : 72 + 8 * stop] = SQUARE
        noisy = (light * 2.0**stop + random.normal(0, NOISE, light.shape)).clip(0, 1).astype(np.float32)
        frames.append(srgb.encode(noisy))
        field = np.full((height, width, 2), shift, np.float32)
        alignments.append(Alignment(field, field))
    return stack_images(frames, reference="middle", ev=STOPS), alignments

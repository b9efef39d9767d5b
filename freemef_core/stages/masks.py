"""Where things moved, and where the reference is extreme. Masks are float32 in 0..1, at the frames' full size."""

import cv2
import numpy as np
import torch

from ..device.compute import Compute
from ..models.bundled.exposure import Composite
from ..models.bundled.model import frame_views
from .align import Fused

MOTION = 0.02, 0.04  # the differences, in square roots of level, over which the motion mask rises
BRIGHT, DARK = (0.8, 1.0), (0.012, 0.004)  # the levels over which the extreme mask rises
_CPU = Compute(torch.device("cpu"))


def motion_mask(fused: Fused) -> np.ndarray:
    """Where any frame still differs from the reference once the camera's own motion is undone."""
    stack = fused.stack
    reference = frame_views(stack, stack.reference, fused.alignments[stack.reference], _CPU).camera
    strongest = np.zeros(reference.level.shape[2:], np.float32)
    for i in stack.supports:
        frame = frame_views(stack, i, fused.alignments[i], _CPU).camera
        assert frame.valid is not None
        gap = (Composite.of(reference).difference(frame).sqrt() * frame.valid)[0, 0].numpy()
        strongest = np.maximum(strongest, cv2.GaussianBlur(gap, (0, 0), 2))
    return _full_size(fused, _between(strongest, *MOTION))


def extreme_mask(fused: Fused) -> np.ndarray:
    """The paper's extreme regions: where the reference is clipped or nearly black, and the other frames must guide."""
    stack = fused.stack
    level = frame_views(stack, stack.reference, fused.alignments[stack.reference], _CPU).camera.level[0, 0].numpy()
    return _full_size(fused, np.maximum(_between(level, *BRIGHT), _between(level, *DARK)))


def _between(x: np.ndarray, start: float, end: float) -> np.ndarray:
    return (x - start) / (end - start)


def _full_size(fused: Fused, padded: np.ndarray) -> np.ndarray:
    height, width = fused.stack.previews[0].shape[:2]
    return cv2.resize(padded[:height, :width].clip(0, 1), fused.stack.size[::-1], interpolation=cv2.INTER_LINEAR)

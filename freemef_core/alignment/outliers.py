"""Find the frames that do not belong in a bracket. Frames are given dark to bright, as RGB integers."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from ..base.threads import in_threads
from ..image.frame import unit_values
from .likeness import Likeness, glance, likeness

MIDTONES = 0.15, 0.85  # the values between which a frame shows its colours
MIN_MIDTONES = 0.02  # the share of a frame that must lie there for it to be judged
GREY, COLOURFUL = 0.004, 0.03  # the mean distance between a pixel's highest and lowest channel


class Comparison:
    """How a bracket's frames compare with each other. `valid` is true where each holds data."""

    def __init__(self, previews: Sequence[np.ndarray], valid: Sequence[np.ndarray]) -> None:
        self.count, greys = len(previews), list(map(glance, previews))
        shared = np.logical_and.reduce(valid).view(np.uint8)
        has_data = cv2.resize(shared, greys[0].shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
        self.of = cache(lambda i, j: likeness(greys[min(i, j)], greys[max(i, j)], has_data))

    def other_scene(self) -> tuple[int, int] | None:
        """A frame of another scene, and one that it was found to differ from.

        Two frames are of one scene after all if a third matches both.
        """
        for i, found in enumerate(in_threads(self.of, range(self.count - 1), range(1, self.count))):
            if found is Likeness.UNRELATED:
                others = [k for k in range(max(i - 2, 0), min(i + 4, self.count)) if k not in (i, i + 1)]
                first, second = ([self.of(j, k) in (Likeness.SAME, Likeness.RELIT) for k in others] for j in (i, i + 1))
                if not any(a and b for a, b in zip(first, second, strict=True)):
                    return (i, i + 1) if sum(first) < sum(second) else (i + 1, i)
        return None

    def relit(self) -> list[int]:
        """Frames that are lit differently from two neighbours which agree with each other, as by a flash."""
        found = []
        for i in range(self.count if self.count > 2 else 0):
            a, b = (1, 2) if i == 0 else (i - 1, i - 2) if i == self.count - 1 else (i - 1, i + 1)
            if any(self.of(i, j) is Likeness.SAME for j in (a, b)):
                continue
            if Likeness.RELIT in (self.of(i, a), self.of(i, b)) and self.of(a, b) is Likeness.SAME:
                found.append(i)
        return found


def monochrome(previews: Sequence[np.ndarray]) -> list[int]:
    """The frames that are black and white although others show that the scene has colour."""
    chroma = np.array([_midtone_chroma(pixels) for pixels in previews])
    return np.flatnonzero(chroma < GREY).tolist() if (chroma > COLOURFUL).any() else []


def _midtone_chroma(pixels: np.ndarray) -> float:
    step = max(1, max(pixels.shape) // 200)
    channels = np.moveaxis(unit_values(pixels[::step, ::step]), 2, 0).copy()
    highest, lowest = channels.max(0), channels.min(0)
    midtones = (highest > MIDTONES[0]) & (highest < MIDTONES[1])
    return float((highest - lowest)[midtones].mean()) if midtones.mean() > MIN_MIDTONES else np.nan

"""Find frames that do not belong: lit differently, as by a flash or a lamp, or of another scene altogether."""

from collections.abc import Sequence
from enum import Enum
from functools import cache

import cv2
import numpy as np

from ..image.frame import unit_values
from .camera import camera_field
from .warp import covered, positions, sample

SIDE = 256
TOLERANCE = 0.12  # in log values, about 0.4 stops
MOST_STRAYS = 0.4  # people and traffic leave fewer; other lighting leaves more
LEAST_SHARED_DETAIL = 0.4


class Likeness(Enum):
    SAME = "one tone curve takes one to the other"
    RELIT = "the same detail under other light"
    UNRELATED = "plenty of detail, and none in common"
    UNKNOWN = "they share too little to tell"


def glance(pixels: np.ndarray) -> np.ndarray:
    """A small grey copy in 0..1, which is all that these comparisons need."""
    zoom = min(1, SIDE / max(pixels.shape[:2]))
    size = [max(1, round(side * zoom)) for side in pixels.shape[1::-1]]
    return cv2.cvtColor(unit_values(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)), cv2.COLOR_RGB2GRAY)


class Comparison:
    """Of a bracket's frames, given dark to bright."""

    def __init__(self, previews: Sequence[np.ndarray], valid: Sequence[np.ndarray]) -> None:
        self.count, greys = len(previews), list(map(glance, previews))
        shared = np.logical_and.reduce(valid).view(np.uint8)
        has_data = cv2.resize(shared, greys[0].shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
        self.of = cache(lambda i, j: likeness(greys[min(i, j)], greys[max(i, j)], has_data))

    def strangers(self) -> tuple[int, int] | None:
        """A frame of another scene, and one that it was found to differ from."""
        for i in range(self.count - 1):
            if self.of(i, i + 1) is Likeness.UNRELATED:
                others = [k for k in range(max(i - 2, 0), min(i + 4, self.count)) if k not in (i, i + 1)]
                first, second = ([self.of(j, k) in (Likeness.SAME, Likeness.RELIT) for k in others] for j in (i, i + 1))
                if not any(a and b for a, b in zip(first, second, strict=True)):
                    return (i, i + 1) if sum(first) < sum(second) else (i + 1, i)
        return None

    def misfits(self) -> list[int]:
        """Frames that disagree with their neighbours while those agree with the others."""
        return [i for i in range(self.count) if self.count > 2 and self._is_misfit(i)]

    def _is_misfit(self, i: int) -> bool:
        differing = Likeness.RELIT, Likeness.UNRELATED
        if 0 < i < self.count - 1:
            return all(self.of(i, j) in differing for j in (i - 1, i + 1)) and self.of(i - 1, i + 1) is Likeness.SAME
        near, far = (1, 2) if i == 0 else (i - 1, i - 2)
        return (
            self.of(i, near) in differing
            and self.of(near, far) is Likeness.SAME
            and self.of(i, far) is not Likeness.SAME
        )


def likeness(dark: np.ndarray, bright: np.ndarray, has_data: np.ndarray) -> Likeness:
    """How two glances of one size compare."""
    if min(dark.shape) < 48 or has_data.mean() < 0.25:
        return Likeness.UNKNOWN
    ranks = np.linspace(0, 1, 65)
    expected = np.interp(dark, *(np.quantile(grey[has_data], ranks) for grey in (dark, bright))).astype(np.float32)
    usable = has_data & (dark > 0.04) & (np.minimum(expected, bright) < 0.93)
    if usable.mean() < 0.25 or (bright[has_data] < 0.93).mean() < 0.2:
        return Likeness.UNKNOWN
    if (
        _strays(expected, bright, usable) < MOST_STRAYS
        and _shared_detail(expected, bright, usable) > LEAST_SHARED_DETAIL
    ):
        return Likeness.SAME
    # Before blaming the light, rule out that the camera moved.
    target, moving = (cv2.convertScaleAbs(grey, alpha=255) for grey in (expected, bright))
    where = positions(camera_field(target, moving, np.zeros((*dark.shape, 2), np.float32)))
    bright, usable = sample(bright, where, cv2.INTER_LINEAR), usable & covered(dark.shape, where)
    strays, shared = _strays(expected, bright, usable), _shared_detail(expected, bright, usable)
    if strays < MOST_STRAYS:
        return Likeness.SAME
    return Likeness.UNRELATED if shared < LEAST_SHARED_DETAIL else Likeness.RELIT


def _strays(expected: np.ndarray, found: np.ndarray, usable: np.ndarray) -> float:
    misfit = np.log((cv2.blur(found, (5, 5)) + 0.05) / (cv2.blur(expected, (5, 5)) + 0.05))
    return float((np.abs(misfit) > TOLERANCE)[usable].sum() / max(usable.sum(), 1))


def _shared_detail(first: np.ndarray, second: np.ndarray, usable: np.ndarray) -> float:
    """The correlation of the two pictures' edges where they agree best, since someone may be hiding the rest.

    It is 1 if either picture has too few edges to judge.
    """
    a, b = (
        np.tanh(40 * (cv2.GaussianBlur(grey, (0, 0), 1) - cv2.GaussianBlur(grey, (0, 0), 3))) * usable
        for grey in (first, second)
    )
    if min((np.abs(a) > 0.3).mean(), (np.abs(b) > 0.3).mean()) < 0.08:
        return 1
    ab, aa, bb = (cv2.blur(product, (64, 64), borderType=cv2.BORDER_CONSTANT) for product in (a * b, a * a, b * b))
    return float((ab / np.sqrt((aa + 0.02) * (bb + 0.02))).max())

"""Find frames that were lit differently from the rest, as by a flash or a lamp that was switched on."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from ..alignment.camera import camera_field
from ..alignment.warp import covered, positions, sample
from .matches import unit_values

SIDE = 256
TOLERANCE = 0.12  # in log values, about 0.4 stops
MOST_STRAYS = 0.4  # people and traffic leave fewer; other lighting leaves more


def find_misfits(previews: Sequence[np.ndarray], valid: Sequence[np.ndarray]) -> list[int]:
    """Frames, given dark to bright, that disagree with their neighbours while those agree with the others."""
    count = len(previews)
    if count < 3 or min(previews[0].shape[:2]) < 64:
        return []
    zoom = min(1, SIDE / max(previews[0].shape))
    size = [max(32, round(side * zoom)) for side in previews[0].shape[1::-1]]
    greys = [
        cv2.cvtColor(unit_values(cv2.resize(p, size, interpolation=cv2.INTER_AREA)), cv2.COLOR_RGB2GRAY)
        for p in previews
    ]
    has_data = cv2.resize(np.logical_and.reduce(valid).view(np.uint8), size, interpolation=cv2.INTER_NEAREST) > 0

    @cache
    def agree(i: int, j: int) -> bool | None:
        return _agree(greys[i], greys[j], has_data)

    def misfit(i: int) -> bool:
        if i == 0:
            return agree(0, 1) is False and agree(1, 2) is True and agree(0, 2) is not True
        if i == count - 1:
            return agree(i - 1, i) is False and agree(i - 2, i - 1) is True and agree(i - 2, i) is not True
        return agree(i - 1, i) is False and agree(i, i + 1) is False and agree(i - 1, i + 1) is True

    return [i for i in range(count) if misfit(i)]


def _agree(dark: np.ndarray, bright: np.ndarray, has_data: np.ndarray) -> bool | None:
    """Whether one tone curve takes one picture to the other. None when they share too little to tell."""
    if has_data.mean() < 0.25:
        return None
    ranks = np.linspace(0, 1, 65)
    expected = np.interp(dark, *(np.quantile(grey[has_data], ranks) for grey in (dark, bright))).astype(np.float32)
    usable = has_data & (dark > 0.04) & (np.minimum(expected, bright) < 0.93)
    if usable.mean() < 0.25:
        return None
    if _strays(expected, bright, usable) < MOST_STRAYS:
        return True
    # Before blaming the light, rule out that the camera moved.
    target, moving = (cv2.convertScaleAbs(grey, alpha=255) for grey in (expected, bright))
    where = positions(camera_field(target, moving, np.zeros((*dark.shape, 2), np.float32)))
    return _strays(expected, sample(bright, where, cv2.INTER_LINEAR), usable & covered(dark.shape, where)) < MOST_STRAYS


def _strays(expected: np.ndarray, found: np.ndarray, usable: np.ndarray) -> float:
    misfit = np.log((cv2.blur(found, (5, 5)) + 0.05) / (cv2.blur(expected, (5, 5)) + 0.05))
    return float((np.abs(misfit) > TOLERANCE)[usable].sum() / max(usable.sum(), 1))

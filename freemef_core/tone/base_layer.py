"""Edge-aware smoothing of log luminance, and its return to full size."""

import cv2
import numpy as np

RANGE = 1.0  # in stops
REACH = 0.1  # of the longer side


def base_layer(level: np.ndarray) -> np.ndarray:
    """A bilateral filter over levels in stops, computed one band of brightness at a time on a coarse grid.

    Levels more than a few times `RANGE` apart never mix, so a window leaves no halo on the wall beside it.
    """
    height, width = level.shape
    cell = max(1.0, REACH * max(height, width) / 2)
    grid = max(1, round(width / cell)), max(1, round(height / cell))
    base = np.zeros_like(level)
    for centre in np.arange(np.floor(level.min() / RANGE), level.max() / RANGE + 1, dtype=np.float32) * RANGE:
        distance = (level - centre) / RANGE
        weight = np.square(1 - np.minimum(np.square(distance / 2.3), 1))
        sums = cv2.resize(cv2.merge([weight * distance, weight]), grid, interpolation=cv2.INTER_AREA)
        sums = cv2.GaussianBlur(sums, (0, 0), 2).reshape(*grid[::-1], 2)
        mean = cv2.resize(sums[..., 0] / (sums[..., 1] + 1e-6), (width, height))
        base += (1 - np.abs(distance)).clip(0) * (centre + RANGE * mean)
    return base


def as_lines(level: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """The gain as a slope and offset in level, (2, h, w): a guided filter, whose edges stay sharp when enlarged."""

    def mean(image: np.ndarray) -> np.ndarray:
        return cv2.blur(image, (3, 3))

    mean_level, mean_gain = mean(level), mean(gain)
    slope = (mean(level * gain) - mean_level * mean_gain) / (mean(level * level) - mean_level**2 + 0.02)
    return np.stack([mean(slope), mean(mean_gain - slope * mean_level)])

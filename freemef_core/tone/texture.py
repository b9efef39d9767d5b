"""Give fine texture back the contrast that compressing the range takes from it."""

import cv2
import numpy as np
import torch
from torch import Tensor

SMOOTH = 0.004  # a variance of level below this is sky, skin or noise
EDGE = 0.8  # and one above this is an edge, which would get a rim
MAX_TEXTURE_GAIN = 0.7  # stops


def texture_gain(levels: np.ndarray, strength: float, wraps: bool) -> Tensor:
    """A gain in stops for (h, w) levels, as a slope and an offset in level, shaped (1, 2, h, w).

    That is the form of a guided filter (He et al. 2010), and lets the gain act on finer detail than it was made from.
    """
    levels = np.pad(levels, [(0, 0), (2, 2)], "wrap" if wraps else "edge")
    mean = cv2.GaussianBlur(levels, (3, 3), 0)
    variance = (cv2.GaussianBlur(levels * levels, (3, 3), 0) - mean * mean).clip(0)
    nearby = cv2.dilate(variance, np.ones((3, 3), np.uint8))
    slope = strength * variance / (variance + SMOOTH) / (1 + np.square(nearby / EDGE))
    return torch.from_numpy(np.stack([slope, -slope * mean]))[None, ..., 2:-2]

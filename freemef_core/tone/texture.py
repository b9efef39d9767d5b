"""Give fine texture back the contrast that compressing the range takes from it."""

import cv2
import numpy as np
import torch
from torch import Tensor

SMOOTH = 0.004  # a variance of level below this is sky, skin or noise
EDGE = 0.8  # and one above this is an edge, which would get a rim


def texture_lines(level: np.ndarray, strength: float) -> Tensor:
    """A gain in stops as slope and offset in level, (1, 2, h, w), so that it acts on finer detail too."""
    mean = cv2.GaussianBlur(level, (3, 3), 0)
    variance = (cv2.GaussianBlur(level * level, (3, 3), 0) - mean * mean).clip(0)
    nearby = cv2.dilate(variance, np.ones((3, 3), np.uint8))
    slope = strength * variance / (variance + SMOOTH) / (1 + np.square(nearby / EDGE))
    return torch.from_numpy(np.stack([slope, -slope * mean]))[None]

"""Resample a frame into the reference's geometry.

A field is a float32 array shaped (height, width, 2): how far in x and y the content of each
reference pixel lies from that pixel in another frame.
"""

import cv2
import numpy as np


def positions(field: np.ndarray, top: int = 0) -> np.ndarray:
    """Where to sample, for a field whose first row is row `top` of the picture."""
    height, width = field.shape[:2]
    across = np.zeros((width, 2), np.float32)
    across[:, 0] = np.arange(width)
    where = field + across
    where[..., 1] += np.arange(top, top + height, dtype=np.float32)[:, None]
    return where


def sample(image: np.ndarray, where: np.ndarray, interpolation: int = cv2.INTER_CUBIC) -> np.ndarray:
    """The image at the given positions, with its edge repeated outside it."""
    return cv2.remap(image, where, None, interpolation, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]


def covered(size: tuple[int, ...], where: np.ndarray, valid: np.ndarray | None = None) -> np.ndarray:
    """Which positions fall on data in a frame of this size, as booleans."""
    inside = cv2.inRange(where, np.array([-0.5, -0.5]), np.array([size[1] - 0.5, size[0] - 0.5])) > 0
    return inside if valid is None else inside & (sample(valid.view(np.uint8), where, cv2.INTER_NEAREST) > 0)

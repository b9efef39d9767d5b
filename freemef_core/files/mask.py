"""Read a painted mask."""

import os
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ..base.errors import FreeMEFError
from ..image.frame import unit_values
from .formats import StrPath
from .read import read_frames

MAX_ASPECT_ERROR = 0.02  # beyond the rounding of a mask's size


def read_mask(
    mask: StrPath | ArrayLike, size: tuple[int, int], wanted: tuple[int, int] | None = None, name: str = "mask"
) -> np.ndarray:
    """A picture file or a (height, width) array as float32 in 0..1, with transparency as 0.

    The mask may have any size with the shape of a picture whose height and width are `size`. It is resized to `wanted`,
    or else to `size`. Errors call it by `name`.
    """
    values, (height, width) = _values(mask, name), size
    if (
        values.ndim != 2
        or not values.size
        or abs(len(values) * width - values.shape[1] * height)
        > MAX_ASPECT_ERROR * len(values) * width + max(*size, *values.shape)
    ):
        raise FreeMEFError(f"The {name} is not shaped like the frames, {width} x {height}. Paint it on one of them.")
    height, width = wanted or size
    return cv2.resize(
        values, (width, height), interpolation=cv2.INTER_AREA if len(values) > height else cv2.INTER_LINEAR
    )


def _values(mask: StrPath | ArrayLike, name: str) -> np.ndarray:
    if isinstance(mask, str | os.PathLike):
        painted = read_frames([Path(mask)])[0]
        return unit_values(painted.pixels[..., 1]) * np.float32(1 if painted.valid is None else painted.valid)
    values = np.asarray(mask)
    if values.dtype.kind not in "buif":
        raise FreeMEFError(f"The {name} is neither a file's name nor an array of numbers.")
    if values.dtype.kind == "u":
        return unit_values(values)
    floats = np.array(values, np.float32)
    return np.minimum(np.fmax(floats, 0, out=floats), 1, out=floats)  # `fmax` turns NaN into 0

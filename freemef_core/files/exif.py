"""Exposure and orientation from a file's EXIF."""

import math

import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Base

# Dials move in thirds or halves of a stop, and print 1/60 for 1/64 and f/11 for f/11.3.
_DIAL = np.array([0, 1 / 3, 1 / 2, 2 / 3, 1])
_PRINTING_ERROR = 0.1


def exposure_stops(exif: Image.Exif) -> float | None:
    """Exposure from shutter, aperture and ISO. Manual lenses report no aperture, so only the shutter is needed."""
    tags = {**exif, **exif.get_ifd(IFD.Exif)}
    shutter, aperture, iso = (_positive(tags.get(t)) for t in (Base.ExposureTime, Base.FNumber, Base.ISOSpeedRatings))
    if shutter is None:
        return None
    return _on_dial(shutter) - _on_dial((aperture or 1) ** 2) + _on_dial((iso or 100) / 100)


def upright(pixels: np.ndarray, exif: Image.Exif) -> np.ndarray:
    """Turn and mirror stored pixels as the orientation tag says."""
    orientation = exif.get(Base.Orientation)
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels


def _positive(tag: object) -> float | None:
    value = tag[0] if isinstance(tag, tuple) and tag else tag
    return float(value) if hasattr(value, "__float__") and 0 < float(value) < math.inf else None


def _on_dial(value: float) -> float:
    stops = math.log2(value)
    nearest = math.floor(stops) + float(_DIAL[np.abs(_DIAL - stops % 1).argmin()])
    return nearest if abs(nearest - stops) < _PRINTING_ERROR else stops

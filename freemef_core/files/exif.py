"""Exposure, capture time and orientation from EXIF."""

import math
from datetime import datetime

import cv2
import numpy as np
from PIL.ExifTags import Base

from ..image.metadata import Metadata

# Dials move in thirds or halves of a stop, and print 1/60 for 1/64 and f/11 for f/11.3.
_DIAL = np.array([0, 1 / 3, 1 / 2, 2 / 3, 1])
_PRINTING_ERROR = 0.1


def exposure_stops(metadata: Metadata) -> float | None:
    """Exposure from shutter, aperture and ISO. Manual lenses report no aperture, so only the shutter is needed."""
    shutter, aperture, iso = (positive(metadata, t) for t in (Base.ExposureTime, Base.FNumber, Base.ISOSpeedRatings))
    if shutter is None:
        return None
    return _on_dial(shutter) - _on_dial((aperture or 1) ** 2) + _on_dial((iso or 100) / 100)


def capture_time(metadata: Metadata) -> datetime | None:
    """By the camera's clock."""
    fraction = text(metadata, Base.SubsecTimeOriginal)[:6] or "0"
    try:
        return datetime.strptime(f"{text(metadata, Base.DateTimeOriginal)}.{fraction}", "%Y:%m:%d %H:%M:%S.%f")
    except ValueError:
        return None


def text(metadata: Metadata, tag: int) -> str:
    value = metadata.get(tag)
    return value.decode(errors="replace").strip("\0 ") if isinstance(value, bytes) else ""


def positive(metadata: Metadata, tag: int) -> float | None:
    value = metadata.get(tag)
    value = value[0] if isinstance(value, tuple) and value else value
    return float(value) if hasattr(value, "__float__") and 0 < float(value) < math.inf else None


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Turn and mirror stored pixels as the orientation tag says."""
    if orientation in (5, 6, 7, 8):
        pixels = cv2.transpose(pixels)
    flip = {2: 1, 6: 1, 3: -1, 7: -1, 4: 0, 8: 0}.get(orientation)
    return pixels if flip is None else cv2.flip(pixels, flip)


def _on_dial(value: float) -> float:
    stops = math.log2(value)
    nearest = math.floor(stops) + float(_DIAL[np.abs(_DIAL - stops % 1).argmin()])
    return nearest if abs(nearest - stops) < _PRINTING_ERROR else stops

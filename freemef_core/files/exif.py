"""Exposure and capture time from EXIF."""

import math
from datetime import datetime

import numpy as np
from PIL.ExifTags import Base

from ..image.metadata import Metadata

# Dials move in thirds or halves of a stop, and print 1/60 for 1/64 and f/11 for f/11.3.
_DIAL = np.array([0, 1 / 3, 1 / 2, 2 / 3, 1])
_PRINTING_ERROR = 0.1  # in stops
_MAX_PLAIN_ISO = 65_535  # the usual tag has 16 bits, and holds this for every ISO from there up
_WIDE_ISO_TAGS = Base.RecommendedExposureIndex, Base.ISOSpeed, Base.StandardOutputSensitivity


def exposure_stops(metadata: Metadata) -> float | None:
    """Exposure from shutter, aperture and ISO. Manual lenses report no aperture, so only the shutter is needed."""
    shutter, aperture, iso = positive(metadata, Base.ExposureTime), positive(metadata, Base.FNumber), iso_of(metadata)
    if shutter is None or iso == _MAX_PLAIN_ISO:
        return None
    return _on_dial(shutter) - _on_dial((aperture or 1) ** 2) + _on_dial((iso or 100) / 100)


def iso_of(metadata: Metadata) -> float | None:
    """The sensitivity, from EXIF 2.3's 32-bit tags where the usual one is full or missing."""
    plain = positive(metadata, Base.ISOSpeedRatings)
    if plain not in (None, _MAX_PLAIN_ISO):
        return plain
    return max(filter(None, (plain, *(positive(metadata, tag) for tag in _WIDE_ISO_TAGS))), default=None)


def capture_time(metadata: Metadata) -> datetime | None:
    """By the camera's clock."""
    fraction = text(metadata, Base.SubsecTimeOriginal)[:6] or "0"
    try:
        return datetime.strptime(f"{text(metadata, Base.DateTimeOriginal)}.{fraction}", "%Y:%m:%d %H:%M:%S.%f")
    except ValueError:
        return None


def text(metadata: Metadata, tag: int) -> str:
    """A tag's text, or an empty string."""
    value = metadata.get(tag)
    return value.decode(errors="replace").strip("\0 ") if isinstance(value, bytes) else ""


def positive(metadata: Metadata, tag: int) -> float | None:
    """A tag's first number. None if it is missing, or zero as cameras write for "unknown"."""
    value = metadata.get(tag)
    value = value[0] if isinstance(value, tuple) and value else value
    return float(value) if hasattr(value, "__float__") and 0 < float(value) < math.inf else None


def _on_dial(value: float) -> float:
    stops = math.log2(value)
    nearest = math.floor(stops) + float(_DIAL[np.abs(_DIAL - stops % 1).argmin()])
    return nearest if abs(nearest - stops) < _PRINTING_ERROR else stops

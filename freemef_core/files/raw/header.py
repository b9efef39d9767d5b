"""Recognise a RAW file, and read its header."""

import re
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import rawpy
from PIL.ExifTags import Base
from tifffile import PHOTOMETRIC

from ..exif import text
from ..formats import MAX_FRAMES
from ..header import Header
from ..tags import Tags
from .containers import read_tags

_ORIENTATIONS = 1, 2, 4, 3, 5, 8, 6, 7  # EXIF's number for each of LibRaw's
_PHASE_ONE = re.compile(b"IIII.waR|MMMMRaw.", re.DOTALL)  # follows the TIFF header, and starts the sensor's data
_MIN_BRACKET_RATIO = 1.2  # a third of a stop, less an allowance; the frames of a pixel shift are equally bright


def is_raw(file: IO[bytes], path: Path, tags: Tags) -> bool:
    """Whether a file with TIFF's structure holds a sensor's data. Its first picture is often only a preview."""
    file.seek(8)
    if _PHASE_ONE.match(file.read(8)) or tags.get(Base.DNGVersion) or tags.get(Base.NewSubfileType, 0) & 1:
        return True
    if tags.get(Base.PhotometricInterpretation, PHOTOMETRIC.CFA) in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW):
        return True
    if not tags.get(Base.Make):
        return False
    try:
        with open_raw(path) as raw:
            # Some makers do not mark the preview as one. LibRaw then finds a far larger picture behind it.
            return bool(raw.sizes.width > 1.5 * max(tags.get(Base.ImageWidth), tags.get(Base.ImageLength)))
    except (rawpy.LibRawError, UnicodeEncodeError):
        return False


def read_header(file: IO[bytes], path: Path) -> Header:
    file.seek(0)
    tags = read_tags(file)
    with open_raw(path) as raw:
        sizes = raw.sizes
    header = Header.of_tags(path, "RAW", (sizes.width, sizes.height), tags, tags.get(Base.XMLPacket), None)
    # Further frames in Canon's own formats are a burst, or one half of each dual pixel, which sees with parallax.
    is_canon = text(header.metadata, Base.Make) == "Canon" and not tags.get(Base.DNGVersion)
    frame_count = 1 if is_canon else _bracket_length(path, header.size)
    return replace(header, icc=b"", orientation=_ORIENTATIONS[sizes.flip & 7], frame_count=frame_count)


def open_raw(path: Path, shot: int = 0) -> Any:
    """One frame of a RAW file, not yet unpacked. `rawpy.imread` selects the frame too late for a DNG."""
    raw = rawpy.RawPy()
    raw.set_unpack_params(shot_select=shot)
    raw.open_file(str(path))
    return raw


def _bracket_length(path: Path, size: tuple[int, int]) -> int:
    """The number of frames if they differ in exposure, or else 1. A file with one frame is not unpacked for this."""
    levels = []
    for shot in range(1, MAX_FRAMES):
        if (level := _mean_level(path, shot, size)) is None:
            break
        levels.append(level)
    if not levels:
        return 1
    levels.append(_mean_level(path, 0, size) or 0)
    return len(levels) if max(levels) > _MIN_BRACKET_RATIO * min(levels) else 1


def _mean_level(path: Path, shot: int, size: tuple[int, int]) -> float | None:
    """None if the file has no such frame of this size."""
    try:
        with open_raw(path, shot) as raw:
            if (raw.sizes.width, raw.sizes.height) != size:
                return None
            return float(raw.raw_image_visible[::7, ::7].mean() - min(raw.black_level_per_channel))
    except (rawpy.LibRawRequestForNonexistentImageError, rawpy.LibRawFileUnsupportedError):
        return None

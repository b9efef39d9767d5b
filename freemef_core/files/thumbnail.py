"""A file's picture, small and soon. Colour profiles are ignored where that is faster."""

import io
from pathlib import Path
from typing import IO

import numpy as np
import rawpy

from .exif import upright
from .header import PLUGINS, Header, explained
from .read import read_frames


def read_thumbnail(header: Header, side: int) -> np.ndarray:
    """Upright RGB integers, no smaller than `side` unless the picture is."""
    with explained(header.path):
        if header.kind == "JPEG":
            return upright(_draft(io.BytesIO(header.path.read_bytes()), side), header.orientation)
        if header.kind == "RAW":
            return upright(_raw_preview(header.path, side), header.orientation)
    return read_frames([header.path])[0].pixels


def _draft(file: IO[bytes], side: int) -> np.ndarray:
    image = PLUGINS["JPEG"](file)
    image.draft("RGB", (side, side))
    return np.array(image.convert("RGB"))


def _raw_preview(path: Path, side: int) -> np.ndarray:
    with rawpy.imread(str(path)) as raw:
        try:
            if isinstance(preview := raw.extract_thumb().data, bytes):
                return _draft(io.BytesIO(preview), side)
        except (rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError):
            pass
        pixels = raw.postprocess(
            half_size=True, use_camera_wb=True, no_auto_bright=True, adjust_maximum_thr=0, user_flip=0
        )
    return np.repeat(pixels, 3 // pixels.shape[2], 2)

"""A file's picture, small and soon. Colour profiles are ignored where that is faster."""

from pathlib import Path

import numpy as np
import rawpy

from .header import Header, explained
from .jpeg import read_draft
from .orientation import upright
from .read import read_frames


def read_thumbnail(header: Header, side: int) -> np.ndarray:
    """Upright RGB integers, no smaller than `side` unless the picture is."""
    with explained(header.path):
        if header.kind == "JPEG":
            return upright(read_draft(header.path.read_bytes(), side), header.orientation)
        if header.kind == "RAW":
            return upright(_raw_preview(header.path, side), header.orientation)
    return read_frames([header.path])[0].pixels


def _raw_preview(path: Path, side: int) -> np.ndarray:
    with rawpy.imread(str(path)) as raw:
        try:
            if isinstance(preview := raw.extract_thumb().data, bytes):
                return read_draft(preview, side)
        except (rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError):
            pass
        pixels = raw.postprocess(
            half_size=True, use_camera_wb=True, no_auto_bright=True, adjust_maximum_thr=0, user_flip=0
        )
    return np.repeat(pixels, 3 // pixels.shape[2], 2)

"""A file's pixels as they are stored: not yet upright, and in the file's own colours."""

from dataclasses import dataclass

import numpy as np

from .formats import FILE_FORMATS, codec
from .header import Header


@dataclass(frozen=True, eq=False)
class Decoded:
    """What a reader gives."""

    colours: np.ndarray  # (h, w, c): grey, RGB or CMYK, in the full range of uint8 or uint16, or as floats
    alpha: np.ndarray | None = None  # (h, w), in the same range

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Decoded":
        """From grey or RGB pixels, with or without alpha as their last channel."""
        pixels = np.atleast_3d(pixels)
        return cls(pixels) if pixels.shape[2] % 2 else cls(pixels[..., :-1], pixels[..., -1])


def decode(header: Header) -> Decoded:
    """The pixels of any file but a RAW one."""
    decoded: Decoded = codec(next(row.reader for row in FILE_FORMATS if row.name == header.kind)).decode(header)
    return decoded


def full_range(pixels: np.ndarray, bits: int) -> np.ndarray:
    """Integers of an odd depth, stretched to fill 16 bits."""
    if pixels.dtype.kind == "f" or bits in (8, 16):
        return pixels
    return (pixels * np.float32(65535 / (2**bits - 1))).round().astype(np.uint16)

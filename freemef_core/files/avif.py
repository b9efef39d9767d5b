"""Read AVIF."""

import io
import struct
from pathlib import Path
from typing import IO

import imagecodecs
import numpy as np
from PIL.AvifImagePlugin import AvifImageFile

from . import colour
from .boxes import Box
from .decode import Decoded, full_range
from .header import Header
from .pillow import opened
from .tags import Tags

_TWELVE_BITS = 0x20  # a flag in the third byte of the codec's configuration


def read_header(file: IO[bytes], path: Path) -> Header:
    image = opened(AvifImageFile, file)
    icc = image.info.get("icc_profile") or coded_profile(file, path)
    return Header.of_tags(path, "AVIF", image.size, Tags(image.info.get("exif") or b""), image.info.get("xmp"), icc)


def decode(header: Header) -> Decoded:
    data = header.path.read_bytes()
    pixels = imagecodecs.avif_decode(data, index=0)
    if pixels.dtype == np.uint8:
        return Decoded.of(pixels)
    configuration = Box.whole(io.BytesIO(data)).find(b"meta", b"iprp", b"ipco", b"av1C").read()
    return Decoded.of(full_range(pixels, 12 if configuration[2] & _TWELVE_BITS else 10))


def coded_profile(file: IO[bytes], path: Path) -> bytes | None:
    """The profile of an AVIF or HEIC file that names its colours by number."""
    for box in _main_properties(Box.whole(file).find(b"meta")):
        if box.kind == b"colr" and (contents := box.read()).startswith(b"nclx"):
            return colour.coded_profile(path, *struct.unpack_from(">HH", contents, 4))
    return None


def _main_properties(meta: Box) -> list[Box]:
    """The primary item's properties (ISO/IEC 23008-12). Thumbnails and gain maps have colours of their own."""
    properties = list(meta.find(b"iprp", b"ipco").children())
    main = int.from_bytes(meta.find(b"pitm").read()[4:], "big")
    associations = io.BytesIO(meta.find(b"iprp", b"ipma").read())

    def number(size: int) -> int:
        return int.from_bytes(associations.read(size), "big")

    id_size, index_size = (4 if number(1) else 2), (2 if number(3) & 1 else 1)
    for _ in range(min(number(4), len(associations.getvalue()))):
        item = number(id_size)
        # An index counts from 1, and its top bit is a flag.
        indices = [number(index_size) % 2 ** (8 * index_size - 1) for _ in range(number(1))]
        if item == main:
            return [properties[index - 1] for index in indices if index]
    return []

"""Write PNG at either depth, with its metadata."""

import zlib
from collections.abc import Mapping
from typing import IO

import imagecodecs
import numpy as np
from PIL import PngImagePlugin

from ..image.metadata import Metadata
from .tags import tiff_structure

_HEADER_END = 33


def write_png(file: IO[bytes], pixels: np.ndarray, metadata: Metadata, icc: bytes, texts: Mapping[str, str]) -> None:
    # On photographs these settings come within a few percent of zlib's default, at several times its speed.
    options = imagecodecs.PNG
    data = memoryview(imagecodecs.png_encode(pixels, 1, strategy=options.STRATEGY.RLE, filter=options.FILTER.AVG))
    info = PngImagePlugin.PngInfo()
    info.add(b"iCCP", b"ICC profile\0\0" + zlib.compress(icc))
    if metadata.exif:
        info.add(b"eXIf", tiff_structure(metadata, {}))
    if metadata.xmp:
        info.add_itxt("XML:com.adobe.xmp", metadata.xmp)
    for name, text in texts.items():
        info.add_text(name, text)
    file.write(data[:_HEADER_END])
    for name_code, content, _ in info.chunks:
        PngImagePlugin.putchunk(file, name_code, content)
    file.write(data[_HEADER_END:])

"""Read BMP and WebP, the two formats that Pillow reads in full."""

from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image
from PIL.BmpImagePlugin import BmpImageFile
from PIL.WebPImagePlugin import WebPImageFile

from .decode import Decoded
from .header import Header, recognise
from .pillow import opened
from .tags import Tags


def read_header(file: IO[bytes], path: Path) -> Header:
    kind = recognise(file, path).name
    image = _open(file, kind)
    tags = Tags(image.info.get("exif") or b"")
    return Header.of_tags(path, kind, image.size, tags, image.info.get("xmp"), image.info.get("icc_profile"))


def decode(header: Header) -> Decoded:
    with header.path.open("rb") as file:
        image = _open(file, header.kind)
        return Decoded.of(np.array(image.convert("RGBA" if image.has_transparency_data else "RGB")))


def _open(file: IO[bytes], kind: str) -> Image.Image:
    return opened(BmpImageFile if kind == "BMP" else WebPImageFile, file)

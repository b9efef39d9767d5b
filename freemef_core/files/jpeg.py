"""Read and write JPEG."""

import io
import re
from dataclasses import replace
from pathlib import Path
from typing import IO

import imagecodecs
import numpy as np
import simplejpeg  # type: ignore[import-untyped]
from PIL.ExifTags import Base
from PIL.JpegImagePlugin import JpegImageFile
from PIL.TiffTags import SHORT, UNDEFINED

from . import ultra_hdr
from .decode import Decoded
from .header import MAX_PIXELS, Header
from .output import Output
from .pillow import opened
from .tags import Tags, tiff_structure

_END_MARKER = b"\xff\xd9"
_EMPTY_SECTOR = bytes(512)
# libjpeg's warnings that mean lost pixels. Its others, such as for padding, are met in good files from many cameras.
_LOSS = re.compile(
    r"[Pp]remature end|bad \w+ code|instead of RST|progression"
    r"|\d{3} extraneous bytes before marker 0x(d[0-7a]|c4)"  # much is left over before a restart or the next scan
)


def read_header(file: IO[bytes], path: Path) -> Header:
    image = opened(JpegImageFile, file)
    tags = Tags(image.info.get("exif") or b"")
    return Header.of_tags(path, "JPEG", image.size, tags, image.info.get("xmp"), image.info.get("icc_profile"))


def decode(header: Header) -> Decoded:
    """libjpeg only warns of missing data, and fills in grey. simplejpeg is the binding that passes its warnings on."""
    data = header.path.read_bytes()
    image = opened(JpegImageFile, file := io.BytesIO(data))
    first_scan = file.tell()  # past any thumbnail's end marker
    if (end := data.find(_END_MARKER, first_scan)) < 0:
        raise OSError("it is cut short")
    try:
        pixels = simplejpeg.decode_jpeg(data, "CMYK" if image.mode == "CMYK" else "RGB", strict=True)
    except ValueError as warning:
        # Zeros alone prove nothing: with optimised tables, a flat area is coded as zeros too.
        if _LOSS.search(str(warning)) or _EMPTY_SECTOR in data[first_scan:end].rstrip(b"\0"):
            raise OSError("part of its picture is missing") from warning
        return Decoded(np.array(image)) if image.mode == "CMYK" else Decoded.of(imagecodecs.jpeg8_decode(data))
    return Decoded(~pixels if image.mode == "CMYK" else pixels)  # inks are stored inverted


def read_draft(data: bytes, side: int) -> np.ndarray:
    """A JPEG's RGB pixels at up to an eighth of its size, but no smaller than `side`."""
    image = opened(JpegImageFile, io.BytesIO(data))
    if image.width * image.height > MAX_PIXELS:  # a RAW file's preview has not been through `read_header`
        raise OSError("its preview is too large")
    image.draft("RGB", (side, side))
    return np.array(image.convert("RGB"))


def write(path: Path, output: Output) -> None:
    metadata = output.metadata
    described = replace(metadata, exif={**metadata.exif, Base.ComponentsConfiguration: (UNDEFINED, b"\1\2\3\0")})
    exif = b"Exif\0\0" + tiff_structure(described, {Base.YCbCrPositioning: (SHORT, 1)})
    options = {"quality": output.quality, "subsampling": "4:4:4", "icc_profile": output.icc, "exif": exif}
    path.write_bytes(ultra_hdr.encode(output.pixels, output.gain_map, metadata.xmp, **options))

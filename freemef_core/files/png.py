"""Read and write PNG at either depth, with its metadata."""

import struct
import zlib
from pathlib import Path
from typing import IO, Any

import imagecodecs
from PIL import PngImagePlugin

from . import colour
from .decode import Decoded
from .header import Header
from .output import Output
from .pillow import opened
from .tags import Tags, tiff_structure

_SIGNATURE_END, _HEADER_END = 8, 33
_DISPLAY_GAMMA = 2.2  # what programs write in gAMA when they mean sRGB


def read_header(file: IO[bytes], path: Path) -> Header:
    image = opened(PngImagePlugin.PngImageFile, file)
    info = {**image.info, **_skipped_chunks(file)}
    return Header.of_tags(path, "PNG", image.size, Tags(info.get("exif") or b""), info.get("xmp"), _profile(info, path))


def decode(header: Header) -> Decoded:
    return Decoded.of(imagecodecs.png_decode(header.path.read_bytes()))


def write(path: Path, output: Output) -> None:
    # On photographs these settings come within a few percent of zlib's default, at several times its speed.
    options = {"strategy": imagecodecs.PNG.STRATEGY.RLE, "filter": imagecodecs.PNG.FILTER.AVG}
    data = memoryview(imagecodecs.png_encode(output.with_alpha(), 1, **options))
    info = PngImagePlugin.PngInfo()
    info.add(b"iCCP", b"ICC profile\0\0" + zlib.compress(output.icc))
    info.add(b"eXIf", tiff_structure(output.metadata, {}))
    if output.metadata.xmp:
        info.add_itxt("XML:com.adobe.xmp", output.metadata.xmp)
    for name, text in output.texts.items():
        info.add_text(name, text)
    with path.open("wb") as file:
        file.write(data[:_HEADER_END])
        for name_code, content, _ in info.chunks:
            PngImagePlugin.putchunk(file, name_code, content)
        file.write(data[_HEADER_END:])


def _skipped_chunks(file: IO[bytes]) -> dict[Any, Any]:
    """Metadata may follow the pixels, and Pillow would decode them to get there. It also passes over cICP."""
    file.seek(_SIGNATURE_END)
    stream = PngImagePlugin.PngStream(file)
    while (chunk := stream.read())[0] != b"IEND":
        name, start, length = chunk
        if name in (b"eXIf", b"iTXt"):
            stream.call(*chunk)
        elif name == b"cICP":
            stream.im_info["cicp"] = struct.unpack("BB", file.read(2))
        file.seek(start + length + 4)  # past its checksum
    return stream.im_info


def _profile(info: dict[Any, Any], path: Path) -> bytes | None:
    """From whichever of PNG's ways to state colours the file uses."""
    if "cicp" in info and not info.get("icc_profile"):
        return colour.coded_profile(path, *info["cicp"])
    if info.get("icc_profile") or "srgb" in info or not info.get("gamma"):
        return info.get("icc_profile")
    gamma, xy = 1 / info["gamma"], info.get("chromaticity") or (*colour.D65, *colour.REC709)
    return colour.make_profile(xy[2:], xy[:2], None if abs(gamma - _DISPLAY_GAMMA) < 0.05 else gamma)

"""Recognise a picture file by its contents, and read all but its pixels."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import OpenEXR
import rawpy
from PIL import AvifImagePlugin, BmpImagePlugin, Image, JpegImagePlugin, PngImagePlugin, WebPImagePlugin
from PIL.ExifTags import Base

from ..base.errors import FreeMEFError
from ..image.metadata import Metadata
from . import colour
from .tags import Tags
from .xmp import carried

MOST_PIXELS = 250_000_000
LONGEST_SIDE = 32_766  # OpenCV's warps address pixels with 16 bits

# Pillow's plugins are called directly, since `Image.open` has a lower limit of its own that all its users share.
PLUGINS: dict[str, Callable[[IO[bytes]], Image.Image]] = {
    "JPEG": JpegImagePlugin.JpegImageFile,
    "PNG": PngImagePlugin.PngImageFile,
    "BMP": BmpImagePlugin.BmpImageFile,
    "WebP": WebPImagePlugin.WebPImageFile,
    "AVIF": AvifImagePlugin.AvifImageFile,
}
_SIGNATURES = {b"\xff\xd8\xff": "JPEG", b"\x89PNG": "PNG", b"BM": "BMP", b"RIFF": "WebP", b"v/1\x01": "EXR"}


@dataclass(frozen=True, eq=False)
class Header:
    path: Path
    kind: str
    size: tuple[int, int]  # width and height, as stored
    metadata: Metadata
    icc: bytes = b""
    orientation: int = 1


def read_header(path: Path) -> Header:
    with explained(path), path.open("rb") as file:
        kind = _kind(file, path)
        file.seek(0)
        header = {"TIFF": _tiff, "RAW": _raw, "EXR": _exr, "HEIC": _heic}.get(kind, _by_pillow)(file, path, kind)
    width, height = header.size
    if width * height > MOST_PIXELS or max(width, height) > LONGEST_SIDE:
        raise FreeMEFError(
            f"{path.name} is {width} x {height}, over the limit of {MOST_PIXELS // 10**6} MP "
            f"or {LONGEST_SIDE} pixels a side. Export it smaller."
        )
    return header


def read_software(path: Path) -> bytes:
    """The Software tag of a file in a format that FreeMEF writes, or else nothing."""
    with explained(path), path.open("rb") as file:
        kind = _kind(file, path)
        file.seek(0)
        if kind == "EXR":
            return str(OpenEXR.File(str(path), header_only=True).header().get("software", "")).encode()
        if kind in ("JPEG", "PNG"):
            return bytes(Tags(PLUGINS[kind](file).info.get("exif") or b"").get(Base.Software, b""))
        return bytes(Tags(file).get(Base.Software, b"")) if file.read(2) in (b"II", b"MM") else b""


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading a file into one line."""
    try:
        yield
    except FreeMEFError:
        raise
    except FileNotFoundError:
        raise FreeMEFError(f"{path} does not exist. Check the name.") from None
    except (IsADirectoryError, PermissionError) as error:
        raise FreeMEFError(f"{path} cannot be opened ({error.strerror}). Give a file that you can read.") from None
    except MemoryError:
        raise FreeMEFError(f"There is not enough memory to read {path.name}. Use fewer or smaller frames.") from None
    except rawpy.LibRawFileUnsupportedError:
        raise FreeMEFError(
            f"{path.name} is a kind of RAW that LibRaw cannot decode. Convert it to an ordinary DNG or a TIFF."
        ) from None
    except Exception as error:  # each decoder has exceptions of its own, and damaged files reach all the built-in ones
        cause = " ".join(str(error).split())[:120]
        raise FreeMEFError(f"{path.name} is damaged ({cause}). Copy or export it again.") from error


def open_heic(file: IO[bytes], path: Path) -> Any:
    try:
        import pillow_heif
    except ImportError:
        raise FreeMEFError(f"{path.name} is HEIC, which needs an extra package. Run: pip install pillow-heif") from None
    return pillow_heif.open_heif(file, convert_hdr_to_8bit=False)


def _kind(file: IO[bytes], path: Path) -> str:
    start = file.read(64)
    if not start:
        raise FreeMEFError(f"{path.name} is empty. Copy or export it again.")
    if start[4:8] == b"ftyp" and b"crx " not in start:
        return "AVIF" if b"avif" in start or b"avis" in start else "HEIC"
    if start[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
        # Most RAW formats are TIFFs whose first picture is a preview or a mosaic.
        tags = Tags(file)
        if not tags.main:
            raise OSError("its directory is missing")
        mosaic = tags.get(Base.PhotometricInterpretation, 32803) > 10
        return "RAW" if mosaic or tags.get(Base.DNGVersion) or tags.get(Base.NewSubfileType, 0) & 1 else "TIFF"
    if start.startswith((b"II", b"MM", b"FUJIFILM", b"\0MRM", b"FOVb")) or start[4:8] == b"ftyp":
        return "RAW"
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature):
            return kind
    raise FreeMEFError(f"{path.name} is not a picture that FreeMEF reads. Export it as JPEG, PNG or TIFF.")


def _described(path: Path, kind: str, size: tuple[int, int], tags: Tags, xmp: Any, icc: Any) -> Header:
    if not icc and tags.says_adobe_rgb():
        icc = colour.adobe_rgb()
    return Header(path, kind, size, tags.metadata(carried(xmp or b"")), icc or b"", tags.get(Base.Orientation, 1))


def _by_pillow(file: IO[bytes], path: Path, kind: str) -> Header:
    image = PLUGINS[kind](file)
    info = {**image.info, **(_png_chunks(file) if kind == "PNG" else {})}
    icc = info.get("icc_profile") or (_coded_profile(file, path) if kind == "AVIF" else None)
    return _described(path, kind, image.size, Tags(info.get("exif") or b""), info.get("xmp"), icc)


def _png_chunks(file: IO[bytes]) -> dict[Any, Any]:
    """Metadata may follow the pixels, and Pillow would decode them to get there."""
    file.seek(8)
    stream = PngImagePlugin.PngStream(file)
    while (chunk := stream.read())[0] != b"IEND":
        if chunk[0] in (b"eXIf", b"iTXt"):
            stream.call(*chunk)
        file.seek(chunk[1] + chunk[2] + 4)
    return stream.im_info


def _coded_profile(file: IO[bytes], path: Path) -> bytes | None:
    """AVIF and HEIC may name their colours by number, in place of a profile."""
    file.seek(0)
    _, found, rest = file.read(65_536).partition(b"colrnclx")
    primaries, transfer = struct.unpack(">HH", rest[:4]) if found else (1, 13)
    if transfer in (16, 18):
        raise FreeMEFError(f"{path.name} is coded for HDR screens (PQ or HLG). Use its RAW, or export it as a TIFF.")
    return colour.coded_profile(primaries, linear=transfer == 8)


def _heic(file: IO[bytes], path: Path, kind: str) -> Header:
    image = open_heic(file, path)
    icc = image.info.get("icc_profile") or _coded_profile(file, path)
    header = _described(path, kind, image.size, Tags(image.info.get("exif") or b""), image.info.get("xmp"), icc)
    return replace(header, orientation=1)  # the decoder turns it


def _tiff(file: IO[bytes], path: Path, kind: str) -> Header:
    tags = Tags(file)
    size = int(tags.get(Base.ImageWidth)), int(tags.get(Base.ImageLength))
    return _described(path, kind, size, tags, tags.get(Base.XMLPacket), tags.get(Base.InterColorProfile))


def _exr(file: IO[bytes], path: Path, kind: str) -> Header:
    header = OpenEXR.File(str(path), header_only=True).header()
    low, high = header["dataWindow"]
    xy = header.get("chromaticities")
    icc = b"" if xy is None else colour.make_profile(xy[:6], xy[6:], gamma=1)
    return Header(path, kind, (int(high[0]) - int(low[0]) + 1, int(high[1]) - int(low[1]) + 1), Metadata(), icc)


def _raw(file: IO[bytes], path: Path, kind: str) -> Header:
    tags = Tags(file if file.read(2) in (b"II", b"MM") else b"")
    with rawpy.imread(str(path)) as raw:
        sizes = raw.sizes
        if not tags.exif:  # CR3 and RAF are not TIFFs, but their previews have EXIF
            tags = _preview_tags(raw) or tags
    header = _described(path, kind, (sizes.width, sizes.height), tags, tags.get(Base.XMLPacket), None)
    return replace(header, icc=b"", orientation=(1, 2, 4, 3, 5, 8, 6, 7)[sizes.flip & 7])


def _preview_tags(raw: Any) -> Tags | None:
    try:
        preview = raw.extract_thumb().data
    except rawpy.LibRawError:
        return None
    return Tags(preview[:131_072].partition(b"Exif\0\0")[2]) if isinstance(preview, bytes) else None

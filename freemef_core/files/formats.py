"""The table of formats, and checks of outputs that need no pixels. This module imports nothing heavy.

A format's reader is a module with `read_header(file, path) -> Header` and `decode(header) -> Decoded`. Its writer is a
module with `write(path, output)`. Both are imported when they are first used. RAW files have no `decode`, since the
frames of a bracket are developed together.
"""

import importlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from ..base.errors import FreeMEFError
from ..base.options import Delivery
from .atomic import destination

StrPath = str | os.PathLike[str]

MAX_FRAMES = 64
LINEAR = 32  # the depth that stands for linear light in floats, with no look applied


@dataclass(frozen=True)
class Format:
    """A row of the table of formats."""

    name: str
    suffixes: tuple[str, ...]  # these only choose which of a folder's files to open
    signature: bytes | None  # a regular expression for the file's first bytes, which decide how it is read
    reader: str
    writer: str | None = None
    depths: tuple[int, ...] = ()  # that it is written at, the default first
    output_suffixes: tuple[str, ...] = ()


_CAMERA_SUFFIXES = (
    *(".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".srf", ".raf", ".orf", ".rw2", ".rwl", ".pef"),
    *(".srw", ".3fr", ".fff", ".iiq", ".mef", ".mos", ".mrw", ".erf", ".kdc", ".dcr", ".raw"),
)
_JPEG_SUFFIXES = ".jpg", ".jpeg", ".jpe", ".jfif", ".jfi", ".jif", ".pjpeg", ".pjp", ".mpo"

# The first signature that matches wins. Most RAW files start as TIFFs do, and the TIFF reader hands those over.
FILE_FORMATS = (
    Format("JPEG", _JPEG_SUFFIXES, rb"\xff\xd8\xff", "jpeg", "jpeg", (8,), (".jpg", ".jpeg")),
    Format("PNG", (".png",), rb"\x89PNG", "png", "png", (8, 16), (".png",)),
    Format("TIFF", (".tif", ".tiff", ".btf"), rb"II[*+]\0|MM\0[*+]", "tiff", "tiff", (16, 8), (".tif", ".tiff")),
    Format("EXR", (".exr",), rb"v/1\x01", "exr", "exr", (LINEAR,), (".exr",)),
    Format("DNG", (".dng",), None, "raw.header", "dng", (LINEAR,), (".dng",)),
    Format("RAW", _CAMERA_SUFFIXES, rb"II|MM|FUJIFILM|\0MRM|FOVb|....ftypcrx ", "raw.header"),
    Format("AVIF", (".avif",), rb"....ftyp.*avi[fs]", "avif"),
    Format("HEIC", (".heic", ".heif", ".hif"), rb"....ftyp", "heic"),
    Format("WebP", (".webp",), rb"RIFF....WEBP", "bmp_webp"),
    Format("BMP", (".bmp", ".dib"), rb"BM", "bmp_webp"),
)
INPUT_SUFFIXES = tuple(suffix for row in FILE_FORMATS for suffix in row.suffixes)
RAW_SUFFIXES = tuple(suffix for row in FILE_FORMATS if row.reader == "raw.header" for suffix in row.suffixes)

# The choices that the nodes and the demo offer.
FORMATS = {
    "JPEG": (".jpg", Delivery()),
    "Ultra HDR JPEG": (".jpg", Delivery(gain_map=True)),
    "PNG": (".png", Delivery()),
    "16-bit PNG": (".png", Delivery(depth=16)),
    "16-bit TIFF": (".tif", Delivery()),
    "linear EXR": (".exr", Delivery()),
    "linear DNG": (".dng", Delivery()),
}


def codec(module: str) -> ModuleType:
    """The reader or writer that a row of the table names."""
    return importlib.import_module(f".{module}", __package__)


def output_format(path: Path) -> Format:
    """The format that the path's suffix asks for."""
    for row in FILE_FORMATS:
        if path.suffix.lower() in row.output_suffixes:
            return row
    *others, last = (row.output_suffixes[0] for row in FILE_FORMATS if row.writer)
    raise FreeMEFError(f"{path.name} does not end in a format that FreeMEF writes. Use {', '.join(others)} or {last}.")


def depth_of(path: Path, delivery: Delivery) -> int:
    """The bits per sample to write: the delivery's if the format has that depth, or else the format's default."""
    depths = output_format(path).depths
    return delivery.depth if delivery.depth in depths else depths[0]


def parse_formats(text: str) -> list[str]:
    """The suffixes for a list such as "jpg, exr"."""
    suffixes = list(dict.fromkeys("." + name.strip(". ").lower() for name in text.split(",")))
    for suffix in suffixes:
        output_format(Path(f"NAME{suffix}"))
    return suffixes


def check_targets(targets: Iterable[Path], inputs: Sequence[Path], overwrite: bool) -> None:
    """Refuse outputs that would fail or destroy something, before any work is spent on them."""
    # These use os.path, whose functions answer False for a name that is too long, where Path's raise.
    existing_inputs = list(filter(os.path.exists, inputs))
    for target in targets:
        output_format(target)
        place = destination(target)
        folder = next(filter(os.path.lexists, place.parents))
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise FreeMEFError(f"{target} cannot be written in {folder}. Choose a folder that you can write to.")
        if not os.path.lexists(place):
            continue
        if place.is_dir():
            raise FreeMEFError(f"{target} is a folder. Name a file to write.")
        if place.exists() and any(map(place.samefile, existing_inputs)):
            raise FreeMEFError(f"{target} is one of the inputs, and those are never overwritten. Choose another name.")
        if not overwrite:
            raise FreeMEFError(f"{target} exists. Choose another name, or pass --overwrite.")

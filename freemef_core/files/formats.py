"""Which files are read and written, and checks that need no pixels. This module imports nothing heavy."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..base.errors import FreeMEFError

StrPath = str | os.PathLike[str]

MOST_FRAMES = 64
# Suffixes only choose which of a folder's files to open. A file's contents decide how it is read.
RAW_SUFFIXES = (
    *(".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".srf", ".raf", ".orf", ".rw2", ".rwl"),
    *(".pef", ".srw", ".3fr", ".fff", ".iiq", ".mef", ".mos", ".mrw", ".erf", ".kdc", ".dcr", ".raw"),
)
INPUT_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jfi", ".jif", ".pjpeg", ".pjp", ".mpo", ".png", ".bmp", ".dib"),
    *(".tif", ".tiff", ".btf", ".webp", ".avif", ".heic", ".heif", ".hif", ".exr"),
    *RAW_SUFFIXES,
)
# Each output's bit depths, the default first. 32 bits is linear light, with no look applied.
DEPTHS = {".jpg": (8,), ".jpeg": (8,), ".png": (8, 16), ".tif": (16, 8), ".tiff": (16, 8), ".exr": (32,), ".dng": (32,)}


@dataclass(frozen=True)
class Delivery:
    """How results are written. `depth` applies where a format has a choice, and `quality` and `gain_map` to JPEG."""

    depth: int | None = None
    quality: int = 95
    long_edge: int | None = None
    gain_map: bool = False
    strip_metadata: bool = False

    def __post_init__(self) -> None:
        if self.depth not in (None, 8, 16):
            raise FreeMEFError(f"There is no depth {self.depth}. Use 8 or 16.")
        if not 1 <= self.quality <= 100:
            raise FreeMEFError(f"There is no quality {self.quality}. Use 1 to 100.")
        if self.long_edge is not None and self.long_edge < 1:
            raise FreeMEFError(f"The long edge cannot be {self.long_edge} pixels. Use 1 or more.")

    def depth_of(self, path: Path) -> int:
        depths = DEPTHS.get(path.suffix.lower())
        if depths is None:
            raise FreeMEFError(
                f"{path.name} does not end in a format that FreeMEF writes. Use .jpg, .png, .tif, .exr or .dng."
            )
        return self.depth if self.depth in depths else depths[0]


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


def parse_formats(text: str) -> list[str]:
    """The suffixes for a list such as "jpg, exr"."""
    suffixes = list(dict.fromkeys("." + name.strip(". ").lower() for name in text.split(",")))
    for suffix in suffixes:
        Delivery().depth_of(Path(f"NAME{suffix}"))
    return suffixes


def check_targets(targets: Iterable[Path], inputs: Sequence[Path], overwrite: bool) -> None:
    """Refuse outputs that would fail or destroy something, before any work is spent on them."""
    for target in targets:
        Delivery().depth_of(target)
        folder = next(parent for parent in target.absolute().parents if os.path.exists(parent))  # noqa: PTH110
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise FreeMEFError(f"{target} cannot be written in {folder}. Choose a folder that you can write to.")
        if not os.path.exists(target):  # noqa: PTH110 - Path.exists raises for a name that is too long
            continue
        if target.is_dir():
            raise FreeMEFError(f"{target} is a folder. Name a file to write.")
        if any(source.exists() and target.samefile(source) for source in inputs):
            raise FreeMEFError(f"{target} is one of the inputs, and those are never overwritten. Choose another name.")
        if not overwrite:
            raise FreeMEFError(f"{target} exists. Choose another name, or pass --overwrite.")

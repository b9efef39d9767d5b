"""Which files are read and written, and checks that need no pixels. This module imports nothing heavy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import FreeMEFError

INPUT_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff")
# Each output's bit depths, the default first. 32 bits is linear light, with no look applied.
DEPTHS = {".jpg": (8,), ".jpeg": (8,), ".png": (8, 16), ".tif": (16, 8), ".tiff": (16, 8), ".exr": (32,)}


@dataclass(frozen=True)
class Delivery:
    """How results are written. `depth` applies to the formats that have a choice, and `quality` to JPEG."""

    depth: int | None = None
    quality: int = 95
    long_edge: int | None = None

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
                f"{path.name} does not end in a format that FreeMEF writes. Use .jpg, .png, .tif or .exr."
            )
        return self.depth if self.depth in depths else depths[0]


def pictures_in(folder: Path) -> list[Path]:
    """The folder's own picture files, less hidden ones such as the ._ twins that macOS leaves on cards."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise FreeMEFError(f"{folder} cannot be listed ({error.strerror}). Give a folder that you can read.") from None
    return [p for p in entries if p.suffix.lower() in INPUT_SUFFIXES and not p.name.startswith(".") and p.is_file()]


def check_targets(targets: Iterable[Path], inputs: Sequence[Path], overwrite: bool) -> None:
    """Refuse outputs that would fail or destroy something, before any work is spent on them."""
    for target in targets:
        Delivery().depth_of(target)
        if not target.exists():
            continue
        if target.is_dir():
            raise FreeMEFError(f"{target} is a folder. Name a file to write.")
        if any(source.exists() and target.samefile(source) for source in inputs):
            raise FreeMEFError(f"{target} is one of the inputs, and those are never overwritten. Choose another name.")
        if not overwrite:
            raise FreeMEFError(f"{target} exists. Choose another name, or pass --overwrite.")

"""Recognise a picture file by its contents, and read all but its pixels."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import rawpy
from PIL.ExifTags import Base

from ..base.errors import FreeMEFError
from ..image.metadata import Metadata
from . import colour
from .formats import FILE_FORMATS, Format, codec
from .tags import Tags
from .xmp import carried

MAX_PIXELS = 250_000_000  # a few bytes of header must not be able to ask for all of a machine's memory
MAX_SIDE = 32_766  # OpenCV's warps address pixels with 16 bits


@dataclass(frozen=True, eq=False)
class Header:
    """What a picture file says of itself."""

    path: Path
    kind: str  # a name in the table of formats; "RAW" for DNG too
    size: tuple[int, int]  # width and height, as stored
    metadata: Metadata
    icc: bytes = b""
    orientation: int = 1  # as in EXIF: 1 to 8
    software: bytes = b""  # the program that wrote the file
    frame_count: int = 1  # more for a RAW file that holds a whole bracket

    @classmethod
    def of_tags(cls, path: Path, kind: str, size: tuple[int, int], tags: Tags, xmp: Any, icc: Any) -> "Header":
        """From EXIF tags, and the XMP packet and ICC profile if there are any."""
        icc = icc or (colour.adobe_rgb() if tags.says_adobe_rgb() else b"")
        orientation = tags.get(Base.Orientation) if tags.get(Base.Orientation) in range(1, 9) else 1
        return cls(path, kind, size, tags.metadata(carried(xmp or b"")), icc, orientation, tags.get(Base.Software, b""))


def read_header(path: Path) -> Header:
    """The header of a file of any format, whatever its suffix. An unreadable or oversized file is refused."""
    with explained(path), path.open("rb") as file:
        header: Header = codec(recognise(file, path).reader).read_header(file, path)
    width, height = header.size
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise FreeMEFError(
            f"{path.name} is {width} x {height}, over the limit of {MAX_PIXELS // 10**6} MP "
            f"or {MAX_SIDE} pixels a side. Export it smaller."
        )
    return header


def recognise(file: IO[bytes], path: Path) -> Format:
    """The format whose signature the file starts with. The file is left at its start."""
    start = file.read(64)
    file.seek(0)
    if not start:
        raise FreeMEFError(f"{path.name} is empty. Copy or export it again.")
    for row in FILE_FORMATS:
        if row.signature and re.match(row.signature, start, re.DOTALL):
            return row
    raise FreeMEFError(f"{path.name} is not a picture that FreeMEF reads. Export it as JPEG, PNG or TIFF.")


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
        # LibRaw's messages are bytes.
        message = error.args[0].decode("latin-1") if error.args and isinstance(error.args[0], bytes) else str(error)
        cause = " ".join(message.split())[:120]
        raise FreeMEFError(f"{path.name} is damaged ({cause}). Copy or export it again.") from error

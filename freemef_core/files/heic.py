"""Read HEIC, through pillow-heif. That package is optional, since its wheels are under the GPL."""

from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..base.errors import FreeMEFError
from .avif import coded_profile
from .decode import Decoded
from .header import Header
from .orientation import as_stored
from .tags import Tags


def read_header(file: IO[bytes], path: Path) -> Header:
    image = _open(file, path)
    icc = image.info.get("icc_profile") or coded_profile(file, path)
    header = Header.of_tags(path, "HEIC", image.size, Tags(image.info.get("exif") or b""), image.info.get("xmp"), icc)
    return replace(header, size=image.size[::-1]) if header.orientation > 4 else header


def decode(header: Header) -> Decoded:
    """The library turns the picture upright. It is turned back here, to be treated as every other format's is."""
    with header.path.open("rb") as file:
        return Decoded.of(as_stored(np.array(_open(file, header.path)), header.orientation))


def _open(file: IO[bytes], path: Path) -> Any:
    try:
        import pillow_heif
    except ImportError:
        raise FreeMEFError(f"{path.name} is HEIC, which needs an extra package. Run: pip install pillow-heif") from None
    return pillow_heif.open_heif(file, convert_hdr_to_8bit=False)

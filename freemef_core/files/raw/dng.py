"""What LibRaw leaves out of a DNG: its corrections, and the full range of its floats."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import tifffile
from PIL.ExifTags import Base
from tifffile import COMPRESSION, DATATYPE, PHOTOMETRIC

from ...base.errors import FreeMEFError
from ...image.frame import opaque_of
from ..tags import Tags
from ..tiff import read_page
from .opcodes import BAD_CONSTANT, BAD_LIST, POLYNOMIAL, Corrections, opcodes

CFA_PATTERN = 33422
ENHANCED = 16  # the NewSubfileType of a demosaiced copy of the raw image
TRANSPARENCY = 4  # and that of its mask


@dataclass(frozen=True, eq=False)
class Extras:
    """Empty for a file that is not a DNG."""

    corrections: Corrections = field(default_factory=Corrections)
    floats: np.ndarray | None = None  # the active area, (height, width, 1 or 3), with 0 at black and 1 at white
    baseline_exposure: float = 0  # in stops
    valid: np.ndarray | None = None  # the active area, (height, width) uint8: 0 where it is transparent


def read_extras(path: Path, shot: int) -> Extras:
    """For one frame of any RAW file."""
    with path.open("rb") as stream:
        if stream.read(4) not in (b"II*\0", b"MM\0*") or not Tags(stream).get(Base.DNGVersion):
            return Extras()
    with tifffile.TiffFile(path) as file:
        pages = [page for page in _pages(file) if page.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)]
        mains = [page for page in pages if page.subfiletype == 0] or pages
        page = mains[min(shot, len(mains) - 1)]  # Fujifilm's SuperCCD has two frames in one
        valid = _valid(file, page)
        if page.sampleformat != tifffile.SAMPLEFORMAT.IEEEFP:
            return Extras(_corrections(page, path), valid=valid)
        enhanced = (p for p in pages if p.subfiletype == ENHANCED and p.sampleformat == page.sampleformat)
        page = next(enhanced, page) if shot == 0 else page
        baseline = float(np.nan_to_num(_numbers(file.pages.first, Base.BaselineExposure, 0)[0]))
        return Extras(_corrections(page, path), _floats(page), baseline, valid)


def _pages(file: tifffile.TiffFile) -> Iterator[tifffile.TiffPage]:
    for page in file.pages:
        yield page.aspage()
        yield from (child.aspage() for child in page.aspage().pages or ())


def _numbers(page: tifffile.TiffPage, code: int, default: object) -> np.ndarray:
    tag = page.tags.get(code)
    if tag is None:
        return np.array(default, float).ravel()
    values = np.array(list(tag.value) if isinstance(tag.value, bytes) else tag.value, float).ravel()
    return values[::2] / values[1::2].clip(1) if tag.dtype in (DATATYPE.RATIONAL, DATATYPE.SRATIONAL) else values


def _active_area(page: tifffile.TiffPage) -> tuple[slice, slice]:
    top, left, bottom, right = _numbers(page, Base.ActiveArea, (0, 0, page.imagelength, page.imagewidth)).astype(int)
    return slice(top, bottom), slice(left, right)


def _valid(file: tifffile.TiffFile, main: tifffile.TiffPage) -> np.ndarray | None:
    """From the mask of the raw image. Previews have masks of their own."""
    for page in _pages(file):
        if page.subfiletype == TRANSPARENCY and (page.imagelength, page.imagewidth) == (
            main.imagelength,
            main.imagewidth,
        ):
            opaque = opaque_of(read_page(page)[_active_area(main)][..., 0])
            return None if opaque.all() else opaque.astype(np.uint8)
    return None


def _floats(page: tifffile.TiffPage) -> np.ndarray:
    values = read_page(page)[_active_area(page)].astype(np.float32)
    down, across = _numbers(page, Base.BlackLevelRepeatDim, (1, 1)).astype(int)
    black = np.resize(_numbers(page, Base.BlackLevel, 0), (down, across, values.shape[2]))
    span = (_numbers(page, Base.WhiteLevel, 1) - black.max((0, 1))).astype(np.float32)
    if black.any() or (span != 1).any():
        for row, column in np.ndindex(down, across):
            values[row::down, column::across] -= black[row, column]
        values /= span
    return values


def _corrections(page: tifffile.TiffPage, path: Path) -> Corrections:
    corrections, cell = Corrections(), None
    if page.photometric == PHOTOMETRIC.CFA:
        shape = _numbers(page, Base.CFARepeatPatternDim, (2, 2)).astype(int)
        cell = np.resize(_numbers(page, CFA_PATTERN, (0, 1, 1, 2)).astype(int), shape)
    is_grey = cell is None and page.samplesperpixel == 1
    # The three lists act on the stored values, on the linear ones, and on the demosaiced ones.
    for tag in (Base.OpcodeList1, Base.OpcodeList2, Base.OpcodeList3):
        for opcode, is_optional, body in opcodes(bytes(page.tags.valueof(tag, b""))):
            if opcode == POLYNOMIAL and page.compression == COMPRESSION.JPEG_LOSSY:
                continue  # LibRaw applies this one
            in_reach = tag != Base.OpcodeList1 or opcode in (BAD_CONSTANT, BAD_LIST)
            is_known = in_reach and corrections.add(opcode, body, None if tag == Base.OpcodeList3 else cell, is_grey)
            if not (is_known or is_optional):
                raise FreeMEFError(
                    f"{path.name} needs a correction that FreeMEF does not have (DNG opcode {opcode}). "
                    "Export it as a 16-bit TIFF."
                )
    return corrections

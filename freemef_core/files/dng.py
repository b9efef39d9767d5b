"""Write linear light as a DNG, in the form that raw editors open at the right brightness.

darktable ignores BaselineExposure, and RawTherapee reads floats only as a deflated mosaic. So the main picture is a
Bayer mosaic of floats with white at 1 and highlights above it, at one scale for every picture. All three colours
follow as DNG 1.5's enhanced image, for the readers that know it. Holes are a transparency mask.
"""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import accumulate
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
from PIL.ExifTags import Base
from PIL.TiffTags import ASCII, BYTE, LONG, RATIONAL, SHORT, SIGNED_RATIONAL
from tifffile import COMPRESSION, PHOTOMETRIC, PREDICTOR

from ..image import srgb
from ..image.metadata import Directory
from .output import Output
from .raw.dng import CFA_PATTERN, ENHANCED, TRANSPARENCY
from .tags import SOFTWARE, packed, tiff_structure
from .tiff import picture_tags, strip_tags

# Rec.709 to the colours of a typical sensor. Raw values cannot be negative, and in these hardly any colour is. Also,
# an editor that applies its profile for the camera that is named in the tags then comes close to the true colours.
_TO_SENSOR = np.array([[0.62, 0.25, 0.13], [0.07, 0.71, 0.22], [0.01, 0.22, 0.77]])
_FROM_XYZ = _TO_SENSOR @ np.linalg.inv(srgb.TO_XYZ)
_RGGB = 0, 1, 1, 2
_MAX_TILE, _TILE_MULTIPLE = 256, 16  # TIFF requires the multiple
_THREADS = 4  # enough to keep up with a disk
_D65 = 21  # as an EXIF light source
_ENHANCE_PARAMS, _DEFAULT_BLACK_RENDER = 51182, 51110

_COLOUR_TAGS: Directory = {
    Base.DNGVersion: (BYTE, bytes([1, 5, 0, 0])),
    Base.DNGBackwardVersion: (BYTE, bytes([1, 4, 0, 0])),
    Base.UniqueCameraModel: (ASCII, "FreeMEF merged"),
    Base.ColorMatrix1: (SIGNED_RATIONAL, tuple(Fraction(f"{value:.6f}") for value in _FROM_XYZ.flat)),
    Base.CalibrationIlluminant1: (SHORT, _D65),
    Base.AsShotNeutral: (RATIONAL, (1, 1, 1)),
    Base.BaselineExposure: (SIGNED_RATIONAL, 0),
    _DEFAULT_BLACK_RENDER: (LONG, 1),  # "None": by default, Adobe's renderer takes the deepest shadows for flare
}


def write(path: Path, output: Output) -> None:
    height, width = output.pixels.shape[:2]
    # Half floats are as fine as 11 bits at every brightness. They end 16 stops above white.
    dtype = np.dtype("<f2" if output.pixels.max() < np.finfo(np.float16).max else "<f4")
    # LibRaw cannot read a tile that is larger than the picture.
    side = min(_MAX_TILE, max(min(height, width) // _TILE_MULTIPLE, 1) * _TILE_MULTIPLE)
    enhanced: Directory = {
        **picture_tags((height, width, 3), dtype, PHOTOMETRIC.LINEAR_RAW),
        **strip_tags(height, height * width * 3 * dtype.itemsize),
        Base.NewSubfileType: (LONG, ENHANCED),
        Base.WhiteLevel: (LONG, (1, 1, 1)),
        _ENHANCE_PARAMS: (ASCII, SOFTWARE),
    }
    metadata = output.metadata
    if Base.Make in metadata.main:
        # RawTherapee would apply the named camera's black level and crop, and could show nothing but black. It takes
        # the last Make among the pictures' directories. Metadata readers take the first, or the EXIF directory's.
        enhanced = {**enhanced, Base.Make: (ASCII, SOFTWARE)}
        metadata = replace(metadata, exif={**metadata.exif, Base.Make: metadata.main[Base.Make]})

    def structure(sub_directories: list[int], tiles_at: int, lengths: list[int]) -> bytes:
        own: Directory = {
            **_COLOUR_TAGS,
            **picture_tags((height, width, 1), dtype, PHOTOMETRIC.CFA),
            **_mosaic_tags(side, tiles_at, lengths),
            Base.SubIFDs: (LONG, tuple(sub_directories)),
            **({Base.XMLPacket: (BYTE, metadata.xmp)} if metadata.xmp else {}),
        }
        return tiff_structure(metadata, own)

    valid = None if output.valid is None or output.valid.all() else output.valid
    start = len(
        structure([0] if valid is None else [0, 0], 0, [0] * (math.ceil(height / side) * math.ceil(width / side)))
    )
    tiles: list[bytes] = []
    bands = (output.pixels[top : top + side] for top in range(0, height, side))
    with path.open("wb") as file, ThreadPoolExecutor(_THREADS) as pool:
        file.seek(start)
        file.write(packed(enhanced, start))
        for colours, row_of_tiles in pool.map(partial(_encoded, dtype=dtype, side=side), bands):
            file.write(colours.data)
            tiles += row_of_tiles
        sub_directories = [start]
        if valid is not None:
            sub_directories.append(file.tell())
            file.write(packed(_mask_tags(height, width), file.tell()))
            file.write(((valid > 0) * np.uint8(255)).tobytes())
        tiles_at = file.tell()
        file.writelines(tiles)
        file.seek(0)
        file.write(structure(sub_directories, tiles_at, list(map(len, tiles))))


def _mask_tags(height: int, width: int) -> Directory:
    return {
        **picture_tags((height, width, 1), np.dtype(np.uint8), PHOTOMETRIC.MASK),
        **strip_tags(height, height * width),
        Base.NewSubfileType: (LONG, TRANSPARENCY),
    }


def _mosaic_tags(side: int, start: int, lengths: list[int]) -> Directory:
    return {
        Base.CFARepeatPatternDim: (SHORT, (2, 2)),
        CFA_PATTERN: (BYTE, bytes(_RGGB)),
        Base.WhiteLevel: (LONG, 1),
        Base.Compression: (SHORT, int(COMPRESSION.ADOBE_DEFLATE)),
        Base.Predictor: (SHORT, int(PREDICTOR.FLOATINGPOINT)),
        Base.TileWidth: (LONG, side),
        Base.TileLength: (LONG, side),
        Base.TileOffsets: (LONG, tuple(accumulate(lengths[:-1], initial=start))),
        Base.TileByteCounts: (LONG, tuple(lengths)),
    }


def _encoded(band: np.ndarray, dtype: np.dtype, side: int) -> tuple[np.ndarray, list[bytes]]:
    """Some rows of light in the sensor's colours: whole, and as tiles of the mosaic."""
    colours = cv2.transform(cv2.merge([band[..., channel] for channel in range(3)]), _TO_SENSOR)
    colours = np.maximum(colours, 0, out=colours).astype(dtype)
    return colours, list(_mosaic_tiles(colours, side))


def _mosaic_tiles(band: np.ndarray, side: int) -> Iterator[bytes]:
    """One row of tiles. They are deflated in name only: real compression would take most of the time of a save."""
    for left in range(0, band.shape[1], side):
        tile = np.zeros((side, side), band.dtype)
        for (row, column), colour in zip(np.ndindex(2, 2), _RGGB, strict=True):
            sites = band[row::2, left + column : left + side : 2, colour]
            tile[row::2, column::2][: sites.shape[0], : sites.shape[1]] = sites
        yield bytes(imagecodecs.deflate_encode(imagecodecs.floatpred_encode(tile).tobytes(), 0))

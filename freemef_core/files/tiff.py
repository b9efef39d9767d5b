"""Write TIFF and linear DNG. They are one uncompressed strip: noise leaves deep pixels next to incompressible."""

import math
from fractions import Fraction
from typing import IO

import cv2
import numpy as np
from PIL.ExifTags import Base
from PIL.TiffTags import ASCII, BYTE, LONG, RATIONAL, SHORT, SIGNED_RATIONAL, UNDEFINED

from ..image import srgb
from ..image.metadata import Directory, Metadata
from .tags import tiff_structure

_LINEAR_RAW, _D65 = 34892, 21


def write_tiff(file: IO[bytes], pixels: np.ndarray, metadata: Metadata, icc: bytes) -> None:
    own: Directory = {Base.PhotometricInterpretation: (SHORT, 2), Base.InterColorProfile: (UNDEFINED, icc)}
    file.write(tiff_structure(metadata, {**_layout(pixels, metadata), **own}))
    file.write(pixels.data)


def write_dng(file: IO[bytes], linear: np.ndarray, metadata: Metadata) -> None:
    """Floats scaled to at most 1. BaselineExposure brings the reference's white back to 1."""
    stops = max(0, math.ceil(math.log2(max(float(linear.max()), 1))))
    from_xyz = tuple(Fraction(round(value * 10**6), 10**6) for value in np.linalg.inv(srgb.TO_XYZ).ravel())
    own: Directory = {
        Base.PhotometricInterpretation: (SHORT, _LINEAR_RAW),
        Base.DNGVersion: (BYTE, bytes([1, 4, 0, 0])),
        Base.DNGBackwardVersion: (BYTE, bytes([1, 4, 0, 0])),
        Base.UniqueCameraModel: (ASCII, "FreeMEF linear Rec.709"),
        Base.ColorMatrix1: (SIGNED_RATIONAL, from_xyz),
        Base.CalibrationIlluminant1: (SHORT, _D65),
        Base.AsShotNeutral: (RATIONAL, (1, 1, 1)),
        Base.BaselineExposure: (SIGNED_RATIONAL, stops),
        Base.WhiteLevel: (LONG, (1, 1, 1)),
    }
    file.write(tiff_structure(metadata, {**_layout(linear, metadata), **own}))
    for top in range(0, len(linear), 64):
        file.write(cv2.merge([linear[top : top + 64, :, c].clip(0) / 2**stops for c in range(3)]).data)


def _layout(pixels: np.ndarray, metadata: Metadata) -> Directory:
    height, width = pixels.shape[:2]
    return {
        Base.NewSubfileType: (LONG, 0),
        Base.ImageWidth: (LONG, width),
        Base.ImageLength: (LONG, height),
        Base.BitsPerSample: (SHORT, (8 * pixels.itemsize,) * 3),
        Base.SampleFormat: (SHORT, (3 if pixels.dtype.kind == "f" else 1,) * 3),
        Base.SamplesPerPixel: (SHORT, 3),
        Base.PlanarConfiguration: (SHORT, 1),
        Base.Compression: (SHORT, 1),
        Base.RowsPerStrip: (LONG, height),
        Base.StripOffsets: (LONG, 0),
        Base.StripByteCounts: (LONG, pixels.nbytes),
        **({Base.XMLPacket: (BYTE, metadata.xmp)} if metadata.xmp else {}),
    }

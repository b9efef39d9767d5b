"""RAW files of a made-up sensor, with whatever a test needs in them."""

import struct
from fractions import Fraction

import cv2
import numpy as np
import tifffile
from PIL.ExifTags import Base
from scenes import FROM_XYZ, NEUTRAL, TO_SENSOR, landscape

from freemef_core.files.read import read_frames

BLACK, WHITE = 256, 4095
GRBG = np.array([[1, 0], [2, 1]])
X_TRANS = np.array([["RGB".index(c) for c in row] for row in "GGRGGB GGBGGR BRGRBG GGBGGR GGRGGB RBGBRG".split()])  # noqa: SIM905
SMOOTH = cv2.GaussianBlur(landscape(96, 132, high=-1), (0, 0), 2)  # little for demosaicing to lose


def flat(colour, height=96, width=132):
    return np.full((height, width, 3), colour, np.float32)


def sensed(light):
    return light @ TO_SENSOR.T.astype(np.float32)


def mosaic(colours, cell=GRBG):
    rows, columns = np.indices(colours.shape[:2])
    return colours[rows, columns, cell[rows % len(cell), columns % len(cell)]]


def counts(signal, clip=WHITE, seed=0):
    noise = np.random.default_rng(seed).normal(size=signal.shape) * np.sqrt(signal.clip(0) / 30_000 + 4e-8)
    return (BLACK + (signal + noise) * (WHITE - BLACK)).round().clip(0, clip).astype(np.uint16)


def rationals(values):
    return [part for v in np.ravel(values) for part in Fraction(float(v)).limit_denominator(10**5).as_integer_ratio()]


def opcode_list(number, *opcodes, optional=False):
    """The tag for opcodes given as their number and their parameters' bytes."""
    data = struct.pack(">I", len(opcodes))
    data += b"".join(struct.pack(">I4BII", code, 1, 3, 0, 0, optional, len(body)) + body for code, body in opcodes)
    return {1: Base.OpcodeList1, 2: Base.OpcodeList2, 3: Base.OpcodeList3}[number], 7, len(data), data


def write_dng(path, *frames, cell=GRBG, seconds=1 / 64, iso=100, tags=(), white=None, **options):
    """Each frame is a mosaic or has three colours, as counts or as floats."""
    with tifffile.TiffWriter(path) as file:
        for frame in frames:
            is_float, planes = frame.dtype.kind == "f", 1 if frame.ndim == 2 else 3
            own = [
                (Base.Make, "s", 0, "Made-up"),
                (Base.Model, "s", 0, "Sensor"),
                (Base.DNGVersion, "B", 4, (1, 4, 0, 0)),
                (Base.ExposureTime, "2I", 1, rationals(seconds)),
                (Base.ISOSpeedRatings, "H", 1, iso),
                (Base.BlackLevel, "H", planes, [0 if is_float else BLACK] * planes),
                (Base.WhiteLevel, "H", planes, [white or (1 if is_float else WHITE)] * planes),
                (Base.ColorMatrix1, "2i", 9, rationals(FROM_XYZ)),
                (Base.CalibrationIlluminant1, "H", 1, 21),
                (Base.AsShotNeutral, "2I", 3, rationals(NEUTRAL)),
                *tags,
            ]
            if planes == 1 and cell is not None:
                own += [(Base.CFARepeatPatternDim, "H", 2, cell.shape), (33422, "B", cell.size, cell.ravel().tolist())]
            file.write(
                frame,
                photometric="linear_raw" if planes == 3 else "minisblack" if cell is None else "cfa",
                planarconfig="contig" if planes == 3 else None,
                subfiletype=0,
                extratags=[(int(tag), *rest, False) for tag, *rest in own],
                metadata=None,
                **options,
            )
    if cell is None:  # tifffile writes LinearRaw only with three colours
        with tifffile.TiffFile(path, mode="r+") as file:
            file.pages.first.tags[Base.PhotometricInterpretation].overwrite(tifffile.PHOTOMETRIC.LINEAR_RAW)
    return path


def light_of(frame):
    """A frame's light in Rec.709, shaped (height, width, 3)."""
    return frame.light(frame.pixels).transpose(1, 2, 0) @ frame.primaries.T


def read_light(path):
    return light_of(read_frames([path])[0])

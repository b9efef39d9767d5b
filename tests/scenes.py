"""Small brackets with a known answer."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image
from PIL.ExifTags import IFD, Base

from freemef_core.image import srgb


def landscape(height=192, width=256, seed=0, low=-6.0, high=1.5):
    """Overlapping discs with fine texture, from `low` stops at the left to `high` at the right."""
    rng = np.random.default_rng(seed)
    stops = np.zeros((height, width, 3), np.float32)
    for _ in range(500):
        centre, radius = (
            (rng.random(2) * (width, height)).astype(int),
            int(max(height, width) * rng.uniform(0.008, 0.06)),
        )
        cv2.circle(stops, centre.tolist(), radius, (rng.normal(0, 0.5) + rng.normal(0, 0.15, 3)).tolist(), -1)
    stops += rng.normal(0, 0.25, (height, width, 1)).astype(np.float32)
    ramp = np.linspace(low, high, width, dtype=np.float32)[:, None]
    return np.exp2(cv2.GaussianBlur(stops, (0, 0), 1) + ramp)


def with_box(radiance, left, top=60, size=(70, 30), light=(0.2, 0.04, 0.03)):
    staged = radiance.copy()
    staged[top : top + size[0], left : left + size[1]] = light
    return staged


def moved(radiance, x=0.0, y=0.0, degrees=0.0):
    height, width = radiance.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1) + np.array([[0, 0, x], [0, 0, y]])
    return cv2.warpAffine(radiance, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT).clip(
        0
    )


def s_curve(light):
    value = srgb.encode(light)
    return value + 0.5 * (value * value * (3 - 2 * value) - value)


def expose(radiance, stops, curve=srgb.encode, noise=1e-4, seed=0, dtype=np.uint8):
    light = radiance * 2.0**stops
    rng = np.random.default_rng([seed, round(stops * 10) + 1000])
    light = light + rng.normal(size=light.shape) * np.sqrt(noise * light.clip(0, 2) + (2 * noise) ** 2)
    return (curve(light.clip(0, 1)) * np.iinfo(dtype).max).round().astype(dtype)


def exposure_tags(stops, second=None):
    exif = Image.Exif()
    exif[IFD.Exif] = {Base.ExposureTime: 2.0**stops / 64, Base.FNumber: 8.0, Base.ISOSpeedRatings: 100}
    if second is not None:
        exif[IFD.Exif][Base.DateTimeOriginal] = f"{datetime(2026, 5, 1) + timedelta(seconds=second):%Y:%m:%d %H:%M:%S}"
    return exif


@dataclass
class Studio:
    """Writes brackets into a folder."""

    folder: Path

    def save(self, name, pixels, **options):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path, **options)
        return path

    def shoot(self, views, stops=(-2, 0, 2), tagged=True, prefix="frame", suffix=".png", **camera):
        """`views` is one radiance map or one for each frame. `tagged` may hold other stops for the EXIF to state."""
        views = views if isinstance(views, list) else [views] * len(stops)
        stated = stops if tagged is True else tagged or [None] * len(stops)
        return [
            self.save(
                f"{prefix}{i}{suffix}",
                expose(view, stop, seed=i, **camera),
                **({} if tag is None else {"exif": exposure_tags(tag)}),
            )
            for i, (view, stop, tag) in enumerate(zip(views, stops, stated, strict=True))
        ]


def error_in_stops(linear, radiance):
    return np.abs(np.log2((linear + 0.002) / (radiance + 0.002))).mean(2)


def read(path):
    """RGB at the file's own depth."""
    return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)[..., ::-1]


# A made-up sensor: XYZ to its own colours, and how strongly each of them answers to white.
FROM_XYZ = np.array([[0.68, -0.1, -0.07], [-0.46, 1.23, 0.26], [-0.09, 0.2, 0.62]])
TO_SENSOR = FROM_XYZ @ srgb.TO_XYZ / (FROM_XYZ @ srgb.TO_XYZ).sum(1)[1]
NEUTRAL = TO_SENSOR.sum(1)


def write_raw(path, radiance, stops, saturation=16383, neutral=NEUTRAL, orientation=1):
    """A 14-bit Bayer DNG whose stated white is 16383, wherever it really saturates."""
    sensor = (radiance @ TO_SENSOR.T.astype(np.float32)) * 2.0**stops
    mosaic = sensor[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = sensor[::2, ::2, 0], sensor[1::2, 1::2, 2]
    counts = (512 + mosaic * (16383 - 512)).clip(0, saturation).round().astype(np.uint16)

    def fractions(values):
        return [part for value in np.ravel(values) for part in (round(value * 10000), 10000)]

    tags = [
        (Base.Make, "s", 0, "Made-up"),
        (Base.Model, "s", 0, "Sensor"),
        (Base.Orientation, "H", 1, orientation),
        (Base.CFARepeatPatternDim, "H", 2, (2, 2)),
        (0x828E, "B", 4, (0, 1, 1, 2)),
        (Base.ExposureTime, "2I", 1, fractions(2.0**stops / 16)),
        (Base.DNGVersion, "B", 4, (1, 4, 0, 0)),
        (Base.BlackLevel, "H", 1, 512),
        (Base.WhiteLevel, "H", 1, 16383),
        (Base.ColorMatrix1, "2i", 9, fractions(FROM_XYZ)),
        (Base.AsShotNeutral, "2I", 3, fractions(neutral)),
        (Base.CalibrationIlluminant1, "H", 1, 21),
    ]
    tifffile.imwrite(
        path, counts, photometric="cfa", extratags=[(int(t), *rest, True) for t, *rest in tags], metadata=None
    )
    return path

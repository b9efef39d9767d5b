"""A made-up camera: its shake, its sensor's noise, its tone curve and its JPEG encoder."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from ..alignment.warp import positions
from ..image import srgb
from .scene import smooth_noise

WHITE_BALANCE = np.array([2, 1, 1.6], np.float32)  # a typical sensor's gains in daylight
CURVE_POINTS = 4096  # evenly spaced in the square root of light


@dataclass(frozen=True, eq=False)
class Camera:
    curve: np.ndarray  # values in 0..1 at `CURVE_POINTS` levels of light
    shot_noise: float  # variance at white
    read_noise: float  # standard deviation at black
    grain: float = 0  # noise is blurred by this many pixels, as demosaicing and noise reduction do
    bleed: float = 0  # how much of a clipped channel's excess spills into the others
    quality: int | None = 95  # None for lossless files
    chroma: int = cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422
    bayer: bool = False  # noise is that of a demosaiced sensor, with red and blue amplified by white balance
    sharpening: float = 0  # of the noise, by an unsharp mask
    dtype: type = np.uint8
    is_raw: bool = False  # the curve is known to whoever reads the frames

    def table(self) -> np.ndarray:
        """The true light of each code."""
        values = np.linspace(0, 1, np.iinfo(self.dtype).max + 1)
        return (np.interp(values, self.curve, np.linspace(0, 1, CURVE_POINTS)) ** 2).astype(np.float32)

    def record(self, rng: Generator, light: np.ndarray) -> np.ndarray:
        """Pixels for light that is 1 at the sensor's limit."""
        light = light.clip(0, 4)
        if self.bleed:
            light += self.bleed * cv2.transform((light - 1).clip(0), np.full((3, 3), 1 / 3))
        noise = _demosaiced_noise(rng, light.shape[:2]) if self.bayer else rng.standard_normal(light.shape, np.float32)
        if self.grain:
            noise = cv2.GaussianBlur(noise, (0, 0), self.grain) * (1 + self.grain)
        if self.sharpening:
            noise += self.sharpening * (noise - cv2.GaussianBlur(noise, (0, 0), 1))
        light += noise * np.sqrt(self.shot_noise * light + self.read_noise**2)
        codes = (self.curve * np.iinfo(self.dtype).max).round().astype(self.dtype)
        pixels = codes[(np.sqrt(light.clip(0, 1)) * (CURVE_POINTS - 1) + 0.5).astype(np.int32)]
        if self.quality is None:
            return pixels
        options = cv2.IMWRITE_JPEG_QUALITY, self.quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, self.chroma
        decoded = cv2.imdecode(
            cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)[1], cv2.IMREAD_COLOR
        )
        assert decoded is not None
        return cv2.cvtColor(decoded, cv2.COLOR_BGR2RGB)


def _demosaiced_noise(rng: Generator, size: tuple[int, ...]) -> np.ndarray:
    """One value at each site of a Bayer mosaic. Green is interpolated, and red and blue as differences from it."""
    sites = rng.standard_normal(size, np.float32)
    green_sites = np.indices(size).sum(0) % 2 == 1
    green = cv2.filter2D(sites * green_sites, -1, np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4)
    planes = []
    for offset, gain in enumerate(np.sqrt(WHITE_BALANCE[::2])):
        sparse = np.zeros_like(sites)
        sparse[offset::2, offset::2] = (gain * sites - green)[offset::2, offset::2]
        planes.append(green + cv2.filter2D(sparse, -1, np.outer([1, 2, 1], [1, 2, 1]) / 4))
    return cv2.merge([planes[0], green, planes[1]])


def random_camera(rng: Generator) -> Camera:
    """From base ISO on a large sensor to high ISO on a small one: mostly JPEG, and otherwise 16-bit or RAW."""
    shot_noise = 10 ** rng.uniform(-4.7, -2.4)
    subsampling = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422]
    camera = Camera(
        random_curve(rng),
        shot_noise,
        read_noise=shot_noise * 2 ** rng.uniform(-0.5, 2.3),
        grain=rng.choice([0, 0, 0, rng.uniform(0.4, 1.2)]).item(),
        bleed=rng.choice([0, rng.uniform(0, 0.5)]).item(),
        quality=None if rng.random() < 0.07 else int(98 - min(rng.exponential(6), 28)),
        chroma=int(rng.choice(subsampling)),
        bayer=rng.random() < 0.35,
        sharpening=rng.choice([0, 0, rng.uniform(0, 1.2)]).item(),
    )
    if rng.random() < 0.15:
        return Camera(
            tone_curve(), shot_noise, camera.read_noise, quality=None, bayer=True, dtype=np.uint16, is_raw=True
        )
    return replace(camera, quality=None, dtype=np.uint16) if rng.random() < 0.05 else camera


def tone_curve(shoulder: float = 0, toe: float = 1, gamma: float | None = None, saturating: float = 0) -> np.ndarray:
    """sRGB or a pure power, with contrast `toe` about the middle, after a shoulder that eases into white.

    `shoulder` is hyperbolic and `saturating` exponential, which ends flatter. At 0 each is left out.
    """
    light = np.linspace(0, 1, CURVE_POINTS) ** 2
    light = light * (1 + shoulder) / (1 + shoulder * light)
    if saturating:
        light = np.expm1(-saturating * light) / np.expm1(-saturating)
    value = srgb.encode(light) if gamma is None else light ** (1 / gamma)
    rising, falling = (value + 0.05) ** toe - 0.05**toe, (1.05 - value) ** toe - 0.05**toe
    return rising / (rising + falling.clip(0))


def random_curve(rng: Generator) -> np.ndarray:
    gamma = rng.uniform(1.8, 2.5) if rng.random() < 0.2 else None
    shoulder, saturating = [(0, 0), (rng.uniform(0, 4), 0), (0, rng.uniform(0.5, 3.5))][rng.integers(3)]
    return tone_curve(shoulder, rng.uniform(0.95, 1.45 if saturating else 1.8), gamma, saturating)


def shaken_view(rng: Generator, size: tuple[int, int], margin: int, shake: float) -> np.ndarray:
    """Where each pixel of a frame looks, in a scene that is `margin` wider all round. `shake` runs from 0 to 1."""
    height, width = size
    if not shake:
        return positions(np.full((height, width, 2), margin, np.float32))
    homography = np.vstack([cv2.getRotationMatrix2D((0, 0), shake * rng.normal(0, 0.9), 1), [0, 0, 1]])
    homography += shake * rng.normal(0, [[0.003, 0.003, margin / 3]] * 2 + [[0.006 / width, 0.006 / width, 0]])
    centre = np.array([width / 2, height / 2], np.float32)
    view = cv2.perspectiveTransform(positions(np.zeros((height, width, 2), np.float32)) - centre, homography)
    parallax = smooth_noise(rng, size, height * rng.uniform(0.6, 2), 2) * np.float32(
        shake * margin * rng.uniform(0, 0.05)
    )
    return view + centre + parallax + margin

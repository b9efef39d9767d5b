"""A made-up camera: its shake, its sensor's noise, its tone curve and its JPEG encoder."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from ..alignment.warp import positions
from ..image import srgb
from .scene import smooth_noise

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

    def table(self) -> np.ndarray:
        """The true light of each 8-bit code."""
        return (np.interp(np.linspace(0, 1, 256), self.curve, np.linspace(0, 1, CURVE_POINTS)) ** 2).astype(np.float32)

    def record(self, rng: Generator, light: np.ndarray) -> np.ndarray:
        """8-bit pixels for light that is 1 at the sensor's limit."""
        light = light.clip(0, 4)
        if self.bleed:
            light += self.bleed * cv2.transform((light - 1).clip(0), np.full((3, 3), 1 / 3))
        noise = rng.standard_normal(light.shape, np.float32)
        if self.grain:
            noise = cv2.GaussianBlur(noise, (0, 0), self.grain) * (1 + self.grain)
        light += noise * np.sqrt(self.shot_noise * light + self.read_noise**2)
        codes = (self.curve * 255).round().astype(np.uint8)
        pixels = codes[(np.sqrt(light.clip(0, 1)) * (CURVE_POINTS - 1) + 0.5).astype(np.int32)]
        if self.quality is None:
            return pixels
        options = cv2.IMWRITE_JPEG_QUALITY, self.quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, self.chroma
        decoded = cv2.imdecode(
            cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)[1], cv2.IMREAD_COLOR
        )
        assert decoded is not None
        return cv2.cvtColor(decoded, cv2.COLOR_BGR2RGB)


def random_camera(rng: Generator) -> Camera:
    shot_noise = 10 ** rng.uniform(-4.6, -2.7)
    subsampling = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422]
    return Camera(
        random_curve(rng),
        shot_noise,
        read_noise=shot_noise * 2 ** rng.uniform(-0.5, 2),
        grain=rng.choice([0, 0, rng.uniform(0.4, 1)]).item(),
        bleed=rng.choice([0, rng.uniform(0, 0.5)]).item(),
        quality=None if rng.random() < 0.15 else int(98 - min(rng.exponential(7), 28)),
        chroma=int(rng.choice(subsampling)),
    )


def tone_curve(shoulder: float = 0, toe: float = 1, gamma: float | None = None) -> np.ndarray:
    """sRGB or a pure power, after a shoulder that eases into white, with contrast `toe` about the middle."""
    light = np.linspace(0, 1, CURVE_POINTS) ** 2
    light = light * (1 + shoulder) / (1 + shoulder * light)
    value = srgb.encode(light) if gamma is None else light ** (1 / gamma)
    rising, falling = (value + 0.05) ** toe - 0.05**toe, (1.05 - value) ** toe - 0.05**toe
    return rising / (rising + falling.clip(0))


def random_curve(rng: Generator) -> np.ndarray:
    gamma = rng.uniform(1.8, 2.5) if rng.random() < 0.2 else None
    return tone_curve(rng.choice([0, rng.uniform(0, 3)]).item(), rng.uniform(0.95, 1.8), gamma)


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

"""Stage a scene from HDR maps: a backdrop, bright windows, and things that move between frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from ..alignment.warp import positions, sample
from .figures import Figure, random_figure, thicket


@dataclass(frozen=True, eq=False)
class Scene:
    """Radiance shaped (height, width, 3), 1 at the reference's white. Time is in frames, 0 at the reference."""

    backdrop: np.ndarray
    figures: Sequence[Figure]
    ripple: np.ndarray | None = None  # two fields that leaves and water swing between
    flicker: np.ndarray | None = None  # the radiance of lamps that are off in some frames

    def at(self, time: float, shutter: float) -> tuple[np.ndarray, np.ndarray]:
        """The radiance, and how much of each pixel is moving. `shutter` is the exposure's length in frames."""
        moving = np.zeros(self.backdrop.shape[:2], np.float32)
        if self.ripple is None:
            radiance = self.backdrop.copy()
        else:
            field = self.ripple[0] * np.float32(np.sin(2.1 * time)) + self.ripple[1] * np.float32(np.sin(0.9 * time))
            radiance = sample(self.backdrop, positions(field), cv2.INTER_LINEAR)
        if self.flicker is not None:
            radiance += self.flicker * np.float32(np.clip(1 + 1.5 * np.sin(2.4 * time), 0, 1.3))
        for figure in self.figures:
            figure.draw(radiance, moving, time, shutter)
        return radiance, moving


def random_scene(rng: Generator, maps: Sequence[np.ndarray], size: tuple[int, int]) -> Scene:
    backdrop = random_view(rng, maps, size)
    backdrop *= np.float32(
        2 ** rng.uniform(-0.5, 0.5) / np.percentile(backdrop[::4, ::4].max(2), rng.uniform(66, 99.5))
    )
    if rng.random() < 0.3:
        backdrop *= np.float32(2 ** rng.uniform(-2, 0))
        for _ in range(rng.integers(1, 4)):
            _add_window(rng, backdrop, random_view(rng, maps, size))
    if rng.random() < 0.4:
        region = (1 + 2 * smooth_noise(rng, size, size[0] / 2, 1)).clip(0, 1)
        backdrop *= np.exp2(region * dead_leaves(rng, size) * np.float32(2 ** rng.uniform(-3.5, -0.3)))
    if rng.random() < 0.25:
        backdrop += random_lamps(rng, size)
    if rng.random() < 0.25:  # as cameras sharpen
        logarithm = np.log(backdrop + 1e-3)
        detail = (logarithm - cv2.GaussianBlur(logarithm, (0, 0), 1.0)).clip(-0.3, 0.3)
        backdrop *= np.exp(detail * rng.uniform(0.3, 1.2))
    still = rng.random() < 0.17
    figures = [
        random_figure(rng, backdrop, random_view(rng, maps, (192, 192)))
        for _ in range(0 if still else rng.integers(1, 6))
    ]
    figures = [replace(figure, strokes=thicket(rng)) if rng.random() < 0.2 else figure for figure in figures]
    ripple = _random_ripple(rng, size) if not still and rng.random() < 0.25 else None
    return Scene(backdrop, figures, ripple, random_lamps(rng, size) if rng.random() < 0.08 else None)


def random_view(rng: Generator, maps: Sequence[np.ndarray], size: tuple[int, int]) -> np.ndarray:
    """A turned, zoomed and tinted piece of one of the maps, with a median near 1."""
    source = maps[int(rng.integers(len(maps)))]
    height, width = size
    turn = rng.normal(0, 6) + (90 if rng.random() < 0.15 else 0)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), turn, 2 ** rng.uniform(-0.5, 0.6))
    shift = rng.uniform([0.2, 0.35], [0.8, 0.65]) * source.shape[1::-1] - [width / 2, height / 2]
    matrix = matrix + np.outer(shift, [0, 0, 1])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    view = cv2.warpAffine(source, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REFLECT)
    light = (view / max(float(np.median(view[::8, ::8])), 1e-5) + 1e-4) ** np.float32(rng.uniform(0.85, 1.3))
    tint = 2 ** rng.normal(0, rng.choice([0.1, 0.5]), 3)
    mixing = np.full((3, 3), 1 / 3) if rng.random() < 0.03 else np.diag(tint)
    return cv2.transform(light.clip(0, 1e4), mixing)


def dead_leaves(rng: Generator, size: tuple[int, int]) -> np.ndarray:
    """Texture down to single pixels, in stops: overlapping discs with radii by a power law (Lee et al. 2001)."""
    side, count = 192, 2500
    radii = np.sort(rng.random(count) ** -0.5 * rng.uniform(0.6, 2)).clip(max=side / 4)[::-1]
    colours = rng.normal(0, 1, (count, 1)) + rng.normal(0, rng.uniform(0.05, 0.4), (count, 3))
    tile = np.zeros((side, side, 3), np.float32)
    for centre, radius, colour in zip(
        rng.integers(side, size=(count, 2)).tolist(), radii, colours.tolist(), strict=True
    ):
        cv2.circle(tile, centre, int(radius), colour, -1)
    return np.pad(tile, [(0, max(0, length - side)) for length in size] + [(0, 0)], "reflect")[: size[0], : size[1]]


def random_lamps(rng: Generator, size: tuple[int, int]) -> np.ndarray:
    """The radiance of small lights with a glow around them, from faint stars to street lamps."""
    lamps = np.zeros((*size, 3), np.float32)
    for _ in range(rng.integers(10, 120)):
        colour = 2 ** (rng.uniform(-6, 6) + rng.normal(0, 0.5, 3))
        cv2.circle(lamps, rng.integers(size[::-1]).tolist(), int(rng.exponential(1.2)), colour.tolist(), -1)
    return lamps + 0.1 * cv2.GaussianBlur(lamps, (0, 0), 3)


def smooth_noise(rng: Generator, size: tuple[int, int], cell: float, channels: int) -> np.ndarray:
    """Noise of unit strength that changes over about `cell` pixels."""
    nodes = rng.standard_normal((int(size[0] / cell) + 2, int(size[1] / cell) + 2, channels), np.float32)
    return cv2.resize(nodes, size[::-1], interpolation=cv2.INTER_CUBIC).reshape(*size, channels)


def _add_window(rng: Generator, backdrop: np.ndarray, outside: np.ndarray) -> None:
    height, width = backdrop.shape[:2]
    panes = rng.integers(1, 5, 2)
    pane, corner = rng.uniform(0.2, 0.55, 2) * height / panes, rng.uniform(-0.1, 0.8, 2) * (width, height)
    shear = np.eye(2) + rng.normal(0, 0.08, (2, 2))
    glass = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (pane - rng.uniform(0.005, 0.03) * height)
    mask = np.zeros((height, width), np.uint8)
    for place in np.ndindex(*panes):
        cv2.fillConvexPoly(mask, (corner + (glass + pane * place) @ shear).astype(np.int32), 255, cv2.LINE_AA)
    alpha = mask[..., None] / np.float32(255)
    backdrop += alpha * (outside ** np.float32(rng.uniform(0.4, 1)) * np.float32(2 ** rng.uniform(-0.5, 3)) - backdrop)


def _random_ripple(rng: Generator, size: tuple[int, int]) -> np.ndarray:
    unit = size[0] / 300
    region = (2 * smooth_noise(rng, size, 120 * unit, 1)).clip(0, 1) * np.float32(unit * 2 ** rng.uniform(-1, 2))
    cell = unit * 2 ** rng.uniform(2, 5)
    return np.stack([region * smooth_noise(rng, size, cell, 2) for _ in range(2)])

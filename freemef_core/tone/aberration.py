"""Lateral chromatic aberration: a lens draws red and blue at slightly other sizes than green.

The shift is radial, a r + b r^3 about the picture's centre. It is measured on the picture's own edges.
"""

import math
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from ..base.errors import FreeMEFError
from ..image.result import Result

TILE, BORDER = 24, 4  # pixels; a tile is small enough to hold one edge, and its border is lost to the blur
BLUR = 1.2  # pixels
LATTICE = 27  # candidate tiles along each side
TILES = 240  # of those, the ones with the strongest edges are used
ROUNDS = 5
MAX_SHIFT = 0.003  # of the radius; no usable lens has more
MIN_FIT = 0.9  # the share of a tile's variance in red or blue that green must explain
MIN_TILES = 12
OUTLIER = 0.3  # pixels by which a tile may disagree with the rest before it loses its say
CUBIC_DAMPING = 0.002  # holds b at 0 where the edges lie at too few radii to tell it from a
MAX_SIDE = 32_766  # OpenCV's limit for `remap`

_measured: WeakKeyDictionary[Result, np.ndarray] = WeakKeyDictionary()


def measure_aberration(result: Result) -> np.ndarray:
    """(a, b) for red and for blue, shaped (2, 2). Shift and radius are in half-diagonals. Zero where too few edges."""
    if max(result.size) > MAX_SIDE:
        raise FreeMEFError("The picture is too large to remove its chromatic aberration. Turn that option off.")
    if result not in _measured:
        red, green, blue = (np.ascontiguousarray(result.linear[..., channel]) for channel in range(3))
        x, y = _strongest_tiles(green)
        _measured[result] = np.stack([_fit(plane, green, x, y) for plane in (red, blue)])
    return _measured[result]


def without_aberration(linear: np.ndarray, rows: slice, shifts: np.ndarray) -> np.ndarray:
    """Some rows of (height, width, 3) light, with red and blue resampled to lie on green."""
    height, width = size = linear.shape[0], linear.shape[1]
    x, y = np.arange(width, dtype=np.float32), np.arange(rows.start, rows.stop, dtype=np.float32)[:, None]
    planes = []
    for channel, shift in zip((0, 2), shifts, strict=True):
        across, down = _displaced(x, y, shift, size)
        top, bottom = np.clip([math.floor(down.min()), math.ceil(down.max())], 0, height - 1).tolist()
        planes.append(_sample(linear[top : bottom + 1, :, channel], across, down - top))
    return np.stack([planes[0], linear[rows, :, 1], planes[1]]).transpose(1, 2, 0)


def _from_centre(x: np.ndarray, y: np.ndarray, size: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, float]:
    """Offsets from the picture's centre, and the half-diagonal, all in pixels."""
    return x - (size[1] - 1) / 2, y - (size[0] - 1) / 2, math.hypot(*size) / 2


def _displaced(x: np.ndarray, y: np.ndarray, shift: np.ndarray, size: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Where a channel with this (a, b) shows what green shows at x, y."""
    (across, down, radius), (a, b) = _from_centre(x, y, size), shift.tolist()
    stretch = (a + b * np.square(across / radius)) + b * np.square(down / radius)
    return x + across * stretch, y + down * stretch


def _sample(plane: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Bilinear, since a cubic would ring around lamps that are thousands of times brighter than their surroundings."""
    return cv2.remap(plane, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _tiles(plane: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Blurred samples at (tiles, side, side) places."""
    column = _sample(plane, x.reshape(-1, x.shape[2]), y.reshape(-1, x.shape[2]))
    return cv2.GaussianBlur(column, (0, 0), BLUR).reshape(x.shape)


def _inner(tiles: np.ndarray) -> np.ndarray:
    """Each tile without its border and its mean, shaped (tiles, pixels)."""
    pixels = tiles[:, BORDER:-BORDER, BORDER:-BORDER].reshape(len(tiles), -1)
    return pixels - pixels.mean(1, keepdims=True)


def _outward_slope(tiles: np.ndarray, x: np.ndarray, y: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    across, down, _ = _from_centre(x, y, size)
    return (np.gradient(tiles, axis=2) * across + np.gradient(tiles, axis=1) * down) / (np.hypot(across, down) + 1)


def _strongest_tiles(green: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels' x and y, each shaped (tiles, side, side), where an edge crosses the radius far from the centre."""
    side = TILE + 2 * BORDER
    tops, lefts = (np.unique(np.linspace(0, max(length - side, 0), LATTICE).round()) for length in green.shape)
    corners = np.stack(np.meshgrid(lefts, tops)).reshape(2, -1, 1, 1)
    x, y = (corners + np.stack(np.meshgrid(np.arange(side), np.arange(side)))[:, None]).astype(np.float32)
    tiles = _tiles(green, x, y)
    contrast = _inner(_outward_slope(tiles, x, y, green.shape)).std(1) / (np.abs(tiles).mean((1, 2)) + 1e-6)
    best = np.argsort(contrast * np.hypot(*_from_centre(x[:, 0, 0], y[:, 0, 0], green.shape)[:2]))[-TILES:]
    return x[best], y[best]


def _fit(plane: np.ndarray, green: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Lucas and Kanade's iteration along the radius, with a gain for each tile, as its edge may have any colours."""
    tiles = _tiles(green, x, y)
    basis = np.stack([_inner(tiles), _inner(_outward_slope(tiles, x, y, green.shape))], 1).astype(float)
    solver = np.linalg.pinv(basis @ basis.swapaxes(1, 2)) @ basis
    across, down, radius = _from_centre(x.mean((1, 2)), y.mean((1, 2)), green.shape)
    powers = (np.hypot(across, down)[:, None] / radius) ** np.array([1, 3])
    sharpness = basis[:, 1].std(1) / (basis[:, 0].std(1) + 1e-12)

    shift = np.zeros(2)
    for _ in range(ROUNDS):
        seen = _inner(_tiles(plane, *_displaced(x, y, shift, green.shape)))
        gain, slope = factors = (solver @ seen[..., None])[..., 0].T
        unexplained = (seen - np.einsum("kt,tkp->tp", factors, basis)).var(1) / (seen.var(1) + 1e-24)
        usable = (gain > 0) & (unexplained < 1 - MIN_FIT) & (sharpness > 0)
        if usable.sum() < MIN_TILES:
            return np.zeros(2)
        terms = powers[usable]
        wanted = terms @ shift - slope[usable] / gain[usable] / radius
        trust = weights = np.square(sharpness[usable]) / (unexplained[usable] + (1 - MIN_FIT) ** 3)
        for _ in range(ROUNDS):
            normal = terms.T * weights @ terms + np.diag([1e-9, CUBIC_DAMPING]) * weights.sum()
            shift = np.linalg.solve(normal, terms.T * weights @ wanted).clip(-MAX_SHIFT, MAX_SHIFT)
            weights = trust / (1 + np.square((wanted - terms @ shift) * radius / OUTLIER))
    return shift

"""Measure a bracket's noise from its own pixels.

The model is the sensor's shot and read noise (Foi et al. 2008), followed by an error of constant size in the file's
values, from rounding and compression. Through the slope of the camera's curve, that last part makes a value on the
shoulder worth far less than a midtone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from PIL.ExifTags import Base

from ..base.threads import in_threads
from ..device.matrices import product
from ..image.frame import Frame, unit_values

BLOCK = 8  # pixels along the side of a sampled block
BLOCKS = 1500
BINS = 12  # of value, each as wide as its square root
MIN_BLOCKS = 12  # in a bin
QUANTILE = 0.25  # of a bin's blocks; the rest may hold texture or motion
QUANTILE_BIAS = 0.85  # that quantile over the mean, for a block of pure noise
NEAR_BLACK, NEAR_CLIPPING = 0.01, 0.85  # a value, and a share of the clipping level; beyond them noise is cut off
# The cost of explaining too little of a bin's variance, over that of too much: if a brighter frame checked it, and
# if none could.
EXCESS_COSTS = 0.5, 0.05
# The candidates: shot noise's variance at white, read noise's deviation over that, and the error in 8-bit codes.
_SHOT, _READ, _CODING = (
    axis.ravel() for axis in np.meshgrid(np.geomspace(1e-6, 3e-2, 32), [1, 3, 10], np.geomspace(0.1, 4, 14) / 255)
)
_PLANE = np.linalg.qr(np.stack([np.ones(BLOCK**2), *np.indices((BLOCK, BLOCK)).reshape(2, -1)], 1))[0]


@dataclass(frozen=True)
class Noise:
    """One frame's noise. Light is the frame's own, 1 at its white."""

    shot: float  # variance at white
    read: float  # standard deviation at black
    coding: float  # standard deviation in values, which run from 0 to 1

    def variance(self, frame: Frame, light: np.ndarray) -> np.ndarray:
        """The variance of the frame's light, at each of these amounts of it."""
        values = np.interp(light, frame.table[1], np.linspace(0, 1, frame.table.shape[1]))
        return self.shot * light + self.read**2 + np.square(self.coding * _slope(frame, values))


def measure_noise(frames: Sequence[Frame], fields: Sequence[np.ndarray], scale: int) -> list[Noise]:
    """Each frame's noise. `fields` align the frames, and are `scale` times smaller than they.

    A block's noise is what is left of it after a plane and the same block of a neighbouring frame are fitted to it,
    so texture that both frames show is not taken for noise. The frames share one sensor, whose noise follows the ISO.
    """
    gains, rows = _iso_gains(frames), []
    if min(frames[0].size) >= BLOCK:
        corners = np.random.default_rng(0).random((BLOCKS, 2)) * (np.array(frames[0].size[::-1]) - BLOCK)
        nodes = np.minimum(corners // scale, np.array(fields[0].shape[1::-1]) - 1).astype(int)
        places = [corners + scale * field[nodes[:, 1], nodes[:, 0]] for field in fields]
        blocks = in_threads(partial(_flat_blocks, frames, places), range(len(frames)))
        for frame, iso_gain, (values, *measured) in zip(frames, gains, blocks, strict=True):
            light = np.interp(values, np.linspace(0, 1, frame.table.shape[1]), frame.table[1])
            rows.append([light, _slope(frame, values), np.full(len(light), iso_gain), *measured])
    light, slope, gain, variances, counts, checked = np.hstack([np.empty((6, 0)), *rows])[..., None]
    expected = (gain * _SHOT * light + np.square(gain * _SHOT * _READ)) / slope**2 + _CODING**2
    excess = np.log(variances / expected)
    # Texture only ever adds to a block, so the fit is a lower envelope. With nothing measured, the least noise wins.
    cost = np.maximum(excess * np.where(checked > 0.5, *EXCESS_COSTS), -excess)
    best = np.argmin((np.sqrt(counts) * cost).sum(0))
    return [Noise(gain * _SHOT[best], gain * _SHOT[best] * _READ[best], _CODING[best]) for gain in gains]


def _iso_gains(frames: Sequence[Frame]) -> np.ndarray:
    speeds = [frame.metadata.get(Base.ISOSpeedRatings) for frame in frames]
    if not all(isinstance(speed, int) and speed > 0 for speed in speeds):
        return np.ones(len(frames))
    return np.array(speeds) / np.median(speeds)


def _slope(frame: Frame, values: np.ndarray) -> np.ndarray:
    """Light per unit of value."""
    grid = np.linspace(0, 1, 256)
    light = np.interp(grid, np.linspace(0, 1, frame.table.shape[1]), frame.table[1])
    return np.interp(values, grid, np.gradient(light, grid)).clip(1e-3)


def _flat_blocks(frames: Sequence[Frame], places: Sequence[np.ndarray], i: int) -> np.ndarray:
    """Four rows, with a column for each range of frame `i`'s values: the value, the variance of the noise, how many
    blocks lie there, and the share of them that the next brighter frame could be compared with."""
    # This frame is read at whole pixels, since interpolation would smooth its noise.
    rounding = places[i].round() - places[i]
    values, own = _detail(frames[i], places[i] + rounding)
    top = np.searchsorted(frames[i].table[1], NEAR_CLIPPING * frames[i].clip.min()) / frames[i].table.shape[1]
    energy, checked = np.square(own).sum(1), np.zeros(len(own))
    left = energy
    for j in {max(i - 1, 0), min(i + 1, len(frames) - 1)} - {i}:
        other_values, other = _detail(frames[j], places[j] + rounding)
        left = np.minimum(left, energy - np.square((own * other).sum(1)) / (np.square(other).sum(1) + 1e-12))
        checked += (j > i) & (other_values.max(1) < top)
    variances, bins = left / (own.shape[1] * QUANTILE_BIAS) + 1e-9, (np.sqrt(values[:, 1]) * BINS).astype(int)
    usable = (values.max(1) < top) & (values[:, 1] > NEAR_BLACK)
    rows = [
        (np.median(values[at, 1]), np.quantile(variances[at], QUANTILE), at.sum(), checked[at].mean())
        for k in range(BINS)
        if (at := usable & (bins == k)).sum() >= MIN_BLOCKS
    ]
    return np.reshape(rows, (-1, 4)).T


def _detail(frame: Frame, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Blocks' mean values, (blocks, 3), and what a plane leaves of them, (blocks, samples)."""
    offsets = np.indices((BLOCK, BLOCK)).reshape(2, -1).T[:, ::-1]
    where = (corners[:, None] + offsets).astype(np.float32)
    pixels = cv2.remap(frame.pixels, where, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)  # type: ignore[call-overload]
    blocks = unit_values(pixels).swapaxes(1, 2).reshape(-1, BLOCK**2)
    detail = blocks - product(product(blocks, _PLANE), _PLANE.T)
    return blocks.mean(1).reshape(-1, 3), detail.reshape(len(corners), -1)

"""A bilateral grid: values over coarse cells of the picture and fine steps of level, which is log luminance in stops.

Each full-size pixel reads the grid at its own level, so however coarse the cells, no edge gets a halo.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

STEP = 0.25  # stops between the grid's levels
RANGE = 3.8  # levels further apart than this never mix
CELLS = 32  # along the longer side
REACH = 2  # in cells


@dataclass(frozen=True, eq=False)
class Grid:
    values: np.ndarray  # (cells down, levels, cells across), float32
    levels: np.ndarray  # (levels, 1)
    population: np.ndarray  # like the values: the share of nearby pixels at each level

    def holding(self, values: np.ndarray) -> "Grid":
        return replace(self, values=np.ascontiguousarray(values, np.float32))

    def read(self, level: Tensor, rows: slice, height: int) -> Tensor:
        """The values for an (h, w) band of levels, from a picture that is `height` rows high."""
        cells, width = len(self.values), level.shape[1]
        values = torch.from_numpy(self.values).to(level.device)
        y = ((torch.arange(rows.start, rows.stop, device=level.device) + 0.5) * (cells / height) - 0.5).clamp_(
            0, cells - 1
        )
        sheets = torch.lerp(values[y.long()], values[y.ceil().long()], y.frac()[:, None, None])
        # Clamped here, since Apple's `grid_sample` has no border mode.
        edge, lowest, span = 1 - 1 / self.values.shape[2], self.levels[0, 0], float(np.ptp(self.levels))
        across = ((torch.arange(width, device=level.device) + 0.5) * (2 / width) - 1).clamp_(-edge, edge)
        upward = level.sub(lowest + span / 2).clamp_(-span / 2, span / 2).mul_(2 / (span + STEP))
        where = torch.stack([across.expand_as(upward), upward]).permute(1, 2, 0)
        return functional.grid_sample(sheets[:, None], where[:, None], align_corners=False)[:, 0, 0]

    def at(self, level: np.ndarray) -> np.ndarray:
        """The values for a whole small picture."""
        return self.read(torch.from_numpy(level), slice(0, len(level)), len(level)).numpy()


def base_layer(level: np.ndarray) -> Grid:
    """For each place and level, the mean of the similar levels nearby."""
    height, width = level.shape
    down, across = (max(1, round(CELLS * side / max(height, width))) for side in level.shape)
    levels = np.arange(np.floor(level.min()) - 3, level.max() + 4, STEP, dtype=np.float32)
    cell = (np.arange(height) * down // height)[:, None] * across + np.arange(width) * across // width
    share, step = np.modf((level - levels[0]) / STEP)
    bins, total = (cell * len(levels) + step.astype(np.intp)).ravel(), down * across * len(levels)
    counts = np.bincount(bins, 1 - share.ravel(), total) + np.bincount(bins + 1, share.ravel(), total)
    counts = counts.reshape(down, across, -1) * (down * across / level.size)
    nearby = np.stack([cv2.GaussianBlur(counts[..., i], (0, 0), REACH) for i in range(len(levels))], 1)

    distance = levels - levels[:, None]
    weight = np.square((1 - np.square(distance / RANGE)).clip(0))
    shift = (weight * distance) @ nearby / (weight @ nearby + 0.01)
    return Grid((levels[:, None] + shift).astype(np.float32), levels[:, None], nearby)


def never_reversing(gain: Grid) -> Grid:
    """A gain in stops, adjusted so that of two pixels in one place the brighter stays the brighter.

    This is isotonic regression by its min-max formula. Levels that few pixels have give way, as those along an edge.
    """
    slack, size = 0.97 * gain.levels[:, 0], len(gain.levels)
    wanted, weight = (x.swapaxes(1, 2).reshape(-1, size) for x in (gain.values, gain.population + 1e-6))
    sums, weights = (np.pad(x.cumsum(1), [(0, 0), (1, 0)]).T.copy() for x in (weight * (wanted + slack), weight))
    fitted = np.full(wanted.shape[::-1], -np.inf)
    for start in range(size):
        means = (sums[start + 1 :] - sums[start]) / (weights[start + 1 :] - weights[start])
        np.maximum(fitted[start:], np.minimum.accumulate(means[::-1])[::-1], out=fitted[start:])
    return gain.holding((fitted.T - slack).reshape(len(gain.values), -1, size).swapaxes(1, 2))

"""Edge-aware filters, chiefly the bilateral grid (Chen et al. 2007): values over cells of the picture and over levels.

Each full-size pixel reads the grid at its own level, so however coarse the cells, an edge stays sharp.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..device.matrices import product

STEP = 0.5  # stops between the grid's levels
CELL = 5  # pixels of the small picture along a cell's side
MARGIN = 2.5  # stops that the grid reaches beyond the small picture, whose extremes were averaged away
PRIOR_WEIGHT = 1e-3  # the share of a cell's pixels under which a level counts as absent
MIN_SLOPE = 0.03  # stops of output for each stop of input

FLAT = 0.06  # neighbours that differ by less than this many stops belong to one flat area
FLAT_WEIGHT = 30
FLAT_REACH = 200  # pixels over which a perfectly flat area is evened out


@dataclass(frozen=True, eq=False)
class Grid:
    levels: np.ndarray  # (levels, 1)
    values: np.ndarray  # (cells down, levels, cells across), float32
    bins: np.ndarray  # for each pixel of the small picture, the flat index of the value just under its level
    shares: np.ndarray  # and how far it lies towards the next level
    wraps: bool  # whether the left and right edges meet, as in a full panorama
    weights: np.ndarray | float = 1  # how much each pixel of the small picture counts

    @classmethod
    def of(cls, levels: np.ndarray, wraps: bool = False) -> "Grid":
        """A grid of zeros that spans an (h, w) picture of levels."""
        height, width = levels.shape
        down, across = (max(1, round(side / CELL)) for side in levels.shape)
        axis = np.arange(np.floor(levels.min()) - MARGIN, levels.max() + MARGIN, STEP, dtype=np.float32)
        shares, steps = np.modf((levels - axis[0]) / STEP)
        rows, columns = np.arange(height)[:, None] * down // height, np.arange(width) * across // width
        bins = (rows * len(axis) + steps.astype(np.intp)) * across + columns
        values = np.zeros((down, len(axis), across), np.float32)
        return cls(axis[:, None], values, bins.ravel(), shares.ravel(), wraps)

    def favouring_flat(self, levels: np.ndarray) -> "Grid":
        """With a flat area's pixels outvoting the mixed ones along its edge, which would give it a rim."""
        spread = cv2.morphologyEx(levels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).ravel()
        return replace(self, weights=1 + FLAT_WEIGHT / (1 + np.square(np.square(spread / FLAT))))

    def holding(self, values: np.ndarray) -> "Grid":
        return replace(self, values=np.ascontiguousarray(np.broadcast_to(values, self.values.shape), np.float32))

    def averaging(self, picture: np.ndarray, cells: float, stops: float, prior: np.ndarray | float = 0) -> "Grid":
        """Weighted means of an (h, w) picture, with these standard deviations. Absent levels get `prior`."""
        mixing = np.exp(-0.5 * np.square((self.levels - self.levels.T) / stops))
        mixing[mixing < PRIOR_WEIGHT**3] = 0  # denormal numbers are slow
        sums, counts = (mixing @ self._gathered(x, cells) for x in (picture.ravel(), 1))
        return self.holding((sums + PRIOR_WEIGHT * prior) / (counts + PRIOR_WEIGHT))

    def never_reversing(self) -> "Grid":
        """A gain in stops, adjusted so that of two pixels in one place the brighter stays the brighter.

        This is isotonic regression by its min-max formula. Levels that few pixels have, as along an edge, give way.
        """
        slack, size = (1 - MIN_SLOPE) * self.levels, len(self.levels)
        wanted, weight = (x.swapaxes(0, 1).reshape(size, -1) for x in (self.values + slack, self._gathered(1, 1)))
        reversing = np.flatnonzero((np.diff(wanted, axis=0) < 0).any(0))
        weight = weight[:, reversing].astype(float) + PRIOR_WEIGHT**2
        sums, weights = (np.pad(x.cumsum(0), [(1, 0), (0, 0)]) for x in (weight * wanted[:, reversing], weight))
        fitted, lowest = np.empty(weight.shape), np.full(weight.shape, np.inf)
        for end in range(size, 0, -1):
            means = (sums[end] - sums[:end]) / (weights[end] - weights[:end])
            lowest = np.minimum(lowest[:end], means)  # for each start, of the runs that reach `end` or further
            fitted[end - 1] = lowest.max(0)
        wanted[:, reversing] = fitted
        return self.holding(wanted.reshape(size, len(self.values), -1).swapaxes(0, 1) - slack)

    def read(self, levels: Tensor, rows: slice, height: int) -> Tensor:
        """The values for an (h, w) band of levels, from a picture that is `height` rows high."""
        (down, count, across), width, device = self.values.shape, levels.shape[1], levels.device
        values = self._padded.to(device)
        y = ((torch.arange(rows.start, rows.stop, device=device) + 0.5) * (down / height) - 0.5).clamp_(0, down - 1)
        sheets = torch.lerp(values[y.long()], values[y.ceil().long()], y.frac()[:, None, None])
        # Padded and clamped here, since Apple's `grid_sample` has no border mode.
        x = ((torch.arange(width, device=device) + 0.5) * (2 / width) - 1) * (across / (across + 2))
        half = (count - 1) * STEP / 2
        z = levels.sub(float(self.levels[0, 0]) + half).clamp_(-half, half).mul_(2 / (count * STEP))
        where = torch.stack([x.expand_as(z), z]).permute(1, 2, 0)
        return functional.grid_sample(sheets[:, None], where[:, None], align_corners=False)[:, 0, 0]

    def at(self, levels: np.ndarray) -> np.ndarray:
        """The values for a whole small picture."""
        return self.read(torch.from_numpy(levels), slice(0, len(levels)), len(levels)).numpy()

    @cached_property
    def _padded(self) -> Tensor:
        return torch.from_numpy(np.pad(self.values, [(0, 0), (0, 0), (1, 1)], "wrap" if self.wraps else "edge"))

    def _gathered(self, pixels: np.ndarray | float, cells: float) -> np.ndarray:
        """Weighted sums of flattened pixels over a cell's area, shaped like the values and blurred over `cells`."""
        (down, _, across), size = self.values.shape, self.values.size
        weights = pixels * self.weights
        upper = weights * self.shares
        sums = np.bincount(self.bins, weights - upper, size) + np.bincount(self.bins + across, upper, size)
        sums = sums.astype(np.float32) * (down * across / len(self.bins))
        blurred = product(_blur_matrix(down, cells, False), sums.reshape(down, -1))
        blurred = product(blurred.reshape(-1, across), _blur_matrix(across, cells, self.wraps).T)
        return blurred.reshape(self.values.shape)


def _blur_matrix(size: int, deviation: float, wraps: bool) -> np.ndarray:
    distance = np.abs(np.arange(size) - np.arange(size)[:, None])
    distance = (np.minimum(distance, size - distance) if wraps else distance) / deviation
    weights = np.exp(-0.5 * np.square(distance)) * (distance < 4)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def without_halos(change: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Even out an (h, w) change over each flat area of the levels, such as a wall or a clear sky.

    A halo shows only there. This is a recursive filter in the manner of Gastal and Oliveira 2011, run along the
    columns and the rows in turn.
    """
    for _ in range(4):
        passing = np.exp(-np.square(np.diff(levels, axis=0) / FLAT).clip(max=10) - 1 / FLAT_REACH)
        # Both directions run at once, each with the change and a weight of 1 that normalises it.
        passing = np.stack([passing, passing[::-1]], 1)[:, :, None]
        own = np.stack([change, np.ones_like(change)], 1)
        sums = np.stack([own, own[::-1]], 1)
        for share, before, row in zip(passing, sums, sums[1:], strict=False):
            row += share * before
        both = sums[:, 0] + sums[::-1, 1] - own
        change, levels = cv2.transpose(both[:, 0] / both[:, 1]), cv2.transpose(levels)
    return change

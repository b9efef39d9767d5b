"""Raise small maps to full size, one band of rows at a time."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor


def enlarge(maps: Tensor, factor: int, rows: slice, width: int) -> Tensor:
    """Some rows of (b, c, h, w) maps after bilinear enlargement by `factor`, with the edges repeated.

    Both directions are matrix products, which on a CPU is twice as fast as `interpolate`.
    """
    if rows.start == rows.stop:
        return maps.new_zeros(*maps.shape[:2], 0, width)
    first, down = _row_weights(rows.start, rows.stop, factor, maps.shape[2])
    needed = maps[:, :, first : first + down.shape[1]]
    padded = torch.cat([needed[..., :1], needed, needed[..., -1:], needed[..., -1:]], 3)
    wide = (padded.unfold(3, 3, 1) @ _on(maps, _column_weights(factor))).flatten(3)
    return _on(maps, down) @ wide[..., :width]


def _on(like: Tensor, weights: np.ndarray) -> Tensor:
    """A copy in PyTorch's own memory: the rounding of a matrix product depends on how its operands are aligned."""
    return torch.from_numpy(weights).to(like.device, copy=True)


@lru_cache(maxsize=32)
def _row_weights(start: int, stop: int, factor: int, height: int) -> tuple[int, np.ndarray]:
    y = ((np.arange(start, stop) + 0.5) / factor - 0.5).clip(0, height - 1)
    return int(y[0]), _tent(y[:, None] - np.arange(int(y[0]), np.ceil(y[-1]) + 1))


@lru_cache(maxsize=32)
def _column_weights(factor: int) -> np.ndarray:
    return _tent((np.arange(factor) + 0.5) / factor - 0.5 - np.arange(-1, 2)[:, None])


def _tent(distance: np.ndarray) -> np.ndarray:
    return (1 - np.abs(distance)).clip(0).astype(np.float32)

"""Run local layers tile by tile, so that their wide inner maps stay small and in cache. The result has no seams."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from .memory import piece_size

CPU_PIXELS = 16_384
BYTES_PER_PIXEL = 8192
MIN_ROWS = 8  # with fewer, the halo is most of the work


@dataclass(frozen=True)
class Tile:
    top: int
    bottom: int
    left: int
    right: int
    halo: int

    def of(self, whole: Tensor) -> Tensor:
        return whole[:, :, self.top : self.bottom, self.left : self.right]

    def cut(self, whole: Tensor) -> Tensor:
        """The tile with its halo."""
        top, left = max(self.top - self.halo, 0), max(self.left - self.halo, 0)
        piece = whole[:, :, top : self.bottom + self.halo, left : self.right + self.halo]
        return piece.contiguous(memory_format=torch.channels_last)

    def trim(self, piece: Tensor) -> Tensor:
        """Drop the halo from something computed on a cut."""
        top, left = min(self.top, self.halo), min(self.left, self.halo)
        return piece[:, :, top : top + self.bottom - self.top, left : left + self.right - self.left]


def tiles_of(like: Tensor, halo: int, whole_rows: bool = False) -> list[Tile]:
    """Tiles of `whole_rows` visit the pixels in row-major order.

    Training keeps every inner map for its gradients anyway, so it gets a single tile.
    """
    height, width = like.shape[2:]
    pixels = piece_size(like.device, CPU_PIXELS, BYTES_PER_PIXEL)
    if torch.is_grad_enabled() or height * width <= pixels:
        return [Tile(0, height, 0, width, halo)]
    columns = _evenly(width, width if whole_rows else max(MIN_ROWS, math.isqrt(pixels)))
    rows = _evenly(height, max(MIN_ROWS, pixels // columns[0][1]))
    return [Tile(*down, *across, halo) for down in rows for across in columns]


def assemble(
    compute: Callable[[Tile], Tensor], like: Tensor, halo: int, whole_rows: bool = False, overwrite: bool = False
) -> Tensor:
    """Join what `compute` gives for each tile. With `overwrite`, the result may take `like`'s memory."""
    tiles = tiles_of(like, halo, whole_rows)
    if len(tiles) == 1:
        return compute(tiles[0])
    whole = like if overwrite else None
    waiting: deque[tuple[Tile, Tensor]] = deque()
    for tile in tiles:
        waiting.append((tile, piece := compute(tile)))
        if whole is None:
            shape = *piece.shape[:2], *like.shape[2:]
            whole = torch.empty(shape, dtype=piece.dtype, device=piece.device, memory_format=torch.channels_last)
        # What is overwritten must be out of reach of every halo that is still to be read.
        while waiting and (not overwrite or tile is tiles[-1] or waiting[0][0].bottom <= tile.top - halo):
            done, piece = waiting.popleft()
            done.of(whole).copy_(piece)
    assert whole is not None
    return whole


def in_tiles(layer: Callable[..., Tensor], *maps: Tensor, halo: int, overwrite: bool = False) -> Tensor:
    """`layer(*maps)`, for a layer that keeps the size and sees at most `halo` pixels each way."""
    return assemble(lambda tile: tile.trim(layer(*map(tile.cut, maps))), maps[0], halo, overwrite=overwrite)


def _evenly(length: int, most: int) -> list[tuple[int, int]]:
    step = math.ceil(length / math.ceil(length / most))
    return [(start, min(start + step, length)) for start in range(0, length, step)]

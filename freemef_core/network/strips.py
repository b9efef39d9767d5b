"""Run local layers over bands of rows, so that their wide inner maps stay small and in cache."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from ..memory import piece_size

CPU_PIXELS = 32_768
BYTES_PER_PIXEL = 8192
FEWEST_ROWS = 16  # with fewer, the halo is most of the work


@dataclass(frozen=True)
class Strip:
    rows: slice  # of the whole map
    padded: slice  # those rows and their halo

    def cut(self, whole: Tensor) -> Tensor:
        return whole[:, :, self.padded]

    def trim(self, piece: Tensor) -> Tensor:
        """Drop the halo from something computed on a cut."""
        return piece[:, :, self.rows.start - self.padded.start : self.rows.stop - self.padded.start]


def strips(like: Tensor, halo: int) -> Iterator[Strip]:
    """Cover a map. Training keeps every inner map for its gradients anyway, so it gets a single strip."""
    height, width = like.shape[2:]
    pixels = piece_size(like.device, CPU_PIXELS, BYTES_PER_PIXEL)
    step = height if torch.is_grad_enabled() else max(FEWEST_ROWS, pixels // width)
    for top in range(0, height, step):
        bottom = min(top + step, height)
        yield Strip(slice(top, bottom), slice(max(top - halo, 0), min(bottom + halo, height)))


def assemble(compute: Callable[[Strip], Tensor], like: Tensor, halo: int) -> Tensor:
    """Join the rows that `compute` gives for each strip."""
    whole = None
    for strip in strips(like, halo):
        piece = compute(strip)
        if piece.shape[2] == like.shape[2]:
            return piece
        if whole is None:
            shape = *piece.shape[:2], *like.shape[2:]
            whole = torch.empty(shape, dtype=piece.dtype, device=piece.device, memory_format=torch.channels_last)
        whole[:, :, strip.rows] = piece
    assert whole is not None
    return whole


def in_strips(layer: Callable[..., Tensor], *maps: Tensor, halo: int) -> Tensor:
    """`layer(*maps)`, for a layer that keeps the size and sees at most `halo` rows up and down."""
    return assemble(lambda strip: strip.trim(layer(*map(strip.cut, maps))), maps[0], halo)

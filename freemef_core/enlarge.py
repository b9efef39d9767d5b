"""Raise small maps to full size, one band of rows at a time."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from .progress import Progress, silent

CPU_PIXELS = 200_000  # a band's maps stay in cache
GPU_PIXELS = 4_000_000


def bands(size: tuple[int, int], device: torch.device, progress: Progress = silent) -> Iterator[slice]:
    """Rows that cover a picture of this height and width."""
    height, width = size
    step = max(1, (CPU_PIXELS if device.type == "cpu" else GPU_PIXELS) // width)
    for top in range(0, height, step):
        progress(top / height)
        yield slice(top, min(top + step, height))
    progress(1)


def enlarge(maps: Tensor, factor: int, rows: slice, width: int) -> Tensor:
    """Some rows of (b, c, h, w) maps after bilinear enlargement by `factor`, with the edges repeated."""
    y = ((torch.arange(rows.start, rows.stop) + 0.5) / factor - 0.5).clamp(0, maps.shape[2] - 1)
    first, last = int(y[0]), int(y[-1].ceil())
    needed = functional.pad(maps[:, :, first : last + 1], (0, 1, 0, 0), mode="replicate")
    wide = functional.interpolate(needed, scale_factor=(1, factor), mode="bilinear")[..., :width]
    return (1 - (y[:, None] - torch.arange(first, last + 1)).abs()).clamp(min=0).to(maps.device) @ wide

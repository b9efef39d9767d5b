"""Raise small maps to full size, one box at a time."""

import cv2
from torch import Tensor
from torch.nn import functional


def enlarge(maps: Tensor, factor: int, rows: slice, columns: slice) -> Tensor:
    """Some rows and columns of (b, c, h, w) maps after bilinear enlargement by `factor`, with the edges repeated."""
    (down, rows), (across, columns) = _source(rows, factor, maps.shape[2]), _source(columns, factor, maps.shape[3])
    small = maps[:, :, down, across]
    if down.stop > maps.shape[2] or across.stop > maps.shape[3]:
        beyond = 0, max(across.stop - maps.shape[3], 0), 0, max(down.stop - maps.shape[2], 0)
        small = functional.pad(small, beyond, "replicate")
    if small.requires_grad or not small.is_cpu:
        return functional.interpolate(small, scale_factor=factor, mode="bilinear")[:, :, rows, columns]
    large = small.new_empty(*small.shape[:2], factor * small.shape[2], factor * small.shape[3])
    for plane, out in zip(small.flatten(0, 1).numpy(), large.flatten(0, 1).numpy(), strict=True):
        cv2.resize(plane, out.shape[::-1], out)  # ten times as fast as PyTorch on a CPU
    return large[:, :, rows, columns]


def _source(part: slice, factor: int, side: int) -> tuple[slice, slice]:
    """The small rows that these large ones lie between, and where the large ones are once those are enlarged."""
    first = min(max((part.start - factor // 2) // factor, 0), side - 1)
    return slice(first, (part.stop + factor // 2) // factor + 1), slice(
        part.start - first * factor, part.stop - first * factor
    )

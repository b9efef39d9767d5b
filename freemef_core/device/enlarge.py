"""Raise small maps to full size, one piece at a time."""

import torch
from torch import Tensor


def enlarge(maps: Tensor, factor: int, rows: slice, columns: slice) -> Tensor:
    """Some rows and columns of (b, c, h, w) maps after bilinear enlargement by `factor`, with the edges repeated.

    Each direction is one blend of whole rows, which on a CPU is several times faster than `interpolate`.
    """
    down, across = (
        _sources(part, factor, side, maps) for part, side in zip((rows, columns), maps.shape[2:], strict=True)
    )
    needed = maps.index_select(2, down).transpose(2, 3).index_select(2, across)
    return _between_rows(_between_rows(needed, factor, columns).transpose(2, 3).contiguous(), factor, rows)


def _sources(part: slice, factor: int, side: int, like: Tensor) -> Tensor:
    """The small rows between which these large ones lie."""
    first, last = ((place + (factor + 1) // 2) // factor for place in (part.start, max(part.start, part.stop - 1)))
    return torch.arange(first - 1, last + 1, device=like.device).clamp_(0, side - 1)


def _between_rows(maps: Tensor, factor: int, part: slice) -> Tensor:
    shares = torch.arange(factor, dtype=maps.dtype, device=maps.device).add_((1 - factor % 2) / 2).div_(factor)
    first = (part.start + (factor + 1) // 2) % factor
    blended = torch.addcmul(maps[:, :, :-1, None], maps.diff(dim=2)[:, :, :, None], shares[:, None])
    return blended.flatten(2, 3)[:, :, first : first + part.stop - part.start]

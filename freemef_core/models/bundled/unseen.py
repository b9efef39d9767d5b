"""A first guess at highlights that no frame saw.

Where the reference is clipped and someone stands in the way in every darker frame, the light is unknown.
Such holes can be far wider than the network sees, so it is handed their surroundings, spread inwards.
"""

import torch
from torch import Tensor
from torch.nn import functional


def guess_unseen(reference: Tensor, level: Tensor, darker: Tensor) -> Tensor:
    """Four channels: the guessed log ratio of true to recorded light in red, green and blue; and the holes.

    `level` is the reference's, and `darker` is the highest radiance that any darker frame shows.
    """
    clipped = (level > 0.95).float()
    holes = clipped * (darker.amax(1, keepdim=True) < 0.8)
    known = clipped * (1 - functional.max_pool2d(holes, 5, stride=1, padding=2))  # outlines mix figure and ground
    ratio = (darker / (reference + 0.01)).clamp(1, 50).log()
    return torch.cat([_spread(ratio * known, known) * (level * 5 - 4).clamp(0, 1), holes], 1)


def _spread(weighted: Tensor, weight: Tensor) -> Tensor:
    """Fill what has no weight from ever coarser averages of what has."""
    if max(weight.shape[2:]) == 1:
        return weighted / (weight + 1e-6)
    padding = (0, weight.shape[3] % 2, 0, weight.shape[2] % 2)
    coarse = _spread(*(functional.avg_pool2d(functional.pad(x, padding), 2) for x in (weighted, weight)))
    around = functional.interpolate(coarse, scale_factor=2, mode="bilinear")[..., : weight.shape[2], : weight.shape[3]]
    return torch.lerp(around, weighted / (weight + 1e-9), (4 * weight).clamp(max=1))

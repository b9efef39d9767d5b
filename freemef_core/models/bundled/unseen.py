"""A first guess at highlights that no frame saw.

Where the reference is clipped and someone stands in the way in every darker frame, the light is unknown.
Such holes can be far wider than the network sees, so it is handed their surroundings, spread inwards.
"""

import torch
from torch import Tensor
from torch.nn import functional

from .exposure import ramp

CLIPPED, HIDDEN = 0.95, 0.8  # in a hole, the reference is above the first and every darker frame below the second
MAX_RATIO = 50
FADE_IN = 0.8, 1.0  # the reference's levels over which the guess comes to apply


def guess_unseen(reference: Tensor, level: Tensor, darker: Tensor) -> Tensor:
    """Four channels: the guessed log ratio of true to recorded light in red, green and blue; and the holes.

    `level` is the reference's, and `darker` is the highest radiance that any darker frame shows.
    """
    clipped = (level > CLIPPED).float()
    holes = clipped * (darker.amax(1, keepdim=True) < HIDDEN)
    known = clipped * (1 - functional.max_pool2d(holes, 5, stride=1, padding=2))  # outlines mix figure and ground
    ratio = (darker / (reference + 0.01)).clamp(1, MAX_RATIO).log()
    return torch.cat([_spread(ratio * known, known) * ramp(level, *FADE_IN), holes], 1)


def _spread(weighted: Tensor, weight: Tensor) -> Tensor:
    """Fill what has no weight from ever coarser averages of what has: push-pull interpolation (Gortler et al. 1996)."""
    if max(weight.shape[2:]) == 1:
        return weighted / (weight + 1e-6)
    padding = (0, weight.shape[3] % 2, 0, weight.shape[2] % 2)
    coarse = _spread(*(functional.avg_pool2d(functional.pad(x, padding), 2) for x in (weighted, weight)))
    around = functional.interpolate(coarse, scale_factor=2, mode="bilinear")[..., : weight.shape[2], : weight.shape[3]]
    return torch.lerp(around, weighted / (weight + 1e-9), (4 * weight).clamp(max=1))

"""A first guess at highlights that no frame saw.

Where the reference is clipped and someone stands in the way in every darker frame, the light is unknown.
Such holes can be far wider than the network sees, so it is handed their surroundings, spread inwards.
"""

import torch
from torch import Tensor
from torch.nn import functional

from .exposure import CONSISTENT, Exposure, ramp, strongest

CLIPPED, HIDDEN = 0.95, 0.8  # in a hole, the reference is above the first and every darker frame below the second
MAX_RATIO = 50
FADE_IN = 0.8, 1.0  # the reference's levels over which the guess comes to apply
NEAR = 0.5, 0.9  # the levels over which an unclipped pixel comes to count for the clipped ones beside it
OUTLINE = 13  # in pixels at working size: the band around a figure in which it is mixed with the ground, or rim-lit


def guess_unseen(reference: Tensor, level: Tensor, darker: Tensor) -> Tensor:
    """Four channels: the guessed log ratio of true to recorded light in red, green and blue; and the holes.

    `level` is the reference's, and `darker` is the highest radiance that any darker frame shows.
    """
    clipped = (level > CLIPPED).float()
    holes = clipped * (darker.amax(1, keepdim=True) < HIDDEN)
    known = clipped * (1 - functional.max_pool2d(holes, 5, stride=1, padding=2))  # outlines mix figure and ground
    ratio = (darker / (reference + 0.01)).clamp(1, MAX_RATIO).log()
    return torch.cat([_spread(ratio * known, known) * ramp(level, *FADE_IN), holes], 1)


def guess_hidden(frame: Exposure, merged: Tensor) -> tuple[Tensor, Tensor]:
    """Where the `merged` radiance is too dark to be what this frame clips, in 0..1, and a guess at the true one."""
    clipped = frame.clipping()
    darker = clipped * (1 - ramp(strongest(merged * (frame.gain / frame.clip)), *CONSISTENT))
    figures = -functional.max_pool2d(-darker, 3, stride=1, padding=1)  # specks and cracks have no outline
    grown = functional.max_pool2d(figures, 2 * OUTLINE + 1, stride=1, padding=OUTLINE)
    hidden = functional.avg_pool2d(grown, OUTLINE, stride=1, padding=OUTLINE // 2, count_include_pad=False)
    # Light that rises gently into the clipping, as on a round thing, is likely to stay near it.
    known, near = (clipped - darker) * (1 - grown), (1 - clipped) * ramp(frame.level, *NEAR) * grown
    return hidden.maximum(darker), _spread(merged * known + frame.light / frame.gain * near, known + near)


def _spread(weighted: Tensor, weight: Tensor) -> Tensor:
    """Fill what has no weight from ever coarser averages of what has: push-pull interpolation (Gortler et al. 1996)."""
    if max(weight.shape[2:]) == 1:
        return weighted / (weight + 1e-6)
    padding = (0, weight.shape[3] % 2, 0, weight.shape[2] % 2)
    coarse = _spread(*(functional.avg_pool2d(functional.pad(x, padding), 2) for x in (weighted, weight)))
    around = functional.interpolate(coarse, scale_factor=2, mode="bilinear")[..., : weight.shape[2], : weight.shape[3]]
    return torch.lerp(around, weighted / (weight + 1e-9), (4 * weight).clamp(max=1))

"""Estimate highlights that no frame saw.

Where the reference is clipped and someone stands in the way in every darker frame, the light is unknown. Such holes can
be far wider than the network sees. So the network says what each pixel around a hole tells about it and how far to
trust that, and this is spread inwards: a normalised convolution (Knutsson and Westin 1993) with learned certainties.
All maps are at half the working size, and hold the log ratio of true to recorded light in red, green and blue.
"""

from functools import reduce

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...device.channels import strongest
from ..layers.basic import conv
from .exposure import ramp

# In a hole, the reference's level is above the first, and every darker frame's is below the second.
CLIPPED, HIDDEN = 0.95, 0.8
MAX_RATIO = 50
FADE_IN = 0.8, 1.0  # the reference's levels over which the guess comes to apply
SHORE = 0.6, 0.85  # and over which a pixel comes to lie on the way into a clipped area, whose ratio starts at 1
OUTLINE = 5  # the side of the square by which a hole is grown, since its outline mixes figure and ground
RIM = OUTLINE + 2  # and the same with one more pixel all round, which enlarging blends in
FADE = 9  # pixels over which the network's estimate takes over from the measured ones
MAX_LOG_TRUST, LOG_SHORE_TRUST = 6, -4  # how far the network may move a trust's log, and where a shore's starts


def evidence_of(reference: Tensor, level: Tensor, darker: Tensor, clip: Tensor) -> Tensor:
    """Seven channels: the measured log ratio; where it holds; the shores; where a guess applies; and the holes.

    `level` and `clip` are the reference's, and `darker` is the highest radiance that any darker frame shows.
    """
    clipped, holes = _clipped_and_holes(darker, level, clip)
    known = clipped * (1 - grown(holes, OUTLINE))
    ratio = (darker / (reference + 0.01)).clamp(1, MAX_RATIO).log()
    return torch.cat([ratio * known, known, ramp(level, *SHORE) * (1 - clipped), ramp(level, *FADE_IN), holes], 1)


def clipped_in(evidence: Tensor) -> Tensor:
    """1 where the reference clips."""
    return evidence[:, 5:6]


def hidden_in(radiance: Tensor, level: Tensor, clip: Tensor) -> Tensor:
    """1 where a darker frame shows something in front of what the reference clips, with that thing's outline.

    The outline is brighter than the reference's white and darker than the truth, so it would be drawn as a dark line.
    """
    clipped, holes = _clipped_and_holes(radiance, level, clip)
    return grown(cores(holes), OUTLINE) * clipped


def _clipped_and_holes(darker: Tensor, level: Tensor, clip: Tensor) -> tuple[Tensor, Tensor]:
    clipped = (level > CLIPPED).float()
    return clipped, clipped * (strongest(darker / clip) < HIDDEN)


def first_guess(evidence: Tensor) -> Tensor:
    """What the U-Net is told: the measured ratios spread with equal trust, and the holes."""
    ratio, known, _, applies, holes = evidence.split([3, 1, 1, 1, 1], 1)
    return torch.cat([spread(ratio, known) * applies, holes], 1)


def rims(evidence: Tensor) -> Tensor:
    """1 where a hole borders measured pixels, so that a guess must continue them or show a seam. It fades inwards."""
    known, holes = evidence[:, 3:4], evidence[:, 6:]
    near = functional.avg_pool2d(grown(known, FADE + OUTLINE - 1), FADE, stride=1, padding=FADE // 2)
    return grown(cores(holes), RIM) * near


class Inpainter(nn.Module):
    """Untrained, it keeps to the first guess."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(conv(width, width // 2, bias=True), nn.ReLU(), last := conv(width // 2, 6, 1))
        nn.init.zeros_(last.weight)

    def forward(self, evidence: Tensor, features: Tensor) -> Tensor:
        """The estimated log ratio, from the U-Net's features at half the evidence's size."""
        ratio, known, shore, applies, _ = evidence.split([3, 1, 1, 1, 1], 1)
        said = functional.interpolate(self.layers(features).float().contiguous(), scale_factor=2, mode="bilinear")
        correction, trust, shore_trust, shore_ratio = said.split([3, 1, 1, 1], 1)
        known = known * (MAX_LOG_TRUST * trust.tanh()).exp()
        shore = shore * (MAX_LOG_TRUST * shore_trust.tanh() + LOG_SHORE_TRUST).exp()
        return spread((ratio + correction) * known + shore_ratio * shore, known + shore) * applies


def grown(maps: Tensor, side: int) -> Tensor:
    """Each pixel's maximum over a square of this odd side. On a CPU it is many times faster than `max_pool2d`."""
    padded = functional.pad(maps, [side // 2] * 4, "replicate")
    for axis in (2, 3):
        padded = reduce(torch.maximum, (padded.narrow(axis, shift, maps.shape[axis]) for shift in range(side)))
    return padded


def cores(holes: Tensor) -> Tensor:
    """Shrunk by a pixel. That removes specks and thin lines, which a slight misalignment makes too."""
    return -grown(-holes, 3)


def spread(weighted: Tensor, weight: Tensor) -> Tensor:
    """Fill what has no weight from ever coarser averages of what has: push-pull interpolation (Gortler et al. 1996)."""
    if max(weight.shape[2:]) == 1:
        return weighted / (weight + 1e-6)
    padding = (0, weight.shape[3] % 2, 0, weight.shape[2] % 2)
    coarse = spread(*(functional.avg_pool2d(functional.pad(x, padding), 2) for x in (weighted, weight)))
    around = functional.interpolate(coarse, scale_factor=2, mode="bilinear")[..., : weight.shape[2], : weight.shape[3]]
    return torch.addcmul(around, weighted - around * weight, 1 / weight.clamp(min=1 / 4))

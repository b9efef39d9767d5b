"""Merge aligned frames with the weights that the bundled network predicts.

The network works small, and says for each frame how far to trust it and how wary to be. Here each pixel
adds what only full size shows: how close it is to clipping, and how far it is from the reference. That
puts the weights' edges on the picture's edges. Training and fusing both come through here.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from ...device.enlarge import enlarge

ROLL_OFF = 0.25  # the top share of a frame's range, over which its weight falls to nothing
HIGHEST_LEVEL = 1.3  # about the most that a JPEG reaches, and so the most that the network knows
NOISE_FLOOR = 0.01  # of a frame's range


@dataclass(frozen=True, eq=False)
class Exposure:
    """Part of one aligned frame. Maps are (b, c, h, w); numbers per frame are (b, 1, 1, 1)."""

    light: Tensor  # the frame's own, 3 channels
    level: Tensor  # the channel nearest to clipping, 1 at its clipping level
    gain: Tensor  # exposure over the reference's
    valid: Tensor | None = None  # 1 where the frame holds data

    @classmethod
    def of(cls, light: Tensor, clip: Tensor, gain: Tensor, valid: Tensor | None = None) -> "Exposure":
        red, green, blue = (light.detach() * (1 / clip)).split(1, 1)
        return cls(light, torch.maximum(red, green).clamp_(min=blue).clamp_(max=HIGHEST_LEVEL), gain, valid)

    def part(self, cut: Callable[[Tensor], Tensor]) -> "Exposure":
        return Exposure(cut(self.light), cut(self.level), self.gain, None if self.valid is None else cut(self.valid))

    def softened(self, blurred: "Exposure") -> "Exposure":
        """The blurred reference, for shadows where something moved and no other frame can calm the noise."""
        shadow = (1 - 2 * self.level).clamp_(min=0)
        return Exposure(blurred.light, blurred.level, self.gain, shadow if self.valid is None else shadow * self.valid)


@dataclass(frozen=True, eq=False)
class Verdict:
    """The network's small maps."""

    reference: Tensor  # the reference's trust, as a logit
    others: list[Tensor]  # the softened reference, then each support: trust, and logits lost per unit of difference
    follow: list[Tensor]  # each support: 0 for the camera's warp, 1 for the dense one
    lift: Tensor  # the correction for what no frame saw: the relative change in radiance that comes from clipped pixels


def merge(
    verdict: Verdict, reference: Exposure, others: Iterable[Exposure], least_gain: Tensor, factor: int, rows: slice
) -> tuple[Tensor, list[Tensor]]:
    """The radiance of some rows, and each exposure's weight in it, the reference's first.

    The verdict's maps are `factor` times smaller than the picture. `least_gain` is the darkest frame's.
    """
    width = reference.light.shape[3]
    total = enlarge(verdict.reference, factor, rows, width).exp() * _prior(reference, least_gain, is_reference=True)
    radiance, clipped, weights = total * reference.light, total.detach() * _clipping(reference), [total]
    for frame, maps in zip(others, verdict.others, strict=True):
        trust, wariness = enlarge(maps, factor, rows, width).split(1, 1)
        gap = difference(frame, reference)
        logit = torch.addcmul(trust, wariness, gap if reference.valid is None else gap * reference.valid, value=-1)
        logit = logit.clamp(min=-50)
        weight = logit.exp_() * _prior(frame, least_gain, is_reference=False)
        radiance.addcmul_(weight * (1 / frame.gain), frame.light)
        clipped.addcmul_(weight.detach(), _clipping(frame))
        total = total + weight
        weights.append(weight)
    share = 1 / (total + 1e-18)
    lift = enlarge(verdict.lift, factor, rows, width)
    return radiance * torch.addcmul(share, clipped.mul_(share.detach()) * share, lift), weights


def _prior(frame: Exposure, least_gain: Tensor, is_reference: bool) -> Tensor:
    """Longer exposures are less noisy, until they clip.

    A floor decides where every frame is clipped: the darkest has the best guess, and the reference is always there.
    """
    floor = torch.where(frame.gain <= least_gain, 0.03, 1e-3 * (1 if is_reference else least_gain / frame.gain))
    headroom = (1 - frame.level).clamp_(0, ROLL_OFF)
    prior = headroom.square_().mul_(frame.gain / least_gain / ROLL_OFF**2).add_(floor)
    return prior if frame.valid is None else prior.mul_(frame.valid)


def _clipping(frame: Exposure) -> Tensor:
    return frame.level.mul(10).sub_(9).clamp_(0, 1)


def difference(frame: Exposure, reference: Exposure) -> Tensor:
    """The squared gap, up to the lower clipping level, on a scale where the darker one's noise is even."""
    ceiling = torch.minimum(frame.gain, 1 / frame.gain) + NOISE_FLOOR
    ours = (frame.level * (1 / frame.gain).clamp(max=1)).add_(NOISE_FLOOR).clamp_(max=ceiling).sqrt_()
    theirs = (reference.level * frame.gain.clamp(max=1)).add_(NOISE_FLOOR).clamp_(max=ceiling).sqrt_()
    return ours.sub_(theirs).square_()

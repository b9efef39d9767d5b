"""Merge aligned frames with the weights that the bundled network predicts.

A frame's weight is its inverse variance (Granados et al. 2010), times the exponential of a logit. The network works
small, and gives each frame a logit and a ghost penalty. Here each pixel adds what only full size shows: its noise, how
close it is to clipping, and how far it is from the composite. That puts the weights' edges on the picture's edges.
Training and fusing both come through here. Shapes and units are those of `exposure.py`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...device.bands import Box, every, shrunk_box
from ...device.channels import luminance, strongest
from ...device.enlarge import enlarge
from ...image.frame import Frame
from ...photometry.noise import Noise
from .exposure import MAX_LEVEL, NEARLY_CLIPPED, Composite, Exposure, ramp

LEVELS = 2048  # entries in a frame's noise table
ROLL_OFF = 0.15  # the top share of a frame's range, over which its weight falls to nothing
# Where every frame is clipped or rejected, these weights decide. The darkest frame's midtones have a weight of 1.
DARKEST_FLOOR, REFERENCE_FLOOR = 0.03, 1e-3
MIN_LOGIT, MIN_TOTAL, MAX_PRECISION = -40, 1e-18, 1e20  # these keep float32 clear of denormals and of overflow
MIN_GUESSED = 1e-5  # a smaller share of a pixel changes nothing, whatever the guess
INVISIBLE = 0.001  # noise up to this share of the square root of radiance is a quarter of an 8-bit code, and is left
SHORTFALL = 0.95, 0.7  # the shares of the composite's brightness over which a merge comes to be raised to it


@dataclass(frozen=True, eq=False)
class Weighting:
    """The network's small maps. Lists follow `merge_order`."""

    logits: list[Tensor]  # each frame's, the reference's first
    ghost_penalties: list[Tensor]  # each support's: logits lost per unit of `Composite.difference`
    flow_shares: list[Tensor]  # each support's: 0 for the camera's warp, 1 for the dense one
    highlight_gain: Tensor  # the relative change in clipped light: 3 channels for the reference's, 3 for the supports'
    noise_gain: Tensor | None  # the factor on the variance of the noise that the restorer is to remove, if it is to run

    def part(self, cut: Callable[[Tensor], Tensor]) -> "Weighting":
        logits, penalties, shares = ([*map(cut, x)] for x in (self.logits, self.ghost_penalties, self.flow_shares))
        noise_gain = None if self.noise_gain is None else cut(self.noise_gain)
        return Weighting(logits, penalties, shares, cut(self.highlight_gain), noise_gain)

    def only(self, supports: Sequence[int]) -> "Weighting":
        """For the reference and these of the supports, which are numbered from 0."""
        logits, penalties, shares = (
            [x[i] for i in supports] for x in (self.logits[1:], self.ghost_penalties, self.flow_shares)
        )
        return Weighting([self.logits[0], *logits], penalties, shares, self.highlight_gain, self.noise_gain)


@dataclass(frozen=True, eq=False)
class Merged:
    radiance: Tensor
    noise: Tensor | None  # the variance of the radiance's square root, at every second row and column
    weights: list[Tensor]  # in `merge_order`
    share: Tensor  # the factor that makes a weight its share of the pixel
    guessed: Tensor  # the share of each pixel that comes from clipped ones, and so is only a guess


def merge_order(count: int, reference: int) -> list[int]:
    """Places in a stack: the reference, the darker frames from the nearest on, and then the brighter ones."""
    return [*range(reference, -1, -1), *range(reference + 1, count)]


def noise_tables(frames: Sequence[Frame], noises: Sequence[Noise]) -> np.ndarray:
    """For each frame at `LEVELS` even levels, its weight at equal gain and the variance of its light's square root.

    The shape is (frames, 2, LEVELS).
    """
    levels, tables = (np.arange(LEVELS) + 0.5) * MAX_LEVEL / (LEVELS - 1), []
    unit = noises[0].variance(frames[0], 0.5 * frames[0].clip[1:2])
    for frame, noise in zip(frames, noises, strict=True):
        light = levels * frame.clip[1]
        variance, headroom = noise.variance(frame, light), ((1 - levels) / ROLL_OFF).clip(0, 1)
        of_root = variance / np.square(np.sqrt(light + np.sqrt(variance)) + np.sqrt(light))
        tables.append([np.square(headroom) * unit / variance, of_root * (levels < 1)])
    return np.array(tables, np.float32)


def merge(
    weighting: Weighting, frames: Iterable[Exposure], tables: Sequence[Tensor], factor: int, box: Box, darker: int
) -> Merged:
    """Merge a box of the frames, which come in `merge_order`, each with its tables from `lookup_tables`.

    The weighting's maps are `factor` times smaller than the picture. At most the first `darker` supports are darker
    than the reference.
    """
    frames = iter(frames)
    reference, halved = next(frames), None if weighting.noise_gain is None else every(box, 2)
    prior, noise = _looked_up(reference, tables[0], halved)
    total = enlarge(weighting.logits[0], factor, *box).exp() * prior
    radiance, weights, noises = total * reference.light, [total], [noise]
    # Most boxes have nothing clipped, and need no composite. Only a CPU can ask without waiting for the answer.
    is_clipped = not reference.level.is_cpu or bool(reference.level.amax() > NEARLY_CLIPPED[0])
    composite = Composite.of(reference, is_clipped)
    clipping = reference.clipping() if is_clipped else torch.zeros_like(reference.gain)
    clipped = total.detach() * clipping
    own_clipped, their_clipped = clipped * reference.level, torch.zeros_like(total)  # the clipped parts of the light
    supports = zip(frames, tables[1:], weighting.logits[1:], weighting.ghost_penalties, strict=True)
    for done, (frame, table, *maps) in enumerate(supports):
        gap = composite.difference(frame)
        if reference.valid is not None:
            gap.mul_(reference.valid)
        logit, penalty = (enlarge(small, factor, *box) for small in maps)
        prior, noise = _looked_up(frame, table, halved)
        weight = torch.addcmul(logit, penalty, gap, value=-1).clamp_(min=MIN_LOGIT).exp_() * prior
        radiance.addcmul_(weight * (1 / frame.gain), frame.light)
        total = total + weight
        weights.append(weight)
        noises.append(noise)
        if done < darker or is_clipped:
            # What a brighter frame alone clips has next to no weight, and needs no guess.
            clipped_weight = frame.clipping().clamp_(max=clipping + (frame.gain < 1)).mul_(weight.detach())
            clipped += clipped_weight
            their_clipped.addcmul_(clipped_weight, frame.level * (1 / frame.gain))
        if done < darker and is_clipped:
            composite = composite.filled_from(frame)

    share = total.clamp(min=MIN_TOTAL).reciprocal()
    guessed, factors = clipped.mul_(share.detach()), share
    if is_clipped or guessed.amax() > MIN_GUESSED:
        # The gain is for the clipped part of the light. On all of it, a guess's border would be a bright line.
        whole = strongest(radiance.detach() * (1 / reference.clip)).clamp_(min=own_clipped + their_clipped + MIN_TOTAL)
        own, theirs = enlarge(weighting.highlight_gain, factor, *box).chunk(2, 1)
        factors = torch.addcmul(share, own_clipped / whole * share, own).addcmul_(their_clipped / whole * share, theirs)
    radiance = _at_least(radiance * factors, composite, reference, clipping) if is_clipped else radiance * factors
    if weighting.noise_gain is None:
        return Merged(radiance, None, weights, share, guessed)
    variance, halved_share = composite.level[halved] * -(INVISIBLE**2), share.detach()[halved].contiguous()
    for weight, noise in zip(weights, noises, strict=True):
        variance.addcmul_(noise, (weight.detach()[halved] * halved_share).square_())
    noise = variance.clamp_(min=0) * enlarge(weighting.noise_gain, factor // 2, *shrunk_box(box, 2))
    return Merged(radiance, noise, weights, share, guessed)


def lookup_tables(table: Tensor, gain: Tensor, least_gain: Tensor, is_reference: bool) -> Tensor:
    """A frame's `noise_tables`, (b, 2, LEVELS), at its own gain: its weight before the network has its say, and the
    variance of its radiance's square root. `least_gain` is the darkest frame's."""
    gain, least_gain = gain.view(-1, 1), least_gain.view(-1, 1)
    floor = torch.where(gain <= least_gain, DARKEST_FLOOR, REFERENCE_FLOOR * (1 if is_reference else least_gain / gain))
    return torch.stack(
        [table[:, 0] * (gain / least_gain).square().clamp(max=MAX_PRECISION) + floor, table[:, 1] / gain]
    )


def _looked_up(frame: Exposure, tables: Tensor, halved: tuple | None) -> tuple[Tensor, Tensor]:
    """Each pixel's weight, and the noise at the `halved` pixels, if any."""
    starts = torch.arange(tables.shape[1], dtype=tables.dtype, device=tables.device).view(-1, 1, 1, 1) * LEVELS
    places = torch.add(starts, frame.level, alpha=(LEVELS - 1) / MAX_LEVEL).int()
    prior, noise = (
        values.flatten().index_select(0, at.flatten()).view(at.shape)
        for values, at in zip(tables, (places, places[halved or np.s_[..., :0]]), strict=True)
    )
    return prior if frame.valid is None else prior.mul_(frame.valid), noise


def _at_least(radiance: Tensor, composite: Composite, reference: Exposure, clipping: Tensor) -> Tensor:
    """Where the reference is clipped, raise a merge that is darker than the composite, so lights get no dark specks.

    Cameras turn clipped colours pale, so only the strongest channel and luminance are held to the bound.
    """
    found, bound = radiance.detach(), composite.radiance
    ratio = (strongest(found) / strongest(bound).add_(1e-9)).clamp_(max=luminance(found) / luminance(bound).add_(1e-9))
    share = ramp(ratio, *SHORTFALL).mul_(clipping)
    return torch.addcmul(
        radiance, share if reference.valid is None else share.mul_(reference.valid), (bound - radiance).relu()
    )

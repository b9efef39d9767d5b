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

from ...device.enlarge import enlarge
from ...image.frame import Frame
from ...image.srgb import LUMINANCE
from ...photometry.noise import Noise
from .exposure import MAX_LEVEL, NEARLY_CLIPPED, Composite, Exposure, ramp, strongest

LEVELS = 2048  # entries in a frame's noise table
ROLL_OFF = 0.15  # the top share of a frame's range, over which its weight falls to nothing
# Where every frame is clipped or rejected, these weights decide. The darkest frame's midtones have a weight of 1.
DARKEST_FLOOR, REFERENCE_FLOOR = 0.03, 1e-3
MIN_LOGIT, MAX_PRECISION = -40, 1e20  # these keep float32 clear of denormals and of overflow
INVISIBLE = 0.001  # noise up to this share of the square root of radiance is a quarter of an 8-bit code, and is left
SHORTFALL = 0.95, 0.7  # the shares of the composite's brightness over which a merge comes to be raised to it


@dataclass(frozen=True, eq=False)
class Weighting:
    """The network's small maps. Lists follow `merge_order`."""

    logits: list[Tensor]  # each frame's, the reference's first
    ghost_penalties: list[Tensor]  # each support's: logits lost per unit of `Composite.difference`
    flow_shares: list[Tensor]  # each support's: 0 for the camera's warp, 1 for the dense one
    highlight_gain: Tensor  # 3 channels: the relative change in the radiance that comes from clipped pixels
    noise_gain: Tensor  # the factor on the variance of the noise that the restorer is to remove

    def part(self, cut: Callable[[Tensor], Tensor]) -> "Weighting":
        logits, penalties, shares = ([*map(cut, x)] for x in (self.logits, self.ghost_penalties, self.flow_shares))
        return Weighting(logits, penalties, shares, cut(self.highlight_gain), cut(self.noise_gain))


@dataclass(frozen=True, eq=False)
class Merged:
    radiance: Tensor
    noise: Tensor  # the variance of the radiance's square root, at every second row and column
    weights: list[Tensor]  # in `merge_order`
    total: Tensor  # their sum, which is 0 where no frame holds data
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
    weighting: Weighting,
    frames: Iterable[Exposure],
    tables: Sequence[Tensor],
    least_gain: Tensor,
    factor: int,
    rows: slice,
    darker: int,
) -> Merged:
    """Merge some rows of the frames, which come in `merge_order`, each with its noise table shaped (b, 2, LEVELS).

    The weighting's maps are `factor` times smaller than the picture. `least_gain` is the darkest frame's, and at most
    the first `darker` supports are darker than the reference.
    """
    frames = iter(frames)
    reference = next(frames)
    width, halved = reference.light.shape[3], np.s_[..., rows.start % 2 :: 2, ::2]
    prior, noise = _looked_up(reference, tables[0], least_gain, halved, is_reference=True)
    total = enlarge(weighting.logits[0], factor, rows, slice(0, width)).exp() * prior
    radiance, clipped, weights, noises = (
        total * reference.light,
        total.detach() * reference.clipping(),
        [total],
        [noise],
    )
    composite = Composite.of(reference)
    # Many bands have nothing clipped. Only a CPU can ask without waiting for the answer.
    is_clipped = not reference.level.is_cpu or bool(reference.level.max() > NEARLY_CLIPPED[0])
    supports = zip(frames, tables[1:], weighting.logits[1:], weighting.ghost_penalties, strict=True)
    for done, (frame, table, *maps) in enumerate(supports):
        gap = composite.difference(frame)
        if reference.valid is not None:
            gap.mul_(reference.valid)
        logit, penalty = enlarge(torch.cat(maps, 1), factor, rows, slice(0, width)).split(1, 1)
        prior, noise = _looked_up(frame, table, least_gain, halved, is_reference=False)
        weight = torch.addcmul(logit, penalty, gap, value=-1).clamp(min=MIN_LOGIT).exp_() * prior
        radiance.addcmul_(weight * (1 / frame.gain), frame.light)
        clipped.addcmul_(weight.detach(), frame.clipping())
        total = total + weight
        weights.append(weight)
        noises.append(noise)
        if done < darker and is_clipped:
            composite = composite.filled_from(frame)

    share = 1 / total.clamp(min=1e-18)
    guessed = clipped.mul_(share.detach())
    radiance = radiance * torch.addcmul(
        share, guessed * share, enlarge(weighting.highlight_gain, factor, rows, slice(0, width))
    )
    noise_gain = enlarge(
        weighting.noise_gain,
        factor // 2,
        slice((rows.start + 1) // 2, (rows.stop + 1) // 2),
        slice(0, (width + 1) // 2),
    )
    halved_share = share.detach()[halved].contiguous()
    for weight, noise in zip(weights, noises, strict=True):
        noise.mul_((weight.detach()[halved] * halved_share).square_())
    visible = torch.stack(noises).sum(0).sub_(composite.level[halved], alpha=INVISIBLE**2).clamp_(min=0)
    radiance = _at_least(radiance, composite, reference) if is_clipped else radiance
    return Merged(radiance, visible * noise_gain, weights, total, guessed)


def _looked_up(
    frame: Exposure, table: Tensor, least_gain: Tensor, halved: tuple, is_reference: bool
) -> tuple[Tensor, Tensor]:
    """A frame's weight before the network has its say, and the noise of its radiance's square root at half size."""
    starts = torch.arange(len(table), dtype=table.dtype, device=table.device).view(-1, 1, 1, 1) * LEVELS
    places = frame.level.mul((LEVELS - 1) / MAX_LEVEL).add_(starts).int()
    weights = table[:, 0] * (frame.gain / least_gain).square().clamp(max=MAX_PRECISION).view(-1, 1)
    floor = REFERENCE_FLOOR * (1 if is_reference else least_gain / frame.gain)
    weights += torch.where(frame.gain <= least_gain, DARKEST_FLOOR, floor).view(-1, 1)
    prior, noise = (
        values.flatten().index_select(0, at.flatten()).view(at.shape)
        for values, at in ((weights, places), (table[:, 1] / frame.gain.view(-1, 1), places[halved]))
    )
    return prior if frame.valid is None else prior.mul_(frame.valid), noise


def _at_least(radiance: Tensor, composite: Composite, reference: Exposure) -> Tensor:
    """Where the reference is clipped, raise a merge that is darker than the composite, so lights get no dark specks.

    Cameras turn clipped colours pale, so only the strongest channel and luminance are held to the bound.
    """
    found, bound = radiance.detach(), composite.radiance
    ratio = (strongest(found) / strongest(bound).add_(1e-9)).clamp_(
        max=_luminance(found) / _luminance(bound).add_(1e-9)
    )
    share = ramp(ratio, *SHORTFALL).mul_(reference.clipping())
    return torch.addcmul(
        radiance, share if reference.valid is None else share.mul_(reference.valid), (bound - radiance).relu()
    )


def _luminance(light: Tensor) -> Tensor:
    red, green, blue = light.split(1, 1)
    return (red * LUMINANCE[0]).add_(green, alpha=LUMINANCE[1]).add_(blue, alpha=LUMINANCE[2])

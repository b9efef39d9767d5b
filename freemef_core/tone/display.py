"""Apply a grade to a band of pixels."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..device.channels import luminance, recolour, strongest, weakest
from ..device.enlarge import enlarge
from .balance import OUTDOORS
from .curve import DARKEST_LIGHT, TABLE_SIZE, Curve
from .grade import Grade
from .texture import MAX_TEXTURE_GAIN

BLOWN = 0.7, 0.97  # of white: as a pixel's lowest channel crosses this range, it comes to count as blown
SPILL = 0.1  # the share of one channel's light beyond white that pales the colour, so that a red sun is not dark
VIBRANCE_POWER = 0.7  # on the ratio of a colour's lowest channel to its highest; up to 1, no channel turns negative
SHARPENING_REACH = 1  # rows that sharpening needs on either side
MAX_SHARPENING = 3  # the factor on the finest detail
SHARPENED = 0.002, 0.025  # less detail is noise, and more would leave a rim; in the square root of light


def develop(light: Tensor, grade: Grade, rows: slice, height: int, area: Tensor | None = None) -> Tensor:
    """Indices into the grade's table for a (1, 3, h, w) band of light, from a picture that is `height` rows high.

    `area` is the band's part of the look's area mask, shaped (h, w), in 0..1.
    """
    look, metering, curve = grade.look, grade.metering, grade.curve
    levels, stops = None, light.new_full((1, 1), metering.exposure + look.exposure)
    if grade.gain is not None:
        levels = luminance(light)[0, 0].clamp_(min=0).add_(DARKEST_LIGHT).log2_()
        levels += metering.exposure - math.log2(curve.grey)
        stops = grade.gain.read(levels, rows, height).add_(stops)
        if grade.texture is not None:
            slope, offset = enlarge(grade.texture, grade.scale, rows, slice(0, light.shape[3]))[0]
            stops += offset.addcmul_(slope, levels).clamp_(-MAX_TEXTURE_GAIN, MAX_TEXTURE_GAIN)
    if area is not None:
        stops = stops + look.area_exposure * area * _fading(weakest(light)[0, 0] / grade.ceiling, *BLOWN)

    light = _balanced(light, stops.exp2_(), levels, grade)
    if look.vibrance:
        light = _vibrant(light, look.vibrance)
    light = recolour(light, grade.colour)
    if curve.knee < 1:
        light = _shoulder(light, curve)
    outside = None if grade.shown_light is None else light.neg().clamp_(0, 1).sqrt_()
    roots = light.clamp_(0, 1).sqrt_()
    if look.sharpening:
        roots = _sharpened(roots, look.sharpening)
    if grade.shown_light is not None and outside is not None:
        # A colour outside the curve's primaries has a negative channel, for which the curve is mirrored about black.
        shown, below = (
            grade.shown_light.index_select(0, _indices(x).flatten()).view(x.shape) for x in (roots, outside)
        )
        roots = recolour(shown.sub_(below).add_(grade.shown_light[0]), grade.conversion).clamp_(0, 1).sqrt_()
    return _indices(roots)


def _indices(roots: Tensor) -> Tensor:
    return roots.mul_(TABLE_SIZE - 1).int()


def _fading(x: Tensor, start: float, end: float) -> Tensor:
    """1 up to `start`, and 0 from `end`."""
    return (end - x).div_(end - start).clamp_(0, 1)


def _balanced(light: Tensor, gain: Tensor, levels: Tensor | None, grade: Grade) -> Tensor:
    """The light after its gain and white balance. What is blown, in every frame or on the screen, stays neutral."""
    exposed = light * gain
    if grade.room_balance is not None and levels is not None:
        _tint(exposed, grade.room_balance, _fading(levels, *(grade.metering.median + stops for stops in OUTDOORS)))
    if grade.balance is not None:
        whiteness = weakest(light)[0, 0] * (gain / grade.curve.white).clamp_(min=1 / grade.ceiling)
        _tint(exposed, grade.balance, _fading(whiteness, *BLOWN))
    return exposed


def _tint(light: Tensor, gains: np.ndarray, share: Tensor) -> None:
    for plane, gain in zip(light[0], gains.tolist(), strict=True):
        plane.addcmul_(plane, share, value=gain - 1)


def _vibrant(light: Tensor, vibrance: float) -> Tensor:
    """More saturation for pale colours, and next to none for those that are rich already."""
    paleness = (weakest(light) / strongest(light).clamp_(min=DARKEST_LIGHT)).clamp_(0, 1).pow_(VIBRANCE_POWER)
    return torch.addcmul(light, light - luminance(light), paleness, value=vibrance)


def _shoulder(light: Tensor, curve: Curve) -> Tensor:
    """Bend the highest and lowest channel, and keep the third in its place between them: that keeps the hue."""
    low, high, (start, bend) = weakest(light), strongest(light), curve.shoulder

    def bent(x: Tensor) -> Tensor:
        over = (x - start).clamp_(0, curve.white - start)
        return x.clamp(max=start).addcdiv_(over, (over * bend).add_(1))

    new_low = bent(torch.add(low, (high - curve.white).clamp_(min=0), alpha=SPILL).clamp_(max=high))
    stretch = bent(high).sub_(new_low).div_(high.sub_(low).add_(1e-7))
    return light.sub_(low).mul_(stretch).add_(new_low)


def _sharpened(roots: Tensor, amount: float) -> Tensor:
    """An unsharp mask of one pixel's radius, on lightness alone so that it makes no coloured fringes."""
    lightness = luminance(roots)[0, 0]
    blurred = functional.pad(lightness[None], (SHARPENING_REACH,) * 4, "replicate")[0]
    blurred = (blurred[:-2] + blurred[2:]).add_(blurred[1:-1], alpha=2)
    blurred = (blurred[:, :-2] + blurred[:, 2:]).add_(blurred[:, 1:-1], alpha=2)
    detail = functional.softshrink(lightness.sub_(blurred, alpha=1 / 16), SHARPENED[0])
    return roots.add_(detail.clamp_(-SHARPENED[1], SHARPENED[1]), alpha=MAX_SHARPENING * amount).clamp_(0, 1)

"""Apply a grade to a band of pixels."""

import math

import torch
from torch import Tensor

from ..device.enlarge import enlarge
from ..device.primaries import recolour
from ..image.srgb import LUMINANCE
from .curve import DARKEST_LIGHT, TABLE_SIZE, Curve
from .grade import Grade
from .texture import MAX_TEXTURE_GAIN


def develop(light: Tensor, grade: Grade, rows: slice, height: int) -> Tensor:
    """Indices into the grade's table for a (1, 3, h, w) band of light, from a picture that is `height` rows high."""
    exposure = grade.metering.exposure + grade.look.exposure
    if grade.gain is not None:
        levels = _luminance(light).clamp_(min=0).add_(DARKEST_LIGHT).log2_()
        levels += grade.metering.exposure - math.log2(grade.curve.grey)
        gain = grade.gain.read(levels, rows, height)
        if grade.texture is not None:
            slope, offset = enlarge(grade.texture, grade.scale, rows, light.shape[3])[0]
            gain += offset.addcmul_(slope, levels).clamp_(-MAX_TEXTURE_GAIN, MAX_TEXTURE_GAIN)
        light = light * gain.add_(exposure).exp2_()
    elif exposure:
        light = light * 2**exposure
    light = recolour(light, grade.colour)
    if grade.curve.knee < 1:
        light = _shoulder(light, grade.curve)
    return light.clamp(0, 1).sqrt_().mul_(TABLE_SIZE - 1).int()


def _luminance(light: Tensor) -> Tensor:
    red, green, blue = light[0]
    return (red * LUMINANCE[0]).add_(green, alpha=LUMINANCE[1]).add_(blue, alpha=LUMINANCE[2])


def _extremes(light: Tensor) -> tuple[Tensor, Tensor]:
    """The lowest and the highest channel."""
    red, green, blue = light.split(1, 1)
    return torch.minimum(red, green).clamp_(max=blue), torch.maximum(red, green).clamp_(min=blue)


def _shoulder(light: Tensor, curve: Curve) -> Tensor:
    """Bend the highest and lowest channel, and keep the third in its place between them: that keeps the hue."""
    (low, high), (start, bend) = _extremes(light), curve.shoulder

    def bent(x: Tensor) -> Tensor:
        over = (x - start).clamp_(0, curve.white - start)
        return x.clamp(max=start).addcdiv_(over, (over * bend).add_(1))

    new_low = bent(low)
    stretch = bent(high).sub_(new_low).div_(high.sub_(low).add_(1e-7))
    return torch.addcmul(new_low, light - low, stretch)

"""Apply a grade to a band of pixels."""

import torch
from torch import Tensor

from ..device.enlarge import enlarge
from ..device.primaries import recolour
from ..image.srgb import LUMINANCE
from .grade import BLACK, TABLE_SIZE, Grade


def develop(light: Tensor, grade: Grade, rows: slice, height: int) -> Tensor:
    """Places in the grade's table for a (1, 3, h, w) band of radiance, from a picture that is `height` rows high."""
    if grade.gain is not None:
        red, green, blue = light[0]
        luminance = (red * LUMINANCE[0]).add_(green, alpha=LUMINANCE[1]).add_(blue, alpha=LUMINANCE[2])
        level = luminance.clamp_(min=0).add_(BLACK).log2_()
        gain = grade.gain.read(level, rows, height)
        if grade.texture is not None:
            slope, offset = enlarge(grade.texture, grade.scale, rows, light.shape[3])[0]
            gain *= offset.addcmul_(slope, level).clamp_(-0.7, 0.7).exp2_()
        light = light * gain
    light = recolour(light, grade.colour)
    if grade.knee < 1:
        light = _shoulder(light, grade.knee, grade.white)
    return light.clamp(0, 1).sqrt_().mul_(TABLE_SIZE - 1).int()


def _shoulder(light: Tensor, knee: float, white: float) -> Tensor:
    """Bend the highest and lowest channel, and keep the third in its place between them: that keeps the hue."""
    red, green, blue = light.split(1, 1)
    high, low = torch.maximum(red, green).clamp_(min=blue), torch.minimum(red, green).clamp_(max=blue)
    bend = 1 / (1 - knee) - 1 / (white - knee)

    def curve(x: Tensor) -> Tensor:
        over = (x - knee).clamp_(0, white - knee)
        return x.clamp(max=knee).addcdiv_(over, (over * bend).add_(1))

    new_low = curve(low)
    stretch = curve(high).sub_(new_low).div_(high.sub_(low).add_(1e-7))
    return torch.addcmul(new_low, light - low, stretch)

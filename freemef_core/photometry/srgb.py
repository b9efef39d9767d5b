"""The sRGB transfer function (IEC 61966-2-1), continued above 1."""

from typing import TypeVar

import numpy as np
from torch import Tensor

Values = TypeVar("Values", np.ndarray, Tensor)

LUMINANCE = (0.2126, 0.7152, 0.0722)


def encode(light: Values) -> Values:
    return (1.055 * light.clip(min=0.0031308) ** (1 / 2.4) - 0.055).clip(max=12.92 * light)


def decode(value: Values) -> Values:
    line, power = value / 12.92, ((value.clip(min=0.04045) + 0.055) / 1.055) ** 2.4
    return line + (value > 0.04045) * (power - line)

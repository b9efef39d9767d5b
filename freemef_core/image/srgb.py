"""The sRGB transfer function (IEC 61966-2-1), continued above 1."""

import numpy as np

TO_XYZ = np.array([[0.412391, 0.357584, 0.180481], [0.212639, 0.715169, 0.072192], [0.019331, 0.119195, 0.950532]])
LUMINANCE = (0.2126, 0.7152, 0.0722)


def encode(light: np.ndarray) -> np.ndarray:
    return (1.055 * _power(light.clip(min=0.0031308), 1 / 2.4) - 0.055).clip(max=12.92 * light)


def decode(value: np.ndarray) -> np.ndarray:
    line, power = value / 12.92, _power((value.clip(min=0.04045) + 0.055) / 1.055, 2.4)
    return line + (value > 0.04045) * (power - line)


def _power(x: np.ndarray, exponent: float) -> np.ndarray:
    """Without AVX-512, NumPy takes logarithms and exponentials of several floats at once, but powers one by one."""
    return np.exp(np.log(x) * exponent)  # type: ignore[no-any-return]

"""Work across the three channels of (b, 3, h, w) light. On a CPU these are several times faster than reductions."""

import numpy as np
import torch
from torch import Tensor

from ..image.srgb import LUMINANCE


def strongest(light: Tensor) -> Tensor:
    red, green, blue = light.split(1, 1)
    return torch.maximum(red, green).clamp_(min=blue)


def weakest(light: Tensor) -> Tensor:
    red, green, blue = light.split(1, 1)
    return torch.minimum(red, green).clamp_(max=blue)


def luminance(light: Tensor) -> Tensor:
    red, green, blue = light.split(1, 1)
    return (red * LUMINANCE[0]).add_(green, alpha=LUMINANCE[1]).add_(blue, alpha=LUMINANCE[2])


def recolour(light: Tensor, matrix: np.ndarray) -> Tensor:
    """Apply a 3 x 3 matrix to the light, as for a change of primaries."""
    if np.abs(matrix - np.eye(3)).max() < 1e-9:
        return light
    return torch.einsum("ij,bjhw->bihw", torch.from_numpy(matrix.astype(np.float32)).to(light.device), light)

"""Change the primaries of linear light."""

import numpy as np
import torch
from torch import Tensor


def recolour(light: Tensor, matrix: np.ndarray) -> Tensor:
    """Apply a 3 x 3 matrix to (b, 3, h, w) light."""
    if np.abs(matrix - np.eye(3)).max() < 1e-9:
        return light
    return torch.einsum("ij,bjhw->bihw", torch.from_numpy(matrix.astype(np.float32)).to(light.device), light)

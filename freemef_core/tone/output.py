"""Turn indices into a grade's table into pixels of the type that was asked for."""

import cv2
import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor

from ..base.errors import FreeMEFError
from ..device.pixels import signed

PIXEL_TYPES = "float32", "float16", "float64", "uint8", "uint16"


def pixel_type(dtype: DTypeLike) -> np.dtype:
    """One of `PIXEL_TYPES`, from any way that NumPy has of naming it."""
    try:
        if (found := np.dtype(dtype)) in PIXEL_TYPES:
            return found
    except (TypeError, ValueError):
        found = dtype  # type: ignore[assignment]
    raise FreeMEFError(f"A picture cannot have the dtype {found}. Use one of: {', '.join(PIXEL_TYPES)}.")


class OutputTable:
    """Values in 0..1, kept on the device as floats or over the full range of an unsigned type."""

    def __init__(self, values: np.ndarray, dtype: np.dtype, device: torch.device) -> None:
        stored = (values * np.iinfo(dtype).max).round().astype(dtype) if dtype.kind == "u" else values.astype("f4")
        self.table = torch.tensor(signed(stored), device=device)

    def write(self, indices: Tensor, out: np.ndarray) -> None:
        """Look up (3, h, w) indices into (h, w, 3) pixels."""
        values = self.table.index_select(0, indices.flatten()).view(indices.shape)
        target = torch.from_numpy(signed(out))
        if values.device.type == "cpu" and values.dtype == target.dtype:
            cv2.merge(list(values.numpy()), signed(out))  # several times faster than PyTorch's copy
        else:
            target.copy_(values.permute(1, 2, 0).contiguous())

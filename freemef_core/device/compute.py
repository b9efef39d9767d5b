"""Where the work runs, and in what precision."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..base.errors import FreeMEFError

Device = str | torch.device


def pick_device(device: Device = "auto") -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    try:
        chosen = torch.device(next(kind for kind, there in available.items() if there) if device == "auto" else device)
    except (RuntimeError, TypeError):
        raise FreeMEFError(f"There is no device {device!r}. Use one of: auto, {', '.join(available)}.") from None
    if not available.get(chosen.type, True):
        raise FreeMEFError(f"PyTorch finds no {chosen.type} device here. Use the device auto or cpu.")
    return chosen


@dataclass(frozen=True)
class Compute:
    device: torch.device
    precision: str = "auto"

    def __post_init__(self) -> None:
        if self.precision not in ("auto", "float32"):
            raise FreeMEFError(f"There is no precision {self.precision!r}. Use auto or float32.")

    def tensor(self, maps: np.ndarray) -> Tensor:
        """An array of up to three axes as float32 (1, c, h, w) on the device."""
        return torch.from_numpy(maps).to(self.device).float().view(1, *[1] * (3 - maps.ndim), *maps.shape)

    def number(self, value: float) -> Tensor:
        return torch.full((1, 1, 1, 1), value, dtype=torch.float32, device=self.device)

    @contextmanager
    def running(self) -> Iterator[None]:
        """No gradients. NVIDIA cards run convolutions in TensorFloat-32 unless float32 is asked for."""
        exact = self.precision == "float32" and self.device.type == "cuda"
        with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False) if exact else nullcontext():
            yield

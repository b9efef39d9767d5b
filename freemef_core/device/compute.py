"""Where the work runs, and in what precision."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..base.errors import FreeMEFError
from .choice import Device as Device
from .choice import pick_device as pick_device

LARGE_BLOCK = 32_000_000  # bytes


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
        """No gradients. Unless float32 is asked for, the process's settings decide where TensorFloat-32 is used."""
        # glibc hands freed memory back to the system once there is twice as much as the largest block yet freed, up to
        # this size. Without one, each tile's maps would have their pages mapped and cleared again.
        np.empty(LARGE_BLOCK, np.uint8)
        exact = self.precision == "float32" and self.device.type == "cuda"
        with torch.no_grad(), _without_tf32() if exact else nullcontext():
            yield


@contextmanager
def _without_tf32() -> Iterator[None]:
    """Full float32 in convolutions and matrix products. The settings are the host's, so each is put back as it was.

    `cudnn.flags` will not do: it sets every flag of cuDNN, and it raises once the host has used `fp32_precision`.
    """
    backends = torch.backends
    with ExitStack() as undo:
        if hasattr(backends, "fp32_precision"):  # from PyTorch 2.9
            # A level that is unset shows its parent's value, and writing that back would set it. From the top down,
            # only the levels that have a value of their own are written.
            for level in (backends, backends.cudnn, backends.cudnn.conv, backends.cuda.matmul):  # type: ignore[attr-defined]
                if level.fp32_precision != "ieee":
                    undo.callback(setattr, level, "fp32_precision", level.fp32_precision)
                    level.fp32_precision = "ieee"
        else:
            undo.callback(setattr, backends.cudnn, "allow_tf32", backends.cudnn.allow_tf32)
            undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            backends.cudnn.allow_tf32 = False
            torch.set_float32_matmul_precision("highest")
        yield

"""How many pixels to work on at once, and what to do when that proves too many."""

import logging
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

import torch

from ..base.errors import FreeMEFError

T = TypeVar("T")

MAX_BYTES = 2**33  # larger pieces are no faster
_share: ContextVar[float] = ContextVar("share", default=1.0)

log = logging.getLogger(__name__)


def piece_size(device: torch.device, on_cpu: int, bytes_each: int) -> int:
    """A CPU's pieces are sized to stay in its cache, and a GPU's to take half of its free memory."""
    size = on_cpu if device.type == "cpu" else min(_free_bytes(device) // 2, MAX_BYTES) // bytes_each
    return max(1, int(size * _share.get()))


def retrying(work: Callable[[], T]) -> T:
    """Do the work, and if the device runs out of memory do it again in smaller pieces."""
    for share in (1, 1 / 4, 1 / 16, 1 / 64):
        token = _share.set(share)
        try:
            return work()
        except RuntimeError as error:
            # Apple's backend has no exception type of its own for this.
            if not isinstance(error, torch.OutOfMemoryError) and "MPS backend out of memory" not in str(error):
                raise
            log.warning("FreeMEF ran out of GPU memory, so it is trying again in smaller pieces.")
        finally:
            _share.reset(token)
    raise FreeMEFError("The GPU has too little free memory for this bracket. Free some, or use the device cpu.")


def _free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    return 2**31

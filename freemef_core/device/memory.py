"""How much of a device's memory a bracket needs, how many pixels to work on at once, and what to do if it runs out."""

import gc
import logging
from collections.abc import Callable
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from threading import RLock
from typing import TypeVar

import psutil
import torch

from ..base.errors import FreeMEFError
from ..image.frame import working_scale
from .choice import CPU, GPU_BACKENDS

T = TypeVar("T")

MAX_PIECE_BYTES = 2**31  # a band of 5 MP, so that a large card is not filled just because it is empty
USUAL_FREE_BYTES = 2**31  # taken for a device that cannot be asked
SHARES = 1, 1 / 4, 1 / 16, 1 / 64  # of the usual piece, in each attempt
FRAME_BYTES_PER_WORKING_PIXEL = 64  # a frame's features, weights and warp
# Only PyTorch's CUDA allocator is sure to raise `OutOfMemoryError`. The others are known by their messages.
_NO_MEMORY = (
    "out of memory",  # CUDA's and ROCm's `AcceleratorError`, Apple's backend and Intel's
    "alloc_failed",  # cuBLAS and cuDNN 8
    "allocation_failed",  # cuDNN 9
    "invalid buffer size",  # Apple's limit on one tensor
    "out_of_device_memory",  # Intel's driver
    "out_of_resources",  # the same
)

_share: ContextVar[float] = ContextVar("share", default=1.0)
_APPLE_LOCK = RLock()  # Apple's backend crashes when two threads use it at once

log = logging.getLogger(__name__)


class DeviceFullError(FreeMEFError):
    """Even the smallest pieces do not fit."""


def frames_memory(size: tuple[int, int], count: int, bytes_per_sample: int) -> int:
    """Bytes that `count` frames of this height and width hold on a GPU, beside the model's own `memory_needed`.

    A masked frame is held twice, and a frame may have a fourth channel of bytes that says where it holds data.
    """
    pixels = size[0] * size[1]
    working = FRAME_BYTES_PER_WORKING_PIXEL * pixels // working_scale(*size) ** 2
    return (count + 1) * (pixels * (3 * bytes_per_sample + 1) + working)


def piece_size(device: torch.device, on_cpu: int, bytes_each: int) -> int:
    """A CPU's pieces are sized to stay in its cache, and a GPU's to take half of its free memory."""
    size = on_cpu if device.type == "cpu" else min(free_bytes(device) // 2, MAX_PIECE_BYTES) // bytes_each
    return max(1, int(size * _share.get()))


def free_bytes(device: torch.device) -> int:
    """What a GPU could still give to this process, counting what PyTorch has cached."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    if device.type == "xpu":  # `mem_get_info` raises on some of Intel's GPUs
        return torch.xpu.get_device_properties(device).total_memory - torch.xpu.memory_allocated(device)
    if device.type == "mps":  # its memory is main memory, which the frames and other programs use too
        used = torch.mps.current_allocated_memory()
        cached = torch.mps.driver_allocated_memory() - used
        return min(torch.mps.recommended_max_memory() - used, psutil.virtual_memory().available + cached)
    return USUAL_FREE_BYTES


def on_device_or_cpu(
    work: Callable[[torch.device], T], device: torch.device, notify: Callable[[str], object] = log.warning
) -> T:
    """`work(device)`, or `work(CPU)` with a notice if the device has too little memory even for small pieces.

    All that touches the device belongs inside `work`, including the moves to it and back.
    """
    if device.type != "cpu":
        try:
            return retrying(lambda: work(device), device)
        except DeviceFullError:
            notify(f"The GPU ({device}) has too little free memory for this bracket, so the CPU did the work.")
    return work(CPU)


def retrying(work: Callable[[], T], device: torch.device) -> T:
    """Do the work, and if the device runs out of memory do it again in smaller pieces."""
    with _APPLE_LOCK if device.type == "mps" else nullcontext():
        for share in SHARES:
            token = _share.set(share)
            try:
                return work()
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
            finally:
                _share.reset(token)
            _release(device)  # only here, since the error's traceback holds the failed attempt's tensors
            if share == SHARES[0]:
                log.warning("FreeMEF ran out of GPU memory, so it is trying again in smaller pieces.")
    raise DeviceFullError("The GPU has too little free memory for this bracket. Free some, or use the device cpu.")


def is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error).lower() for sign in _NO_MEMORY)


def _release(device: torch.device) -> None:
    """Give back what a failed attempt took."""
    gc.collect()
    if device.type in GPU_BACKENDS:
        with suppress(RuntimeError):  # CUDA reports a failed allocation once more, at the next kernel
            torch.ones(1, device=device).cpu()
        with suppress(RuntimeError):
            GPU_BACKENDS[device.type].empty_cache()

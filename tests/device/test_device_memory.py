"""The estimate of a bracket's memory, and what happens when a GPU runs out."""

import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scenes import expose, landscape
from stand_ins import CPU, META, PretendGPU

from freemef_core import align_rssm, fuse_linear, guided_restore, load_exposure_stack, load_model, stack_images
from freemef_core.device import memory

GIB = 2**30
MESSAGES = [
    "CUDA error: out of memory",
    "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
    "MPS backend out of memory (MPS allocated: 9.05 GB)",
    "Invalid buffer size: 19.45 GB",
    "UR backend failed. UR backend returns:39 (UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY)",
]


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), *map(getattr(torch, "AcceleratorError", RuntimeError), MESSAGES)], ids=str
)
def test_running_out_of_memory_shrinks_the_pieces_and_says_so(error, caplog):
    def work():
        if (size := memory.piece_size(CPU, 1000, 1)) > 500:
            raise error
        return size

    assert memory.retrying(work, CPU) == 250
    assert "smaller pieces" in caplog.text
    assert memory.piece_size(CPU, 1000, 1) == 1000


def test_other_errors_are_not_retried():
    def work(device):
        tried.append(device)
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    tried = []
    with pytest.raises(RuntimeError, match="illegal"):
        memory.on_device_or_cpu(work, META)
    assert tried == [META]


def test_a_retry_has_the_failed_attempts_memory():
    def work():
        held = [torch.empty(600, dtype=torch.uint8, device=META)]
        held.append(held)  # a cycle, as closures and generators make
        return len(torch.empty(memory.piece_size(CPU, 800, 1), dtype=torch.uint8, device=META))

    with PretendGPU(capacity=1000):
        assert memory.retrying(work, META) == 200


@pytest.mark.parametrize("full_from", ["align_rssm", "guided_restore"])
def test_a_full_gpu_ends_on_the_cpu_with_a_notice(bracket, full_from):
    stack, expected = load_exposure_stack(bracket), fuse_linear(bracket, device="cpu")
    with PretendGPU(capacity=0 if full_from == "align_rssm" else GIB) as gpu:
        fused = align_rssm(stack, device=META)
        if full_from == "guided_restore":  # the meta device kept no values
            real = align_rssm(stack, device="cpu")
            fused, gpu.capacity = replace(real, compute=fused.compute), 0
        result = guided_restore(fused)
    assert [notice for notice in result.notices if "the CPU did the work" in notice] == [result.notices[-1]]
    np.testing.assert_array_equal(result.linear, expected.linear)


@pytest.mark.parametrize("count, dtype", [(2, np.uint8), (7, np.uint16)])
def test_the_estimate_covers_what_the_frames_hold(count, dtype):
    """Between pieces, what is left on the device is the weights and what belongs to the frames."""
    scene, stops = landscape(192, 256), np.linspace(-2, 2, count)
    stack = stack_images([expose(scene, stop, dtype=dtype) for stop in stops], ev=list(stops))
    with PretendGPU() as gpu:
        fused, held = align_rssm(stack, load_model(), align=False, device=META), []
        weights = gpu.used
        guided_restore(fused, mask=np.ones(stack.size), progress=lambda done: held.append(gpu.used - weights))
    tables = sum(frame.table.nbytes for frame in stack.frames)  # they do not grow with the frames' size
    estimate = memory.frames_memory(stack.size, count, np.dtype(dtype).itemsize)
    assert estimate / 4 < max(held) - tables < estimate


@pytest.mark.parametrize("available, expected", [(1, 2), (30, 8)])
def test_apples_free_memory_is_no_more_than_the_systems(monkeypatch, available, expected):
    for name, size in {"recommended_max": 10, "current_allocated": 2, "driver_allocated": 3}.items():
        monkeypatch.setattr(torch.mps, f"{name}_memory", lambda size=size: size * GIB)
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: SimpleNamespace(available=available * GIB))
    assert memory.free_bytes(torch.device("mps")) == expected * GIB


def test_one_thread_at_a_time_uses_apples_gpu():
    def work(device):
        steps.append("in")
        time.sleep(0.02)
        steps.append("out")

    steps = []
    threads = [threading.Thread(target=memory.on_device_or_cpu, args=(work, torch.device("mps"))) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert steps == ["in", "out"] * 3

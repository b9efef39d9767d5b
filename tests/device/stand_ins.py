"""Stand-ins for GPUs. The meta device has shapes and strides but no values."""

import weakref

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

CPU, META = torch.device("cpu"), torch.device("meta")
APPLE_INNER_SIZE = 32_767  # from here on, its matrix products are wrong


def is_packed(tensor):
    return tensor.is_contiguous() or tensor.is_contiguous(memory_format=torch.channels_last)


class PretendGPU(TorchDispatchMode):
    """Every operator must find all its tensors on the meta device, and keep clear of the faults of Apple's backend.

    It counts the bytes in use, and runs out at `capacity`.
    """

    def __init__(self, capacity=float("inf")):
        super().__init__()
        self.operators, self.capacity, self.peak, self.used, self._seen = set(), capacity, 0, 0, weakref.WeakSet()

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        options, name = options or {}, operator.overloadpacket.__name__
        tensors = [x for x in tree_leaves((arguments, options)) if isinstance(x, torch.Tensor)]
        if any(x.is_meta for x in tensors):
            if name == "_to_copy" and options.get("device") == CPU:
                return torch.ones(arguments[0].shape, dtype=options.get("dtype") or arguments[0].dtype)
            if name == "copy_" and not arguments[0].is_meta:
                return arguments[0].fill_(1)
            self._check(name, tensors)
        result = operator(*arguments, **options)
        for tensor in [*tensors, *tree_leaves(result)]:
            if isinstance(tensor, torch.Tensor) and tensor.is_meta:
                self._count(tensor.untyped_storage())
        return result

    def _check(self, name, tensors):
        assert all(x.is_meta or x.ndim == 0 for x in tensors), f"{name} mixes devices"
        assert not any(x.is_meta and x.dtype in (torch.float64, torch.uint16) for x in tensors), f"{name}: no such type"
        if name == "convolution":
            assert all(map(is_packed, tensors[:2])), f"a convolution of a slice shaped {tensors[0].shape}"
        if name in ("mm", "bmm"):
            assert tensors[0].shape[-1] < APPLE_INNER_SIZE
        self.operators.add(name)

    def _count(self, storage):
        if storage not in self._seen:
            if self.used + storage.nbytes() > self.capacity:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            self._seen.add(storage)
            self._add(storage.nbytes())
            weakref.finalize(storage, self._add, -storage.nbytes())

    def _add(self, size):
        self.used += size
        self.peak = max(self.peak, self.used)


def pretend_cards(monkeypatch, cuda=(), targets=("sm_75", "sm_86", "compute_90"), xpu=0, mps=False):
    """Have PyTorch report these GPUs: each CUDA card's capability, and what the build was compiled for."""
    for backend, count in ((torch.cuda, len(cuda)), (torch.xpu, xpu)):
        monkeypatch.setattr(backend, "is_available", lambda count=count: count > 0)
        monkeypatch.setattr(backend, "device_count", lambda count=count: count)
        monkeypatch.setattr(backend, "current_device", lambda: 0)
        monkeypatch.setattr(backend, "get_device_name", lambda device: "Pretend card")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: cuda[device.index or 0])
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: list(targets))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(torch.version, "hip", None)

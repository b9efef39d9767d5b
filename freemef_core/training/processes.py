"""The processes that train together under torchrun."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed, nn

from ..device.compute import Device, pick_device


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    size: int = 1

    def wait(self) -> None:
        if self.size > 1:
            distributed.barrier()

    def sharing(self, module: nn.Module) -> nn.Module:
        """The module, with its gradients averaged over the processes."""
        return nn.parallel.DistributedDataParallel(module) if self.size > 1 else module


ALONE = Processes(torch.device("cpu"))


@contextmanager
def joined(device: Device) -> Iterator[Processes]:
    on = pick_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Processes(on)
        return
    if on.type == "cuda":
        torch.cuda.set_device(on := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
    distributed.init_process_group("nccl" if on.type == "cuda" else "gloo", timeout=timedelta(hours=2))
    try:
        yield Processes(on, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()

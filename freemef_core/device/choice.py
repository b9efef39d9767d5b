"""Which device the work runs on."""

import logging
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType

import torch

from ..base.errors import FreeMEFError

Device = str | torch.device

CPU = torch.device("cpu")
# In the order that "auto" prefers them. AMD's cards go by the name cuda too.
GPU_BACKENDS: dict[str, ModuleType] = {"cuda": torch.cuda, "xpu": torch.xpu, "mps": torch.mps}
_GET_A_BUILD = "Install a build for it from https://pytorch.org/get-started/locally/."

_faults: dict[tuple[str, int], str] = {}  # the notice for each device that is passed over
_told: set[str] = set()  # the notices that have been given out

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Choice:
    device: torch.device
    notices: tuple[str, ...] = ()  # why each GPU that was passed over is not used


def pick_device(device: Device = "auto") -> torch.device:
    """`choose`, for a caller that has no result to put notices in. Those that are new go to the log."""
    told, choice = set(_told), choose(device)
    for notice in choice.notices:
        if notice not in told:
            log.warning(notice)
    return choice.device


def choose(device: Device = "auto") -> Choice:
    """The device that is named, or the first GPU for "auto". A GPU that cannot do the work is passed over."""
    notices: list[str] = []
    for candidate in gpus() if device == "auto" else [_named(device)]:
        fault = _faults.get(_key(candidate)) or _missing_kernels(candidate)
        if fault is None:
            return Choice(candidate, tuple(notices))
        notices.append(fault)
        distrust(candidate, fault)
        _told.add(fault)
    return Choice(CPU, tuple(notices))


def distrust(device: torch.device, notice: str) -> None:
    """Pass this device over until the process ends."""
    _faults[_key(device)] = notice


def gpus() -> Iterator[torch.device]:
    """Every GPU that PyTorch finds. Of several cards, the one that the process has made current comes first."""
    for kind, backend in GPU_BACKENDS.items():
        count = _count(kind)
        first = backend.current_device() if count > 1 else 0
        yield from (torch.device(kind, (first + step) % count) for step in range(count))


def describe(device: torch.device) -> str:
    """Such as "cuda:0 (NVIDIA GeForce RTX 4070)"."""
    if device.type in ("cuda", "xpu"):
        return f"{device} ({GPU_BACKENDS[device.type].get_device_name(device)})"
    return str(device)


def idle_card_advice() -> str:
    """A line for a computer that has NVIDIA's driver and a PyTorch that cannot use it. Otherwise it is empty."""
    if shutil.which("nvidia-smi") is None or _count("cuda"):
        return ""
    return f"PyTorch {torch.__version__} cannot use this computer's NVIDIA card. {_GET_A_BUILD}"


def _count(kind: str) -> int:
    if kind == "mps":
        return int(torch.backends.mps.is_available())
    return GPU_BACKENDS[kind].device_count() if GPU_BACKENDS[kind].is_available() else 0


def _key(device: torch.device) -> tuple[str, int]:
    return device.type, device.index or 0


def _named(name: Device) -> torch.device:
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        raise FreeMEFError(f"There is no device {name!r}. Use one of: auto, cpu, {', '.join(GPU_BACKENDS)}.") from None
    if device.type in GPU_BACKENDS and (device.index or 0) >= _count(device.type):
        raise FreeMEFError(f"PyTorch finds no {device} device here. Use the device auto or cpu.")
    return device


def _missing_kernels(device: torch.device) -> str | None:
    """A notice for an NVIDIA card that this build has no code for. PyTorch counts such a card as available.

    Compiled code (sm_86) runs on later cards of the same major version, and PTX (compute_86) on all later cards.
    """
    if device.type != "cuda" or torch.version.hip or not (targets := torch.cuda.get_arch_list()):
        return None
    capability = torch.cuda.get_device_capability(device)
    for target in targets:
        built_for = divmod(int("".join(filter(str.isdigit, target))), 10)
        if built_for <= capability and (target.startswith("compute") or built_for[0] == capability[0]):
            return None
    return f"{describe(device)} is not used, because PyTorch {torch.__version__} does not support it. {_GET_A_BUILD}"

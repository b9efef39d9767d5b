"""ComfyUI's device, memory management, progress bar and previews."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import comfy.model_management
import comfy.model_patcher
import comfy.utils
import numpy as np
import torch
from comfy_api.latest import ui

import freemef_core
from freemef_core.base.progress import Progress

from . import folders

TYPICAL_BRACKET = (4000, 6000), 5, 2  # height and width, frames, and bytes per sample: five RAW files of 24 MP


def device(choice: str = "auto") -> torch.device:
    """The device that a node's `device` input names. "auto" is the host's own, and so is its kind: cuda for cuda:1."""
    hosts = comfy.model_management.get_torch_device()
    return hosts if choice in ("auto", hosts.type) else torch.device(choice)


def managed_model(name: str) -> Any:
    """A network in the host's hands, which may move it off the device when it needs the room."""
    return _managed(folders.model_source(name), folders.model_fingerprint(name))


@lru_cache(maxsize=2)
def _managed(name: str | Path, fingerprint: str) -> Any:
    with torch.inference_mode(False):  # the host moves parameters outside inference mode too
        network = freemef_core.load_model(name)
    offload = comfy.model_management.unet_offload_device()
    return comfy.model_patcher.ModelPatcher(network, load_device=device(), offload_device=offload)


def make_ready(patcher: Any, stack: "freemef_core.ExposureStack | None", on: torch.device) -> None:
    """Bring a managed network to the host's device, with room for this bracket, or for a typical one if it is None.

    If the work is to run `on` another device, the host's models stay where they are.
    """
    from freemef_core.device.memory import frames_memory

    if not _is_hosts(on):
        return
    size, count, depth = TYPICAL_BRACKET
    if stack is not None:
        size, count, depth = stack.size, len(stack.frames), max(frame.pixels.itemsize for frame in stack.frames)
    needed = patcher.model.memory_needed(size[0] * size[1]) + frames_memory(size, count, depth)
    comfy.model_management.load_models_gpu([patcher], memory_required=needed, force_full_load=True)


def _is_hosts(on: torch.device) -> bool:
    return (on.type, on.index or 0) == (device().type, device().index or 0)


def progress_bar() -> Progress:
    """The node's bar. The host raises from it when the user presses Cancel."""
    bar = comfy.utils.ProgressBar(100)

    def advance(done: float) -> None:
        comfy.model_management.throw_exception_if_processing_interrupted()
        bar.update_absolute(round(100 * done))

    return advance


def as_batch(*pictures: np.ndarray) -> torch.Tensor:
    """An IMAGE or a MASK, from floats or uint8."""
    batch = torch.from_numpy(pictures[0][None] if len(pictures) == 1 else np.stack(pictures))
    management = comfy.model_management
    return (batch / 255 if batch.dtype == torch.uint8 else batch).to(
        management.intermediate_device(), management.intermediate_dtype()
    )


def as_arrays(batch: torch.Tensor) -> list[np.ndarray]:
    """The pictures of an IMAGE or a MASK. They may share its memory, so they are only to be read."""
    return list(batch.detach().cpu().float().numpy())


def painted(mask: torch.Tensor | None) -> np.ndarray | None:
    """A MASK's first picture. None if nothing is painted, for which Load Image gives a blank 64 x 64 mask."""
    return None if mask is None or not mask.any() else as_arrays(mask.reshape(-1, *mask.shape[-2:]))[0]


def preview(picture: np.ndarray) -> Any:
    """A picture to show on the node."""
    return ui.PreviewImage(as_batch(picture))

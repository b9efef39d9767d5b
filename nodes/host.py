"""ComfyUI's folders, device, memory management and progress bar."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import comfy.model_management
import comfy.model_patcher
import comfy.utils
import folder_paths
import numpy as np
import torch

from freemef_core.errors import FreeMEFError
from freemef_core.progress import Progress

MODEL_FOLDER = "freemef"
BUNDLED = "bundled"


def register_model_folder() -> None:
    folder_paths.add_model_folder_path(MODEL_FOLDER, str(Path(folder_paths.models_dir) / MODEL_FOLDER))


def model_names() -> list[str]:
    files = folder_paths.get_filename_list(MODEL_FOLDER)
    return [BUNDLED, *(name for name in files if name.lower().endswith((".safetensors", ".pth", ".pt")))]


def model_path(name: str) -> Path:
    if name not in model_names():
        raise FreeMEFError(f"There is no model {name}. Put it in models/{MODEL_FOLDER}, or choose {BUNDLED}.")
    return Path(folder_paths.get_full_path_or_raise(MODEL_FOLDER, name))


def input_folder() -> Path:
    return Path(folder_paths.get_input_directory())


def contained(name: str | Path) -> Path:
    """The path that a widget's value names, provided that it stays in the host's own folders."""
    relative, base = folder_paths.annotated_filepath(str(name))
    root = Path(base or input_folder())
    if not (root / relative).resolve().is_relative_to(root.resolve()):
        raise FreeMEFError(f"{name} is outside ComfyUI's input folder. Upload it, or copy it there.")
    return root / relative


def fingerprint(paths: Iterable[Path]) -> str:
    """Changes when any of the files does, without reading 24 MP frames on every run."""
    stats = ((path, path.stat()) for path in paths if path.exists())
    return repr([(str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in stats])


def device() -> torch.device:
    return comfy.model_management.get_torch_device()


def manage(network: torch.nn.Module) -> Any:
    """Hand a network to the host, which may then move it off the device when it needs the room."""
    offload = comfy.model_management.unet_offload_device()
    return comfy.model_patcher.ModelPatcher(network, load_device=device(), offload_device=offload)


def make_ready(patcher: Any, size: tuple[int, int]) -> None:
    """Bring a managed network to the device, with room to work on frames of this size."""
    needed = patcher.model.memory_needed(size[0] * size[1])
    comfy.model_management.load_models_gpu([patcher], memory_required=needed, force_full_load=True)


def progress_bar() -> Progress:
    """The node's bar. The host raises from it when the user presses Cancel."""
    bar = comfy.utils.ProgressBar(100)
    return lambda done: bar.update_absolute(round(100 * done))


def as_image(pixels: np.ndarray) -> torch.Tensor:
    management = comfy.model_management
    return torch.from_numpy(pixels)[None].to(management.intermediate_device(), management.intermediate_dtype())

"""Find, recognise, load and save models."""

import json
import os
import pickle
from collections.abc import Mapping
from importlib import resources
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from ..base.errors import FreeMEFError
from ..files.atomic import replacing
from .bundled.network import WeighingNetwork
from .paper.network import PictureNetwork, from_authors_layout

BUNDLED = "bundled"
FORMAT_VERSION = 1
FOLDER, FILE = "model", "model.safetensors"  # in a training run's folder

Model = WeighingNetwork | PictureNetwork


def load_model(name: str | os.PathLike[str] = BUNDLED) -> Model:
    """Load "bundled", a safetensors or .pth file, a training run's folder, or hf://OWNER/REPO/FILE.

    Its tensors say which network it is.
    """
    path = _locate(name)
    try:
        tensors = _read_tensors(path)
        model: Model
        if "G.output.weight" in tensors:
            model, tensors = PictureNetwork(as_released=True), from_authors_layout(tensors)
        elif "embed.weight" in tensors:
            model = PictureNetwork(as_released="support_fem.0.weight" in tensors)
        else:
            width, fine = tensors["coarsen.weight"].shape[:2]
            model = WeighingNetwork(fine, width)
        model.load_state_dict(tensors)
    except (safetensors.SafetensorError, pickle.UnpicklingError, EOFError, OSError, *_WRONG_CONTENTS):
        raise FreeMEFError(
            f"{path.name} is not a FreeMEF model. Use {BUNDLED}, one from `freemef train`, or the authors' FreeMEF.pth."
        ) from None
    return model.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload, no-any-return]


def as_model(model: Model | str | os.PathLike[str]) -> Model:
    return model if isinstance(model, Model) else load_model(model)


def save_model(tensors: Mapping[str, Tensor], path: Path, training: Mapping[str, object]) -> None:
    """Write a network, with a record of how it was trained."""
    metadata = {"freemef_format": str(FORMAT_VERSION), "training": json.dumps(training)}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.torch.save({name: x.cpu().contiguous() for name, x in tensors.items()}, metadata))


# What unpickling, or reading a state dict, raises when a file holds something else.
_WRONG_CONTENTS = (RuntimeError, LookupError, ValueError, TypeError, AttributeError)


def _locate(name: str | os.PathLike[str]) -> Path:
    if name == BUNDLED:
        return Path(str(resources.files(__package__) / "bundled" / "freemef.safetensors"))
    if isinstance(name, str) and name.startswith("hf://"):
        return _download(name)
    for path in (Path(name), Path(name, FILE), Path(name, FOLDER, FILE)):
        if path.is_file():
            return path
    raise FreeMEFError(f"There is no model file {name}. Give {BUNDLED}, a file's path, or hf://OWNER/REPO/FILE.")


def _download(name: str) -> Path:
    import huggingface_hub  # slow to import, and seldom needed

    parts = name.removeprefix("hf://").split("/", 2)
    if len(parts) < 2 or not all(parts):
        raise FreeMEFError(f"{name} does not name a file. Write hf://OWNER/REPO/FILE.")
    try:
        return Path(huggingface_hub.hf_hub_download("/".join(parts[:2]), [*parts, FILE][2]))
    except Exception as error:  # the HTTP library under huggingface_hub, and so its errors, changes between releases
        cause = str(error).strip().partition("\n")[0]
        raise FreeMEFError(f"{name} cannot be fetched ({cause}). Check the name and your connection.") from error


def _read_tensors(path: Path) -> dict[str, Tensor]:
    if path.suffix.lower() != ".safetensors":
        stored = torch.load(path, map_location="cpu", weights_only=True)
        return dict(stored.get("params", stored))  # the authors' results come from `params`, not `params_ema`
    with safetensors.safe_open(path, "pt") as file:
        if int((file.metadata() or {}).get("freemef_format", FORMAT_VERSION)) > FORMAT_VERSION:
            raise FreeMEFError(f"{path.name} was made by a newer FreeMEF. Update FreeMEF to use it.")
    return safetensors.torch.load_file(path)

"""Find, recognise, load and save models."""

import json
import os
import pickle
import zlib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from ..base.errors import FreeMEFError
from ..base.options import BUNDLED
from ..files.atomic import replacing
from .bundled.model import BundledModel
from .interface import Model
from .paper.model import PaperModel
from .paper.network import from_authors_layout

FORMAT_VERSION = 3
ADDED_PARTS = "restorer.", "inpainter."  # by format 2, with the checksum, and by format 3
FOLDER, FILE = "model", "model.safetensors"  # in a training run's folder
MAX_ZEROS = 0.05  # of a model's weights; an untrained one has under 2 %


def load_model(name: str | os.PathLike[str] = BUNDLED) -> Model:
    """Load "bundled", a safetensors or .pth file, a training run's folder, or hf://OWNER/REPO/FILE.

    Its tensors say which network it is.
    """
    path = locate(name)
    try:
        tensors = _read_tensors(path)
        model: Model
        if "G.output.weight" in tensors:
            model, tensors = PaperModel(as_released=True), from_authors_layout(tensors)
        elif "embed.weight" in tensors:
            model = PaperModel(as_released="support_fem.0.weight" in tensors)
        else:
            width, fine = tensors["coarsen.weight"].shape[:2]
            model = BundledModel(fine, width)
        model.load_state_dict(migrated(tensors, model))
    except (safetensors.SafetensorError, pickle.UnpicklingError, EOFError, OSError, *_WRONG_CONTENTS):
        raise FreeMEFError(
            f"{path.name} is not a FreeMEF model. Use {BUNDLED}, one from `freemef train`, or the authors' FreeMEF.pth."
        ) from None
    weights = np.concatenate([tensor.detach().float().numpy().ravel() for tensor in tensors.values()])
    if not np.isfinite(weights).all() or (weights == 0).mean() > MAX_ZEROS:
        raise _damaged(path)
    return model.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload, no-any-return]


def migrated(tensors: Mapping[str, Tensor], model: torch.nn.Module) -> dict[str, Tensor]:
    """Tensors of any format, for a newly made `model` to load.

    An older format gets the parts that it lacks from that model, in which they are untrained and change nothing.
    """
    lacking = tuple(part for part in ADDED_PARTS if not any(name.startswith(part) for name in tensors))
    return {**tensors, **{name: x for name, x in model.state_dict().items() if name.startswith(lacking)}}


def as_model(model: Model | str | os.PathLike[str]) -> Model:
    return model if isinstance(model, Model) else load_model(model)


def save_model(tensors: Mapping[str, Tensor], path: Path, training: Mapping[str, object]) -> None:
    """Write a network, with a record of how it was trained."""
    stored = {name: x.detach().cpu().contiguous() for name, x in tensors.items()}
    metadata = {"freemef_format": str(FORMAT_VERSION), "training": json.dumps(training), "crc32": _checksum(stored)}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.torch.save(stored, metadata))


# What unpickling, or reading a state dict, raises when a file holds something else.
_WRONG_CONTENTS = (RuntimeError, LookupError, ValueError, TypeError, AttributeError)


def locate(name: str | os.PathLike[str]) -> Path:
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
        metadata = file.metadata() or {}
    if int(metadata.get("freemef_format", FORMAT_VERSION)) > FORMAT_VERSION:
        raise FreeMEFError(f"{path.name} was made by a newer FreeMEF. Update FreeMEF to use it.")
    tensors = safetensors.torch.load_file(path)
    if "crc32" in metadata and metadata["crc32"] != _checksum(tensors):
        raise _damaged(path)
    return tensors


def _checksum(tensors: Mapping[str, Tensor]) -> str:
    crc = 0
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].float().numpy().tobytes(), crc)
    return f"{crc:08x}"


def _damaged(path: Path) -> FreeMEFError:
    return FreeMEFError(f"The weights in {path.name} are damaged. Copy or download it again.")

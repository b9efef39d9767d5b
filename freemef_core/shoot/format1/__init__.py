"""Recognise the batch records of FreeMEF 0.1.0, which name no format.

Their recipe is one SHA-256 chain over the options as text, the model's tensors and the frames. It can be checked only
by making it again, so the weights that 0.1.0 bundled are kept here as data, with the order in which it hashed them.
"""

import hashlib
from collections.abc import Iterable, Sequence
from importlib import resources
from pathlib import Path

import safetensors.torch
from torch import Tensor

from ...base.options import BUNDLED
from ...pipeline import Pipeline
from ..ledger import checksum
from ..recipe import model_file

_SETTINGS = "reference", "ev", "align", "deghost", "precision"
_LOOK = "name", "exposure", "highlights", "shadows", "contrast", "saturation", "temperature", "tint"
_DELIVERY = "depth", "quality", "long_edge", "gain_map", "strip_metadata"
_OPTIONS = (
    "Job(model='', reference={reference!r}, ev={ev}, align={align}, deghost={deghost}, mask=None, mask_frame=None, "
    "device='', precision={precision!r}, look=Look(name={name!r}, exposure={exposure}, highlights={highlights}, "
    "shadows={shadows}, contrast={contrast}, saturation={saturation}, temperature={temperature}, tint={tint}), "
    "delivery=Delivery(depth={depth}, quality={quality}, long_edge={long_edge}, gain_map={gain_map}, "
    "strip_metadata={strip_metadata}), anchor=None)"
)


def starts_of_recipes(pipeline: Pipeline, locked_to: Sequence[Path] = ()) -> list[str]:
    """The chain's first link, as the command line made it and as the node did. Empty if 0.1.0 lacked an option."""
    tables = (pipeline.settings, _SETTINGS), (pipeline.look, _LOOK), (pipeline.delivery, _DELIVERY)
    if any(table.changes().keys() - {*names, "model", "device"} for table, names in tables):
        return []
    values = {name: getattr(table, name) for table, names in tables for name in names}
    as_floats = values | {name: float(values[name]) for name in ("deghost", *_LOOK[1:])}
    digests = [hashlib.sha256(_OPTIONS.format(**each).encode()) for each in (values, as_floats)]
    for tensor in _tensors(pipeline):
        for digest in digests:
            digest.update(tensor.detach().cpu().contiguous().numpy().data)
    anchor = checksum(locked_to) if locked_to else ""
    return [digest.hexdigest() + anchor for digest in digests]


def is_recipe(recipe: object, starts: Sequence[str], files: Sequence[Path]) -> bool:
    """Whether a record's recipe is that of these frames, after one of `starts_of_recipes`."""
    for link in starts:
        for file in files:
            link = checksum([file], salt=link)
        if link == recipe:
            return True
    return False


def _tensors(pipeline: Pipeline) -> Iterable[Tensor]:
    """A model like the bundled one is hashed as its file stores it, since loading may migrate it."""
    is_bundled = pipeline.settings.model == BUNDLED
    path = _data("weights.safetensors") if is_bundled else model_file(pipeline)
    stored = safetensors.torch.load_file(path) if path.suffix.lower() == ".safetensors" else {}
    order = _data("order.txt").read_text(encoding="ascii").split()
    if stored.keys() == set(order):
        return [stored[name].float() for name in order]
    return pipeline.model.state_dict().values()


def _data(name: str) -> Path:
    return Path(str(resources.files(__package__) / name))

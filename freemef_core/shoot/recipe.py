"""What an output of a batch is made from: its frames, and only those options that affect it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..base.options import BUNDLED
from ..files.formats import LINEAR, output_format
from ..files.header import explained
from ..models.storage import locate
from ..pipeline import Pipeline
from .ledger import checksum

ALGORITHM = 3  # raise it when a release gives other pictures from the same recipe, as new bundled weights do

_ONLY_FOR = {"quality": "JPEG", "gain_map": "JPEG", "exr_space": "EXR"}  # the options that one format alone heeds

Recipe = dict[str, Any]


def model_file(pipeline: Pipeline) -> Path:
    return locate(pipeline.settings.model)


def frame_checksums(files: Sequence[Path]) -> dict[Path, str]:
    sums = {}
    for path in files:
        with explained(path):
            sums[path] = checksum([path])
    return sums


def run_recipe(pipeline: Pipeline, locked_to: Sequence[Path] = ()) -> Recipe:
    """The part that all outputs of a run share.

    Options at their defaults are left out, so a new option changes no recipe. Files count by their contents, and the
    device does not count.
    """
    settings, look = pipeline.settings.changes(), pipeline.look.changes()
    settings.pop("device", None)
    if "ev" in settings:
        settings["ev"] = sorted(settings["ev"])
    if pipeline.settings.model != BUNDLED:
        settings["model"] = checksum([model_file(pipeline)])
    elif look.get("name") == "natural":  # the bundled model's own look
        del look["name"]
    anchor = sorted(frame_checksums(locked_to).values())
    return {"settings": settings, "locked_to": anchor, "look": look, "delivery": pipeline.delivery.changes()}


def output_recipe(shared: Recipe, frames: dict[Path, str], suffix: str) -> Recipe:
    """The recipe of one output, as it reads back from JSON. `frames` is from `frame_checksums`."""
    reference = shared["settings"].get("reference", "")
    named = [digest for path, digest in frames.items() if path.name == Path(reference).name]
    kind, delivery = output_format(Path(f"NAME{suffix}")), dict(shared["delivery"])
    if delivery.get("depth") not in kind.depths[1:]:  # the format has no such depth, or has it by default
        delivery.pop("depth", None)
    if kind.depths == (LINEAR,):
        delivery.pop("colour_space", None)
    recipe = shared | {
        "frames": sorted(frames.values()),
        "settings": shared["settings"] | ({"reference": named[0]} if named else {}),
        "look": {} if kind.depths == (LINEAR,) else shared["look"],
        "delivery": {name: value for name, value in delivery.items() if _ONLY_FOR.get(name, kind.name) == kind.name},
    }
    return dict(json.loads(json.dumps(recipe, default=str)))

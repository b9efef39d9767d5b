"""The ComfyUI workflow that repeats what a visitor did."""

import hashlib
import json
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import cv2

from freemef_core.base.look import Look
from freemef_core.base.options import ALIGN, LOAD, RESTORE, Delivery, Settings

from .choices import Choices

# Each node's own widgets, and the rows that follow them, in the order that a workflow stores their values.
WIDGETS = {
    "FreeMEF_LoadExposureStack": (["files", "folder"], Settings.widgets(LOAD)),
    "FreeMEF_AlignRSSM": ([], Settings.widgets(ALIGN)),
    "FreeMEF_GuidedRestore": ([], Settings.widgets(RESTORE)),
    "FreeMEF_ToneMap": ([], Look.widgets()),
    "FreeMEF_SavePicture": (["filename_prefix", "format"], Delivery.widgets()),
}
# The node and the input that each kind of mask goes to.
_MASK_INPUTS = {"mask": "FreeMEF_GuidedRestore", "area_mask": "FreeMEF_ToneMap"}
_MASK_NODE_SIZE = 300, 330
_GAP = 70  # between nodes


def write_bundle(path: Path, choices: Choices, size: tuple[int, int]) -> None:
    """A zip to unpack in ComfyUI's input folder: one folder with the workflow, its masks, and its frames.

    The frames stay out when metadata is to be stripped. `size` is the picture's height and width.
    """
    recipe = choices.recipe(choices.shown)
    shown = {**choices.controls, "reference": recipe.settings.reference}
    masks = {"area_mask": choices.area_mask(choices.shown, size)}
    for file, mask in recipe.masks(size).items():
        masks["mask"], shown["mask_frame"] = mask, file.name
    pictures = {name: cv2.imencode(".png", mask)[1].tobytes() for name, mask in masks.items() if mask is not None}
    # The name follows the content, so that one bundle never replaces another's frames or masks.
    content = b"".join([*(f"{file.parent.name}{file.name}".encode() for file in recipe.files), *pictures.values()])
    folder = f"freemef-{hashlib.sha256(content).hexdigest()[:8]}"
    frames = {f"{folder}/frames/{file.name}": file for file in recipe.files}
    with ZipFile(path, "w") as bundle:
        names = {name: f"{folder}/{name}.png" for name in pictures}
        bundle.writestr(f"{folder}/workflow.json", matching_workflow({**shown, "files": "\n".join(frames)}, names))
        for name, picture in pictures.items():
            bundle.writestr(names[name], picture)
        if not choices.delivery.strip_metadata:
            for name, file in frames.items():
                bundle.write(file, name)


def matching_workflow(shown: Mapping[str, object], masks: Mapping[str, str] | None = None) -> str:
    """The basic workflow as JSON, with the widgets' values that `shown` names and the defaults for the others.

    `masks` names the file for each mask input that has one.
    """
    workflow = json.loads((resources.files("freemef_workflows") / "Fuse a bracket.json").read_bytes())
    for node in workflow["nodes"]:
        if node["type"] in WIDGETS:
            own, options = WIDGETS[node["type"]]
            defaults = dict(zip(own, node["widgets_values"], strict=False))
            defaults |= {option.widget_name: option.to_widget(option.default) for option in options}
            node["widgets_values"] = [
                default if shown.get(name) is None else shown[name] for name, default in defaults.items()
            ]
    for name, file in (masks or {}).items():
        _connect_mask(workflow, name, file)
    return json.dumps(workflow, indent=2)


def _connect_mask(workflow: dict[str, Any], name: str, file: str) -> None:
    """Add the host's own mask loader below the node that takes this mask."""
    target = next(node for node in workflow["nodes"] if node["type"] == _MASK_INPUTS[name])
    if name not in [socket["name"] for socket in target["inputs"]]:
        target["inputs"].append({"name": name, "type": "MASK"})
    slot = [socket["name"] for socket in target["inputs"]].index(name)
    workflow["last_node_id"] = number = workflow["last_node_id"] + 1
    workflow["last_link_id"] = target["inputs"][slot]["link"] = link = workflow["last_link_id"] + 1
    workflow["links"].append([link, number, 0, target["id"], slot, "MASK"])
    bottom = max(node["pos"][1] + node["size"][1] for node in workflow["nodes"] if node["type"] in WIDGETS)
    workflow["nodes"].append(
        {
            "id": number,
            "type": "LoadImageMask",
            "pos": [target["pos"][0] - _MASK_NODE_SIZE[0] - _GAP, bottom + _GAP],
            "size": _MASK_NODE_SIZE,
            "flags": {},
            "order": 0,
            "mode": 0,
            "inputs": [],
            "outputs": [{"name": "MASK", "type": "MASK", "links": [link]}],
            "properties": {},
            "widgets_values": [file, "red"],
        }
    )

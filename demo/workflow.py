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
_MASK_NODE_SIZE = 300, 330
_GAP = 70  # between nodes

Node = dict[str, Any]


def write_bundle(path: Path, choices: Choices, size: tuple[int, int]) -> None:
    """A zip to unpack in ComfyUI's input folder: a folder with the workflow and its frames, and the masks.

    These lie beside the folder, since the editor marks a mask in a subfolder as missing.
    The frames stay out when metadata is to be stripped. `size` is the picture's height and width.
    """
    recipe = choices.recipe(choices.shown)
    shown = {**choices.controls, "reference": recipe.settings.reference}
    areas = {frame.name: (f"mask-{i}.png", mask) for i, (frame, mask) in enumerate(recipe.masks(size).items(), 1)}
    masks = {**dict(areas.values()), "area_mask.png": choices.area_mask(choices.shown, size)}
    pictures = {name: cv2.imencode(".png", mask)[1].tobytes() for name, mask in masks.items() if mask is not None}
    # The name follows the content, so that one bundle never replaces another's frames or masks.
    content = b"".join([*(f"{file.parent.name}{file.name}".encode() for file in recipe.files), *pictures.values()])
    folder = f"freemef-{hashlib.sha256(content).hexdigest()[:8]}"
    frames = {f"{folder}/frames/{file.name}": file for file in recipe.files}
    workflow = matching_workflow(
        {**shown, "files": "\n".join(frames)},
        {frame: f"{folder}-{name}" for frame, (name, _) in areas.items()},
        f"{folder}-area_mask.png" if "area_mask.png" in pictures else None,
    )
    with ZipFile(path, "w") as bundle:
        bundle.writestr(f"{folder}/workflow.json", workflow)
        for name, picture in pictures.items():
            bundle.writestr(f"{folder}-{name}", picture)
        if not choices.delivery.strip_metadata:
            for name, file in frames.items():
                bundle.write(file, name)


def matching_workflow(
    shown: Mapping[str, object], areas: Mapping[str, str] | None = None, area_mask: str | None = None
) -> str:
    """The basic workflow as JSON, with the widgets' values that `shown` names and the defaults for the others.

    `areas` names a mask's file for each frame that gives an area, and `area_mask` is the file for Tone Map's mask.
    """
    workflow = json.loads((resources.files("freemef_workflows") / "Fuse a bracket.json").read_bytes())
    ours = {node["type"]: node for node in workflow["nodes"] if node["type"] in WIDGETS}
    for node in ours.values():
        node["widgets_values"] = _values(node, shown)
    align, restore, tone = (ours[f"FreeMEF_{name}"] for name in ("AlignRSSM", "GuidedRestore", "ToneMap"))
    top = max(node["pos"][1] + node["size"][1] for node in ours.values()) + _GAP
    if area_mask:
        _connect(workflow, _add(workflow, _mask_loader(area_mask), tone["pos"][0], top), tone, "area_mask")
    for i, (frame, file) in enumerate((areas or {}).items()):
        if i:  # each further frame gets a Guided Restore of its own, in a row below
            earlier, restore = restore, _add(workflow, restore, restore["pos"][0], top)
            _connect(workflow, align, restore, "fused")
            _connect(workflow, earlier, restore, "earlier")
            _connect(workflow, restore, tone, "result")
        restore["widgets_values"] = _values(restore, {**shown, "mask_frame": frame})
        _connect(workflow, _add(workflow, _mask_loader(file), align["pos"][0], top), restore, "mask")
        top += restore["size"][1] + _GAP
    return json.dumps(workflow, indent=2)


def _values(node: Node, shown: Mapping[str, object]) -> list[object]:
    own, options = WIDGETS[node["type"]]
    defaults = dict(zip(own, node["widgets_values"], strict=False))
    defaults |= {option.widget_name: option.to_widget(option.default) for option in options}
    return [default if shown.get(name) is None else shown[name] for name, default in defaults.items()]


def _mask_loader(file: str) -> Node:
    """The host's own node."""
    sockets = {"inputs": [], "outputs": [{"name": "MASK", "type": "MASK"}]}
    return {"type": "LoadImageMask", "size": _MASK_NODE_SIZE, "mode": 0, "widgets_values": [file, "red"], **sockets}


def _add(workflow: dict[str, Any], like: Node, left: int, top: int) -> Node:
    """A copy of a node, with nothing connected."""
    workflow["last_node_id"] += 1
    node: Node = like | {"id": workflow["last_node_id"], "pos": [left, top], "flags": {}, "order": 0, "properties": {}}
    node["inputs"] = [socket | {"link": None} for socket in like["inputs"]]
    node["outputs"] = [socket | {"links": []} for socket in like["outputs"]]
    workflow["nodes"].append(node)
    return node


def _connect(workflow: dict[str, Any], source: Node, target: Node, name: str) -> None:
    """Link a node's first output to the input of this name, in place of any link that the input has."""
    output = source["outputs"][0]
    if name not in [socket["name"] for socket in target["inputs"]]:
        target["inputs"].append({"name": name, "type": output["type"], "link": None})
    slot = [socket["name"] for socket in target["inputs"]].index(name)
    old = target["inputs"][slot]["link"]
    workflow["links"] = [link for link in workflow["links"] if link[0] != old]
    for each in (each for node in workflow["nodes"] for each in node["outputs"] if old in (each["links"] or ())):
        each["links"].remove(old)
    workflow["last_link_id"] = target["inputs"][slot]["link"] = link = workflow["last_link_id"] + 1
    workflow["links"].append([link, source["id"], 0, target["id"], slot, output["type"]])
    output["links"].append(link)

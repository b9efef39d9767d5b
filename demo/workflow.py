"""The ComfyUI workflow that repeats what a visitor did."""

import json
from collections.abc import Mapping
from importlib import resources

from freemef_core.base.look import CONTROLS

# Each node's first widgets, in the order that a workflow stores their values.
WIDGETS = {
    "FreeMEF_LoadExposureStack": ["files", "folder", "reference"],
    "FreeMEF_GuidedRestore": ["deghost"],
    "FreeMEF_ToneMap": ["name", *CONTROLS],
    "FreeMEF_SavePicture": ["filename_prefix", "format", "quality", "long_edge", "strip_metadata"],
}


def matching_workflow(settings: Mapping[str, object]) -> str:
    workflow = json.loads((resources.files("freemef_workflows") / "Fuse a bracket.json").read_bytes())
    for node in workflow["nodes"]:
        for place, name in enumerate(WIDGETS.get(node["type"], [])):
            node["widgets_values"][place] = settings.get(name, node["widgets_values"][place])
    return json.dumps(workflow, indent=2)

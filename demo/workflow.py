"""The ComfyUI workflow that repeats what a visitor did."""

import json
from collections.abc import Mapping
from importlib import resources

from freemef_core.base.look import Look
from freemef_core.base.options import ALIGN, LOAD, RESTORE, Delivery, Settings

# Each node's own widgets, and the rows that follow them, in the order that a workflow stores their values.
WIDGETS = {
    "FreeMEF_LoadExposureStack": (["files", "folder"], Settings.widgets(LOAD)),
    "FreeMEF_AlignRSSM": ([], Settings.widgets(ALIGN)),
    "FreeMEF_GuidedRestore": ([], Settings.widgets(RESTORE)),
    "FreeMEF_ToneMap": ([], Look.widgets()),
    "FreeMEF_SavePicture": (["filename_prefix", "format"], Delivery.widgets()),
}


def matching_workflow(shown: Mapping[str, object]) -> str:
    """The basic workflow as JSON, with the widgets' values that `shown` names and the defaults for the others."""
    workflow = json.loads((resources.files("freemef_workflows") / "Fuse a bracket.json").read_bytes())
    for node in workflow["nodes"]:
        if node["type"] in WIDGETS:
            own, options = WIDGETS[node["type"]]
            defaults = dict(zip(own, node["widgets_values"], strict=False))
            defaults |= {option.widget_name: option.to_widget(option.default) for option in options}
            node["widgets_values"] = [
                default if shown.get(name) is None else shown[name] for name, default in defaults.items()
            ]
    return json.dumps(workflow, indent=2)

"""What travels between our nodes, and the inputs that several of them have."""

from typing import Any

from comfy_api.latest import io

from freemef_core.base.look import CONTROLS, LOOKS, Look

from . import folders

CATEGORY = "image/FreeMEF"
DEFAULT_LOOK = "default"

Stack = io.Custom("FREEMEF_STACK")
Fused = io.Custom("FREEMEF_FUSED")
Result = io.Custom("FREEMEF_RESULT")  # a list, as an IMAGE is a batch


def model_input() -> Any:
    tooltip = "The bundled model suits photographs of any size. Others go in models/freemef."
    return io.Combo.Input("model", options=folders.model_names(), tooltip=tooltip)


def stops_input() -> Any:
    tooltip = "Leave this empty unless the stops found are wrong. For example: -2, 0, 2"
    return io.String.Input("stops", default="", tooltip=tooltip)


def deghost_input() -> Any:
    tooltip = "Raise this if a ghost is left. At 0 every frame is blended, which smooths water."
    return io.Float.Input("deghost", default=1, min=0, max=2, step=0.05, tooltip=tooltip)


def look_inputs() -> list[Any]:
    looks = " ".join(f"{name}: {about}." for name, about in LOOKS.items())
    tooltip = f"{DEFAULT_LOOK}: the one that suits the model. {looks}"
    return [
        io.Combo.Input("look", options=[DEFAULT_LOOK, *LOOKS], tooltip=tooltip),
        *(
            io.Float.Input(name, default=0, min=-control.limit, max=control.limit, step=0.05, tooltip=control.advice)
            for name, control in CONTROLS.items()
        ),
    ]


def look_from(look: str, **controls: float) -> Look:
    return Look(None if look == DEFAULT_LOOK else look, **controls)


def gain_map_input() -> Any:
    tooltip = "Write JPEG as Ultra HDR: highlights glow on HDR screens, and other screens see the usual picture."
    return io.Boolean.Input("gain_map", default=False, tooltip=tooltip)


def strip_metadata_input() -> Any:
    tooltip = "Turn this on before sharing, to leave out the camera, the time, the place and the workflow."
    return io.Boolean.Input("strip_metadata", default=False, tooltip=tooltip)

"""The node for stage 4."""

from comfy_api.latest import io

import freemef_core
from freemef_core.look import CONTROLS, LOOKS, Look

from . import host, sockets

DEFAULT = "default"


class ToneMap(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        looks = " ".join(f"{name}: {about}." for name, about in LOOKS.items())
        return io.Schema(
            node_id="FreeMEF_ToneMap",
            display_name="Tone Map",
            category=sockets.CATEGORY,
            description="Turns the linear result into a finished sRGB picture.",
            inputs=[
                sockets.Result.Input("result", tooltip="From Guided Restore."),
                io.Combo.Input(
                    "look", options=[DEFAULT, *LOOKS], tooltip=f"{DEFAULT}: the one that suits the model. {looks}"
                ),
                *(
                    io.Float.Input(
                        name, default=0, min=-control.limit, max=control.limit, step=0.05, tooltip=control.advice
                    )
                    for name, control in CONTROLS.items()
                ),
            ],
            outputs=[io.Image.Output("image")],
        )

    @classmethod
    def execute(cls, result: "freemef_core.Result", look: str, **controls: float) -> io.NodeOutput:
        chosen = Look(None if look == DEFAULT else look, **controls)
        picture = freemef_core.tone_map(result, chosen, device=host.device(), progress=host.progress_bar())
        return io.NodeOutput(host.as_image(picture))

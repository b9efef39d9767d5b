"""The node for stage 4."""

from dataclasses import replace
from typing import Any

import torch
from comfy_api.latest import io

import freemef_core
from freemef_core.base.look import Look

from . import host, sockets
from .widgets import REQUIRED_LOOK, Widgets

WIDGETS = Widgets(Look.widgets(), required=REQUIRED_LOOK)


class ToneMap(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FreeMEF_ToneMap",
            display_name="Tone Map",
            category=sockets.CATEGORY,
            description="Turns linear light into a finished sRGB picture.",
            inputs=[
                io.MultiType.Input(
                    "result", [sockets.Result, io.Image], tooltip="From Guided Restore, or any linear Rec.709 IMAGE."
                ),
                *WIDGETS.required(),
                *WIDGETS.optional(),
                io.Mask.Input("area_mask", optional=True, tooltip="Paint over the area that area_exposure changes."),
            ],
            outputs=[
                io.Image.Output("image", tooltip="The finished picture, in sRGB."),
                sockets.Result.Output("result", tooltip="The result with this look, for Save Picture."),
            ],
        )

    @classmethod
    def execute(
        cls, result: "list[freemef_core.Result] | torch.Tensor", area_mask: torch.Tensor | None = None, **inputs: Any
    ) -> io.NodeOutput:
        results = (
            result if isinstance(result, list) else list(map(freemef_core.Result.of_light, host.as_arrays(result)))
        )
        chosen, progress = Look(**WIDGETS.values(inputs), area_mask=host.painted(area_mask)), host.progress_bar()
        pictures = [freemef_core.tone_map(each, chosen, device=host.device(), progress=progress) for each in results]
        return io.NodeOutput(host.as_batch(*pictures), [replace(each, look=each.resolve(chosen)) for each in results])

"""The node for stage 4."""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import cv2
import numpy as np
import torch
from comfy_api.latest import io

import freemef_core
from freemef_core.base.look import Look

from . import host, live, messages, painting, sockets
from .widgets import REQUIRED_LOOK, Widgets

WIDGETS = Widgets(Look.widgets(), required=REQUIRED_LOOK)
# The picture of each result that this node gave, for Save Picture, for as long as the host keeps that result.
EIGHT_BIT: "WeakKeyDictionary[freemef_core.Result, np.ndarray]" = WeakKeyDictionary()


class ToneMap(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FreeMEF_ToneMap",
            display_name="Tone Map",
            category=sockets.CATEGORY,
            search_aliases=["hdr", "tonemap", "look", "grade"],
            has_intermediate_output=True,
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
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
        )

    @classmethod
    @messages.in_node_terms()
    def execute(
        cls, result: "list[freemef_core.Result] | torch.Tensor", area_mask: torch.Tensor | None = None, **inputs: Any
    ) -> io.NodeOutput:
        results = (
            result if isinstance(result, list) else list(map(freemef_core.Result.of_light, host.as_arrays(result)))
        )
        area = painting.linked_mask(area_mask, "area_mask", cls.hidden, results[0].miniature, results[0].sources)
        chosen, progress = Look(**WIDGETS.values(inputs), area_mask=area), host.progress_bar()
        pictures = [freemef_core.tone_map(each, chosen, device=host.device(), progress=progress) for each in results]
        looked = [replace(each, look=each.resolve(chosen)) for each in results]
        EIGHT_BIT.update(zip(looked, (cv2.convertScaleAbs(each, alpha=255) for each in pictures), strict=True))
        panel = messages.panel(preview=live.remember(results[0], inputs, area))
        return io.NodeOutput(host.as_batch(*pictures), looked, ui=panel)

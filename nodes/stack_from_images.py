"""The node that makes a stack of IMAGEs."""

from typing import Any

import torch
from comfy_api.latest import io

import freemef_core
from freemef_core.base.options import Settings
from freemef_core.files.formats import MAX_FRAMES

from . import host, sockets
from .widgets import Widgets

WIDGETS = Widgets((option for option in Settings.widgets() if option.name == "ev"), required=("stops",))


class StackFromImages(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "One exposure or a batch of them. All have the same size, and any order will do."
        slots = io.Autogrow.TemplatePrefix(io.Image.Input("image", tooltip=tooltip), "image", min=1, max=MAX_FRAMES)
        return io.Schema(
            node_id="FreeMEF_StackFromImages",
            display_name="Exposure Stack from Images",
            category=sockets.CATEGORY,
            has_intermediate_output=True,
            description="Makes a stack of generated or edited exposures. Where they differ, the reference wins.",
            inputs=[
                io.Autogrow.Input("images", template=slots, tooltip=tooltip),
                io.String.Input(
                    "reference",
                    default="auto",
                    tooltip="The image whose content the result keeps: auto, middle, or its number, counting from 1.",
                ),
                *WIDGETS.required(),
            ],
            outputs=[sockets.Stack.Output("stack", tooltip="For Align + RSSM.")],
        )

    @classmethod
    def execute(cls, images: dict[str, torch.Tensor | None], reference: str, **inputs: Any) -> io.NodeOutput:
        from freemef_core.previews import thumbnail_strip

        pictures = [picture for batch in images.values() if batch is not None for picture in host.as_arrays(batch)]
        chosen = int(reference) - 1 if reference.strip().isdecimal() else reference.strip() or "auto"
        stack = freemef_core.stack_images(pictures, reference=chosen, **WIDGETS.values(inputs))
        return io.NodeOutput(stack, ui=host.preview(thumbnail_strip(stack)))

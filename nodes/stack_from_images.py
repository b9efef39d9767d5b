"""The node that makes a stack of IMAGEs."""

from typing import Any

import torch
from comfy_api.latest import io

import freemef_core
from freemef_core.base.errors import FreeMEFError
from freemef_core.base.options import Settings
from freemef_core.files.formats import MAX_FRAMES

from . import host, messages, sockets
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
            search_aliases=["hdr", "bracket from images", "merge exposures"],
            has_intermediate_output=True,
            description="Makes a stack of generated or edited exposures. Where they differ, the reference wins.",
            inputs=[
                io.Autogrow.Input("images", template=slots, tooltip=tooltip),
                io.String.Input(
                    "reference",
                    default="auto",
                    tooltip="The image whose content the result keeps: auto, middle, or its number, as in image 1.",
                ),
                *WIDGETS.required(),
            ],
            outputs=[sockets.Stack.Output("stack", tooltip="For Align + RSSM.")],
        )

    @classmethod
    @messages.in_node_terms()
    def execute(cls, images: dict[str, torch.Tensor | None], reference: str, **inputs: Any) -> io.NodeOutput:
        from freemef_core.previews import thumbnail_strip

        batches = {f"images.{socket}": batch for socket, batch in images.items() if batch is not None}
        pictures = [picture for batch in batches.values() for picture in host.as_arrays(batch)]
        chosen = _index(reference, len(pictures))
        stack = freemef_core.stack_images(pictures, reference=chosen, **WIDGETS.values(inputs))
        panel = messages.panel(counts={socket: len(batch) for socket, batch in batches.items()})
        return io.NodeOutput(stack, ui=host.preview(thumbnail_strip(stack)).as_dict() | panel)


def _index(reference: str, count: int) -> str | int:
    """People count the images from 1, though the sockets' names in an API workflow start at image0."""
    typed = reference.strip().lower().removeprefix("image ") or "auto"
    if typed in ("auto", "middle"):
        return typed
    if typed.isdecimal() and 1 <= int(typed) <= count:
        return int(typed) - 1
    raise FreeMEFError(f"There is no image {reference}. Set reference to auto, middle or a number from 1 to {count}.")

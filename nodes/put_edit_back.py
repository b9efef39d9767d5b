"""The node that takes an edited IMAGE back into a result."""

import torch
from comfy_api.latest import io

import freemef_core

from . import host, messages, sockets


class PutEditBack(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FreeMEF_PutEditBack",
            display_name="Put Edit Back",
            category=sockets.CATEGORY,
            search_aliases=["hdr", "inpaint hdr", "retouch", "inverse tone map"],
            description="Turns an inpainted or retouched picture back into HDR light, for Ultra HDR, EXR and DNG.",
            inputs=[
                sockets.Result.Input("result", tooltip="From the Tone Map whose image was edited."),
                io.Image.Input("image", tooltip="That image after the edit, in sRGB and not cropped."),
                io.Mask.Input("mask", optional=True, tooltip="Where the edit counts. The rest keeps its light."),
            ],
            outputs=[sockets.Result.Output("result", tooltip="For Save Picture, or for another Tone Map.")],
        )

    @classmethod
    @messages.in_node_terms()
    def execute(
        cls, result: "list[freemef_core.Result]", image: torch.Tensor, mask: torch.Tensor | None = None
    ) -> io.NodeOutput:
        from freemef_core.stages.edit import with_edit

        area = None if mask is None else host.painted(mask)
        if mask is not None and area is None:
            return io.NodeOutput(result)
        edited = [
            with_edit(result[i % len(result)], picture, area, device=host.device(), progress=host.progress_bar())
            for i, picture in enumerate(host.as_arrays(image))
        ]
        return io.NodeOutput(edited)

"""The node for stage 3."""

from typing import Any

import torch
from comfy_api.latest import io

import freemef_core
from freemef_core.base.options import RESTORE, Settings

from . import host, sockets
from .widgets import Widgets

WIDGETS = Widgets(Settings.widgets(RESTORE), required=("deghost", "mask_frame"))


class GuidedRestore(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FreeMEF_GuidedRestore",
            display_name="Guided Restore",
            category=sockets.CATEGORY,
            has_intermediate_output=True,
            description="Merges the frames at full size into linear light, free of ghosts.",
            inputs=[
                sockets.Fused.Input("fused", tooltip="From Align + RSSM."),
                *WIDGETS.required(),
                io.Mask.Input("mask", optional=True, tooltip="Paint over an area to take it from one frame alone."),
                *WIDGETS.optional(),
            ],
            outputs=[
                sockets.Result.Output("result", tooltip="For Tone Map."),
                io.Image.Output("linear", tooltip="Linear Rec.709, with 1 at the reference's white. Not clamped."),
                io.Mask.Output("motion", tooltip="Where something moved between the frames."),
                io.Mask.Output("extreme", tooltip="Where the reference is clipped or nearly black."),
            ],
        )

    @classmethod
    def execute(cls, fused: tuple[Any, Any], mask: torch.Tensor | None = None, **inputs: Any) -> io.NodeOutput:
        from freemef_core.previews import frame_map_picture
        from freemef_core.stages.masks import extreme_mask, motion_mask

        state, patcher = fused
        host.make_ready(patcher, state.stack.size)
        painted = host.painted(mask)
        options = WIDGETS.values(inputs) | ({"mask_frame": None} if painted is None else {"mask": painted})
        result = freemef_core.guided_restore(state, **options, progress=host.progress_bar())
        pictures = map(host.as_batch, (result.linear, motion_mask(state), extreme_mask(state)))
        shown = None if result.frame_map is None else host.preview(frame_map_picture(result))
        return io.NodeOutput([result], *pictures, ui=shown)

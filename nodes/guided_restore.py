"""The node for stage 3."""

from typing import Any

import torch
from comfy_api.latest import io

import freemef_core

from . import host, sockets


class GuidedRestore(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FreeMEF_GuidedRestore",
            display_name="Guided Restore",
            category=sockets.CATEGORY,
            description="Merges the frames at full size into linear light, free of ghosts.",
            inputs=[
                sockets.Fused.Input("fused", tooltip="From Align + RSSM."),
                io.Float.Input(
                    "deghost",
                    default=1,
                    min=0,
                    max=2,
                    step=0.05,
                    tooltip="Raise this if a ghost is left. At 0 every frame is blended, which smooths water.",
                ),
                io.String.Input(
                    "mask_frame",
                    default="",
                    tooltip="The file that the masked area comes from. Empty means the reference.",
                ),
                io.Mask.Input("mask", optional=True, tooltip="Paint over an area to take it from one frame alone."),
            ],
            outputs=[
                sockets.Result.Output("result", tooltip="For Tone Map."),
                io.Image.Output("linear", tooltip="Linear Rec.709, with 1 at the reference's white. Not clamped."),
            ],
        )

    @classmethod
    def execute(
        cls, fused: tuple[Any, Any], deghost: float, mask_frame: str, mask: torch.Tensor | None = None
    ) -> io.NodeOutput:
        state, patcher = fused
        host.make_ready(patcher, state.stack.size)
        # Load Image gives a blank 64 x 64 mask when nothing is painted.
        painted = (
            None if mask is None or not mask.any() else mask.reshape(-1, *mask.shape[-2:])[0].float().cpu().numpy()
        )
        frame = None if painted is None else mask_frame.strip() or None
        result = freemef_core.guided_restore(
            state, deghost=deghost, mask=painted, mask_frame=frame, progress=host.progress_bar()
        )
        return io.NodeOutput(result, host.as_image(result.linear))

"""The node for stage 3."""

from functools import partial
from typing import Any

import cv2
import numpy as np
import torch
from comfy_api.latest import io

import freemef_core
from freemef_core.base.options import RESTORE, Settings

from . import folders, host, messages, painting, sockets
from .widgets import Widgets

WIDGETS = Widgets(Settings.widgets(RESTORE), required=("deghost", "mask_frame"), optional_first=("denoise", "image"))


class GuidedRestore(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FreeMEF_GuidedRestore",
            display_name="Guided Restore",
            category=sockets.CATEGORY,
            search_aliases=["hdr", "bracket", "deghost", "merge exposures", "exposure fusion", "denoise"],
            has_intermediate_output=True,
            description="Merges the frames at full size into linear light, free of ghosts.",
            inputs=[
                sockets.Fused.Input("fused", tooltip="From Align + RSSM."),
                *WIDGETS.required(),
                io.Mask.Input("mask", optional=True, tooltip="Paint over an area to take it from one frame alone."),
                *WIDGETS.optional(
                    # The host's mask editor writes its file's name into a widget of this name.
                    image=io.String.Input(
                        "image",
                        display_name="painted mask",
                        default="",
                        optional=True,
                        tooltip="Open in MaskEditor, on this node's preview, fills this in. Empty it to start again.",
                    )
                ),
                sockets.Result.Input(
                    "earlier",
                    optional=True,
                    tooltip="Another Guided Restore's result, to lay the masked area on. Each can use another frame.",
                ),
            ],
            outputs=[
                sockets.Result.Output("result", tooltip="For Tone Map."),
                io.Image.Output("linear", tooltip="Linear Rec.709, with 1 at the reference's white. Not clamped."),
                io.Mask.Output("motion", tooltip="Where something moved between the frames."),
                io.Mask.Output("extreme", tooltip="Where the reference is clipped or nearly black."),
                io.Mask.Output("guessed", tooltip="What no frame saw, such as the sun's surroundings: for inpainting."),
            ],
            hidden=[io.Hidden.prompt, io.Hidden.unique_id],
        )

    @classmethod
    def fingerprint_inputs(cls, image: str | None = None, **_: Any) -> str:
        return folders.fingerprint([folders.in_input(image)]) if image else ""

    @classmethod
    @messages.in_node_terms()
    def execute(
        cls,
        fused: tuple[Any, Any],
        mask: torch.Tensor | None = None,
        image: str = "",
        earlier: "list[freemef_core.Result] | None" = None,
        **inputs: Any,
    ) -> io.NodeOutput:
        from freemef_core.previews import frame_colours, painting_ground
        from freemef_core.stages.masks import extreme_mask, guessed_mask, motion_mask

        state, patcher = fused
        stack = state.stack
        host.make_ready(patcher, stack, state.compute.device)
        linked = painting.linked_mask(mask, "mask", cls.hidden, stack.previews[stack.reference], stack.sources)
        painted = _union(linked, painting.painted_on_node(image))
        result = _restored(state, WIDGETS.values(inputs), painted, earlier[0] if earlier else None)
        outputs = map(host.as_batch, (result.linear, motion_mask(state), extreme_mask(state), guessed_mask(result)))
        picture = freemef_core.tone_map(result.preview, dtype="uint8", device="cpu")
        colours = [] if result.frame_map is None else frame_colours(result).tolist()
        entries = zip(stack.frames, colours, result.stops, strict=False)
        legend = [{"name": frame.name, "colour": colour, "stops": stops} for frame, colour, stops in entries]
        notices = [notice for notice in result.notices if notice not in stack.notices]
        panel = messages.panel(legend=legend, notices=notices, reference=stack.frames[stack.reference].name)
        shown = host.preview(painting_ground(result, picture, painted)).as_dict() | panel
        return io.NodeOutput([result], *outputs, ui=shown)


def _restored(
    state: Any, options: dict[str, Any], mask: np.ndarray | None, earlier: "freemef_core.Result | None"
) -> "freemef_core.Result":
    from freemef_core.stages.masks import laid_over

    restore = partial(freemef_core.guided_restore, state, **options, progress=host.progress_bar())
    if mask is None:
        return earlier or restore(mask_frame=None)
    return restore(mask=mask) if earlier is None else laid_over(earlier, restore(mask=np.ones_like(mask)), mask)


def _union(linked: np.ndarray | None, painted: np.ndarray | None) -> np.ndarray | None:
    if linked is None or painted is None:
        return painted if linked is None else linked
    return np.maximum(linked, cv2.resize(painted, linked.shape[::-1]))

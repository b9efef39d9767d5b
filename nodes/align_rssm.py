"""The node for stage 2."""

from typing import Any

from comfy_api.latest import io

import freemef_core
from freemef_core.base.options import ALIGN, Settings

from . import folders, host, messages, sockets
from .widgets import DEVICE, Widgets

WIDGETS = Widgets(
    [*Settings.widgets(ALIGN), DEVICE], required=("model", "align", "precision"), optional_first=["device"]
)


class AlignRSSM(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FreeMEF_AlignRSSM",
            display_name="Align + RSSM",
            category=sockets.CATEGORY,
            search_aliases=["hdr", "bracket", "align exposures", "deghost", "merge exposures"],
            has_intermediate_output=True,
            description="Aligns every frame to the reference, and fuses them one by one into the network's state.",
            inputs=[
                sockets.Stack.Input("stack", tooltip="From Load Exposure Stack."),
                *WIDGETS.required(),
                *WIDGETS.optional(),
            ],
            outputs=[sockets.Fused.Output("fused", tooltip="For Guided Restore.")],
        )

    @classmethod
    def fingerprint_inputs(cls, model: str | None = None, **_: Any) -> str:
        return folders.model_fingerprint(model)

    @classmethod
    @messages.in_node_terms()
    def execute(cls, stack: "freemef_core.ExposureStack", **inputs: Any) -> io.NodeOutput:
        from freemef_core.previews import alignment_overlay

        options = WIDGETS.values(inputs)
        patcher, on = host.managed_model(options.pop("model")), host.device(options.pop("device"))
        host.make_ready(patcher, stack, on)
        fused = freemef_core.align_rssm(stack, patcher.model, **options, device=on, progress=host.progress_bar())
        notices = [notice for notice in fused.stack.notices if notice not in stack.notices]
        panel = messages.panel(notices=notices, key=messages.key_of(stack), stops=fused.stack.stops)
        shown = host.preview(alignment_overlay(fused.stack, fused.alignments)).as_dict() | panel
        return io.NodeOutput((fused, patcher), ui=shown)

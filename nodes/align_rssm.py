"""The node for stage 2."""

from typing import Any

from comfy_api.latest import io

import freemef_core
from freemef_core.base.options import ALIGN, Settings

from . import folders, host, sockets
from .widgets import Widgets

WIDGETS = Widgets(Settings.widgets(ALIGN), required=("model", "align", "precision"))


class AlignRSSM(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FreeMEF_AlignRSSM",
            display_name="Align + RSSM",
            category=sockets.CATEGORY,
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
    def execute(cls, stack: "freemef_core.ExposureStack", **inputs: Any) -> io.NodeOutput:
        from freemef_core.previews import alignment_overlay

        options = WIDGETS.values(inputs)
        patcher = host.managed_model(options.pop("model"))
        host.make_ready(patcher, stack.size)
        fused = freemef_core.align_rssm(
            stack, patcher.model, **options, device=host.device(), progress=host.progress_bar()
        )
        return io.NodeOutput((fused, patcher), ui=host.preview(alignment_overlay(fused.stack, fused.alignments)))

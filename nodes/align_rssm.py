"""The node for stage 2."""

from typing import Any

from comfy_api.latest import io

import freemef_core

from . import folders, host, sockets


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
                sockets.model_input(),
                io.Boolean.Input(
                    "align", default=True, tooltip="Turn this off only for frames that are already aligned."
                ),
                io.Combo.Input(
                    "precision",
                    options=["auto", "float32"],
                    tooltip="Choose float32 to reproduce results exactly on an NVIDIA card.",
                ),
            ],
            outputs=[sockets.Fused.Output("fused", tooltip="For Guided Restore.")],
        )

    @classmethod
    def fingerprint_inputs(cls, model: str | None = None, **_: Any) -> str:
        return folders.model_fingerprint(model)

    @classmethod
    def execute(cls, stack: "freemef_core.ExposureStack", model: str, align: bool, precision: str) -> io.NodeOutput:
        from freemef_core.previews import alignment_overlay

        patcher = host.managed_model(model)
        host.make_ready(patcher, stack.size)
        fused = freemef_core.align_rssm(
            stack, patcher.model, align=align, device=host.device(), precision=precision, progress=host.progress_bar()
        )
        return io.NodeOutput((fused, patcher), ui=host.preview(alignment_overlay(fused.stack, fused.alignments)))

"""The node for stage 2."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from comfy_api.latest import io

import freemef_core

from . import host, sockets


class AlignRSSM(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FreeMEF_AlignRSSM",
            display_name="Align + RSSM",
            category=sockets.CATEGORY,
            description="Aligns every frame to the reference, and fuses them one by one into the network's state.",
            inputs=[
                sockets.Stack.Input("stack", tooltip="From Load Exposure Stack."),
                io.Combo.Input(
                    "model",
                    options=host.model_names(),
                    tooltip="The bundled model suits photographs of any size. Others go in models/freemef.",
                ),
                io.Boolean.Input(
                    "align", default=True, tooltip="Turn this off only for frames that are already aligned."
                ),
                io.Combo.Input(
                    "precision",
                    options=["auto", "float32"],
                    tooltip="Choose float32 to reproduce results exactly on an NVIDIA card.",
                ),
            ],
            outputs=[sockets.Fused.Output("fused")],
        )

    @classmethod
    def fingerprint_inputs(cls, model: str | None = None, **_: Any) -> str:
        return "" if model in (None, host.BUNDLED) else host.fingerprint([host.model_path(str(model))])

    @classmethod
    def execute(cls, stack: "freemef_core.ExposureStack", model: str, align: bool, precision: str) -> io.NodeOutput:
        patcher = _managed_model(
            model if model == host.BUNDLED else host.model_path(model), cls.fingerprint_inputs(model)
        )
        host.make_ready(patcher, stack.size)
        fused = freemef_core.align_rssm(
            stack, patcher.model, align=align, device=host.device(), precision=precision, progress=host.progress_bar()
        )
        return io.NodeOutput((fused, patcher))


@lru_cache(maxsize=2)
def _managed_model(name: str | Path, fingerprint: str) -> Any:
    with torch.inference_mode(False):  # the host moves parameters outside inference mode too
        return host.manage(freemef_core.load_model(name))

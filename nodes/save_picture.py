"""The node that writes our formats."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import folder_paths
import torch
from comfy.cli_args import args
from comfy_api.latest import io, ui

import freemef_core
from freemef_core.base.options import Delivery
from freemef_core.files.formats import FORMATS

from . import folders, host, sockets
from .widgets import Widgets

WIDGETS = Widgets(Delivery.widgets(), required=("quality", "long_edge", "strip_metadata"))


class SavePicture(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FreeMEF_SavePicture",
            display_name="Save Picture",
            category=sockets.CATEGORY,
            description="Saves at full depth, with the camera's metadata and colour profile.",
            inputs=[
                sockets.Result.Input("result", tooltip="From Tone Map, or from Guided Restore for the default look."),
                io.String.Input("filename_prefix", default="FreeMEF", tooltip="It may start with a subfolder."),
                io.Combo.Input("format", options=list(FORMATS), tooltip="The linear formats are for further editing."),
                *WIDGETS.required(),
                io.Image.Input(
                    "image", optional=True, tooltip="An edited sRGB picture to save in its place, with its metadata."
                ),
                *WIDGETS.optional(),
            ],
            hidden=[io.Hidden.prompt, io.Hidden.extra_pnginfo],
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls,
        result: "list[freemef_core.Result]",
        filename_prefix: str,
        format: str,
        image: torch.Tensor | None = None,
        **inputs: Any,
    ) -> io.NodeOutput:
        suffix, delivery = FORMATS[format]
        delivery = replace(delivery, **WIDGETS.values(inputs))
        graph = {} if args.disable_metadata else {"prompt": cls.hidden.prompt, **(cls.hidden.extra_pnginfo or {})}
        texts, shown = {name: json.dumps(value) for name, value in graph.items()}, []
        for each in result if image is None else _edited(result[0], image):
            folder, name, counter, subfolder, _ = folder_paths.get_save_image_path(
                filename_prefix, folder_paths.get_output_directory(), *each.size[::-1]
            )
            path = folders.in_output(Path(folder, f"{name}_{counter:05}_{suffix}"))
            progress = host.progress_bar()
            freemef_core.save(each, path, delivery=delivery, png_texts=texts, device=host.device(), progress=progress)
            saved = ui.SavedResult(path.name, subfolder, io.FolderType.output)
            shown.append((saved, each))
        if suffix in (".jpg", ".png"):
            return io.NodeOutput(ui=ui.SavedImages([saved for saved, _ in shown]))
        # Browsers cannot show the other formats.
        preview = host.preview(freemef_core.tone_map(shown[0][1].shrunk(1024), device="cpu"))
        return io.NodeOutput(ui={**preview.as_dict(), "files": [saved for saved, _ in shown]})


def _edited(result: "freemef_core.Result", image: torch.Tensor) -> "list[freemef_core.Result]":
    from freemef_core.image import srgb

    plain = (freemef_core.Result.of_light(srgb.decode(picture)) for picture in host.as_arrays(image))
    return [replace(each, look=freemef_core.Look("none"), metadata=result.metadata) for each in plain]

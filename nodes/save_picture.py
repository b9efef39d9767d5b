"""The node that writes our formats."""

import json
import os
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import folder_paths
import numpy as np
import torch
from comfy.cli_args import args
from comfy_api.latest import io

import freemef_core
from freemef_core.base.errors import FreeMEFError
from freemef_core.base.options import Delivery
from freemef_core.files.formats import FORMATS

from . import folders, host, messages, sockets
from .tone_map import EIGHT_BIT
from .widgets import Widgets

WIDGETS = Widgets(Delivery.widgets(), required=("quality", "long_edge", "strip_metadata"))
DEFAULT_NAME = "FreeMEF"
ALPHA_TOLERANCE = 0.5 / 255  # an alpha this near to 0 or 1 is that value in an 8-bit file


class SavePicture(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FreeMEF_SavePicture",
            display_name="Save Picture",
            category=sockets.CATEGORY,
            search_aliases=["hdr", "save exr", "save dng", "save tiff", "ultra hdr", "export"],
            description="Saves at full depth, with the camera's metadata and colour profile.",
            inputs=[
                sockets.Result.Input("result", tooltip="From Tone Map, or from Guided Restore for the default look."),
                io.String.Input(
                    "filename_prefix",
                    default=DEFAULT_NAME,
                    tooltip="As in Save Image: it may hold a subfolder, %date:yyyy-MM-dd% or %batch_num%.",
                ),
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
    @messages.in_node_terms()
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
        texts, paths = {name: json.dumps(value) for name, value in graph.items()}, []
        results = result if image is None else [_edited(result[0], each, format) for each in host.as_arrays(image)]
        for number, each in enumerate(results):
            path, progress = _free_path(filename_prefix, number, each.size, suffix), host.progress_bar()
            freemef_core.save(
                each,
                path,
                delivery=delivery,
                png_texts=texts,
                picture=EIGHT_BIT.get(each),
                device=host.device(),
                progress=progress,
            )
            paths.append(path)
        saved = list(map(folders.address, paths))
        if suffix in (".jpg", ".png"):
            return io.NodeOutput(ui={"images": saved})
        # Browsers cannot show the other formats, and the host's Assets list only what is under "images".
        preview = host.preview(freemef_core.tone_map(results[0].preview, device="cpu")).as_dict()
        return io.NodeOutput(ui={"images": [*preview["images"], *saved]} | messages.panel(saved=saved))


def _free_path(prefix: str, batch_number: int, size: tuple[int, int], suffix: str) -> Path:
    """A name as Save Image makes them. The host's counter misses some prefixes, so it is only where counting starts."""
    prefix = prefix.replace("%batch_num%", str(batch_number))
    if prefix.replace("\\", "/").rpartition("/")[2].strip() in ("", ".", ".."):
        prefix = str(Path(prefix.strip(), DEFAULT_NAME))
    folders.in_output(prefix)
    folder, name, first, *_ = folder_paths.get_save_image_path(prefix, folder_paths.get_output_directory(), *size[::-1])
    paths = (Path(folder, f"{name}_{counter:05}_{suffix}") for counter in count(first))
    return folders.in_output(next(path for path in paths if not os.path.lexists(path)))


def _edited(result: "freemef_core.Result", picture: np.ndarray, format: str) -> "freemef_core.Result":
    """An sRGB picture as a result with the camera's metadata. What the format would lose of either is refused."""
    from freemef_core.image import srgb

    suffix, delivery = FORMATS[format]
    if delivery.gain_map or suffix in (".exr", ".dng"):
        raise FreeMEFError(
            f"An edited image has lost the highlights that {format} is for. Disconnect image, pass the edit through "
            "Put Edit Back, and save that node's result."
        )
    alpha = picture[..., 3] if picture.shape[2] == 4 else np.ones(1)
    is_soft = (np.minimum(alpha, 1 - alpha) > ALPHA_TOLERANCE).any()
    if is_soft or (suffix == ".jpg" and alpha.min() < 1 - ALPHA_TOLERANCE):
        lost = "Save Picture cannot keep partial transparency" if is_soft else "JPEG has no transparency"
        raise FreeMEFError(f"{lost}. Save this image with Save Image, or drop its alpha with Split Image with Alpha.")
    plain = freemef_core.Result.of_light(srgb.decode(picture))
    valid = result.valid if picture.shape[2] != 4 and plain.size == result.size else plain.valid
    return replace(plain, look=freemef_core.Look("none"), metadata=result.metadata, valid=valid)

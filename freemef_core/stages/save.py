"""Write a result to files."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..base.look import Look
from ..base.progress import Progress, part, silent
from ..device.compute import Device
from ..files import xmp
from ..files.atomic import replacing
from ..files.colour import srgb_icc
from ..files.exr import write_exr
from ..files.formats import Delivery, StrPath
from ..files.jpeg import write_jpeg
from ..files.png import write_png
from ..files.tags import describing
from ..files.tiff import write_dng, write_tiff
from ..image.metadata import Metadata
from ..image.result import Result
from ..tone.gain_map import gain_map
from .tone import tone_map


def save(
    result: Result,
    *targets: StrPath,
    look: Look | str | None = None,
    delivery: Delivery | None = None,
    png_texts: Mapping[str, str] | None = None,
    device: Device = "auto",
    progress: Progress = silent,
) -> None:
    """Write the result to each target, in the format that its suffix names. EXR and DNG are linear, with no look."""
    delivery = delivery or Delivery()
    paths = sorted(map(Path, targets), key=delivery.depth_of)
    sized = result.shrunk(delivery.long_edge)
    packet = xmp.carried(result.metadata.xmp, zoom=max(sized.size) / max(result.size))
    metadata = Metadata() if delivery.strip_metadata else replace(result.metadata, xmp=packet)
    metadata = describing(metadata, sized.size, is_srgb=result.profile is None)
    icc = srgb_icc() if result.profile is None else result.profile.icc
    step = progress

    @lru_cache(maxsize=1)
    def finished(depth: int) -> np.ndarray:
        return tone_map(sized, look, dtype=f"uint{depth}", keep_gamut=True, device=device, progress=step)

    for done, path in enumerate(paths):
        step = part(progress, done / len(paths), (done + 0.7) / len(paths))
        suffix, depth = path.suffix.lower(), delivery.depth_of(path)
        with replacing(path) as draft:
            if suffix == ".exr":
                write_exr(draft, sized.linear, metadata)
                continue
            with draft.open("wb") as file:
                if suffix == ".dng":
                    write_dng(file, sized.linear, metadata)
                elif suffix == ".png":
                    texts = {} if delivery.strip_metadata else png_texts or {}
                    write_png(file, finished(depth), metadata, icc, texts)
                elif suffix in (".tif", ".tiff"):
                    write_tiff(file, finished(depth), metadata, icc)
                else:
                    gains = gain_map(sized, finished(depth)) if delivery.gain_map else None
                    write_jpeg(file, finished(depth), metadata, icc, delivery.quality, gains)
    progress(1)

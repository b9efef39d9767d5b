"""Write a result to files."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..base.look import Look
from ..base.options import Delivery
from ..base.progress import Progress, part, silent
from ..device.compute import Device
from ..files import xmp
from ..files.atomic import replacing
from ..files.colour import named_profile, srgb_icc
from ..files.formats import LINEAR, StrPath, check_targets, codec, depth_of, output_format
from ..files.output import Output
from ..files.tags import describing
from ..image.metadata import Metadata
from ..image.result import Result
from ..tone.gain_map import gain_map
from .tone import tone_map

_TONE_SHARE = 0.7  # of a file's time, for progress; the rest is encoding


def save(
    result: Result,
    *targets: StrPath,
    look: Look | str | None = None,
    delivery: Delivery | None = None,
    png_texts: Mapping[str, str] | None = None,
    picture: np.ndarray | None = None,
    device: Device = "auto",
    device_lock: AbstractContextManager[object] | None = None,
    progress: Progress = silent,
) -> None:
    """Write the result to each target, in the format that its suffix names. EXR and DNG are linear, with no look.

    A file that exists is replaced, unless it is one of the result's sources. `device_lock` is held while the look is
    applied, but not while files are encoded. `picture` is what `tone_map` gave for this result and look, if the caller
    has it. It spares the work for each file that needs just those pixels.
    """
    delivery = delivery or Delivery()
    paths = sorted(map(Path, targets), key=lambda path: depth_of(path, delivery))
    check_targets(paths, result.sources, overwrite=True)
    sized = result.shrunk(delivery.long_edge)
    packet = xmp.carried(result.metadata.xmp, zoom=max(sized.size) / max(result.size))
    metadata = Metadata() if delivery.strip_metadata else replace(result.metadata, xmp=packet)
    profile = result.profile if delivery.colour_space is None else named_profile(delivery.colour_space)
    linear = Output(
        sized.linear,
        describing(metadata, sized.size, is_srgb=profile is None),
        sized.valid,
        icc=srgb_icc() if profile is None else profile.icc,
        exr_space=delivery.exr_space,
        quality=delivery.quality,
        texts={} if delivery.strip_metadata else png_texts or {},
    )
    step = progress

    @lru_cache(maxsize=1)
    def finished(depth: int) -> np.ndarray:
        if picture is not None and picture.dtype == f"uint{depth}" and sized is result and profile is None:
            return picture
        with device_lock or nullcontext():
            return tone_map(
                sized,
                look,
                dtype=f"uint{depth}",
                keep_gamut=True,
                colour_space=delivery.colour_space,
                device=device,
                progress=step,
            )

    for done, path in enumerate(paths):
        step = part(progress, done / len(paths), (done + _TONE_SHARE) / len(paths))
        row, depth = output_format(path), depth_of(path, delivery)
        output = linear if depth == LINEAR else replace(linear, pixels=finished(depth))
        if delivery.gain_map and row.name == "JPEG":
            output = replace(output, gain_map=gain_map(sized, output.pixels, profile))
        assert row.writer is not None
        with replacing(path) as draft:
            codec(row.writer).write(draft, output)
    progress(1)

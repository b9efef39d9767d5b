"""Stage 4: from linear light to the finished picture."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import DTypeLike

from ..base.look import Look
from ..base.progress import Progress, silent
from ..device.bands import over_bands
from ..device.compute import Device, pick_device
from ..device.memory import retrying
from ..image.result import Result
from ..tone.display import develop
from ..tone.grade import grade
from ..tone.output import OutputTable, pixel_type


def tone_map(
    result: Result,
    look: Look | str | None = None,
    *,
    dtype: DTypeLike = np.float32,
    keep_gamut: bool = False,
    rows: slice | None = None,
    device: Device = "auto",
    progress: Progress = silent,
) -> np.ndarray:
    """The picture in sRGB, shaped (height, width, 3): floats in 0..1, or the full range of uint8 or uint16.

    With no `look`, use the result's own. With `keep_gamut`, the picture is in `result.profile` if there is one.
    With `rows`, it is only those rows of the whole.
    """
    on, dtype = pick_device(device), pixel_type(dtype)
    steps = grade(result, look, result.profile if keep_gamut else None)
    if steps.texture is not None:
        steps = replace(steps, texture=steps.texture.to(on))
    top, bottom, _ = (rows or slice(None)).indices(result.size[0])
    picture = np.empty((bottom - top, result.size[1], 3), dtype)
    table = OutputTable(steps.table, dtype, on)

    def paint(band: slice) -> None:
        source = slice(top + band.start, top + band.stop)
        light = torch.from_numpy(result.linear[source]).to(on).permute(2, 0, 1)[None]
        table.write(develop(light, steps, source, result.size[0])[0], picture[band])

    retrying(lambda: over_bands(paint, (len(picture), result.size[1]), on, progress))
    return picture

"""Stage 4: from linear light to the finished picture."""

import numpy as np
import torch
from numpy.typing import DTypeLike

from ..bands import over_bands
from ..compute import Device, pick_device
from ..look import Look
from ..memory import retrying
from ..pixels import Palette
from ..progress import Progress, silent
from ..result import Result
from ..tone.display import develop
from ..tone.grade import grade


def tone_map(
    result: Result,
    look: Look | str | None = None,
    *,
    dtype: DTypeLike = np.float32,
    keep_gamut: bool = False,
    device: Device = "auto",
    progress: Progress = silent,
) -> np.ndarray:
    """The picture in sRGB, shaped (height, width, 3): floats in 0..1, or the full range of uint8 or uint16.

    With no `look`, use the result's own. With `keep_gamut`, the picture is in `result.profile` if there is one.
    """
    on = pick_device(device)
    steps = grade(result, look if isinstance(look, Look) else Look(look), result.profile if keep_gamut else None)
    picture = np.empty(result.linear.shape, dtype)
    table = (steps.table * np.iinfo(picture.dtype).max).round() if picture.dtype.kind == "u" else steps.table
    palette = Palette(table.astype(dtype), on)

    def paint(rows: slice) -> None:
        light = torch.from_numpy(result.linear[rows]).to(on).permute(2, 0, 1)[None]
        palette.paint(develop(light, steps, rows, result.size[0])[0], picture[rows])

    retrying(lambda: over_bands(paint, result.size, on, progress))
    return picture

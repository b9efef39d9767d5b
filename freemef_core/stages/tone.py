"""Stage 4: from linear light to the finished picture."""

import cv2
import numpy as np
import torch
from numpy.typing import DTypeLike

from ..compute import Device, pick_device
from ..enlarge import bands
from ..look import Look
from ..progress import Progress, silent
from ..result import Result
from ..tone.display import develop
from ..tone.grade import grade


def tone_map(
    result: Result,
    look: Look | str | None = None,
    *,
    dtype: DTypeLike = np.float32,
    device: Device = "auto",
    progress: Progress = silent,
) -> np.ndarray:
    """The picture in sRGB, shaped (height, width, 3): floats in 0..1, or the full range of uint8 or uint16.

    With no `look`, use the result's own.
    """
    on = pick_device(device)
    steps = grade(result, look if isinstance(look, Look) else Look(look))
    picture = np.empty(result.linear.shape, dtype)
    table = (steps.table * np.iinfo(picture.dtype).max).round() if picture.dtype.kind == "u" else steps.table
    table = table.astype(dtype)
    lines = None if steps.lines is None else torch.from_numpy(steps.lines)[None].to(on)
    for rows in bands(result.size, on, progress):
        light = torch.from_numpy(result.linear[rows]).permute(2, 0, 1)[None].to(on)
        places = develop(light, steps, lines, rows)[0].cpu().numpy()
        picture[rows] = cv2.merge(list(table.take(places, mode="clip")))
    return picture

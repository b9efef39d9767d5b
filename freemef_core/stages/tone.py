"""Stage 4: from linear light to the finished picture."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import DTypeLike

from ..base.errors import FreeMEFError
from ..base.look import Look, PaintedMask
from ..base.progress import Progress, silent
from ..device.bands import over_bands
from ..device.compute import Device, pick_device
from ..device.memory import retrying
from ..files.read import read_frames
from ..image.frame import unit_values
from ..image.result import Result
from ..tone.aberration import measure_aberration, without_aberration
from ..tone.display import SHARPENING_REACH, develop
from ..tone.grade import grade
from ..tone.output import OutputTable, pixel_type

MAX_ASPECT_ERROR = 0.02  # of a mask, beyond the rounding of its size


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
    on, dtype, (height, width) = pick_device(device), pixel_type(dtype), result.size
    steps = grade(result, look, result.profile if keep_gamut else None)
    if steps.texture is not None:
        steps = replace(steps, texture=steps.texture.to(on))
    look = steps.look
    area = None if look.area_mask is None else _area(look.area_mask, result.size)
    shifts = measure_aberration(result) if look.remove_fringes else None
    reach = SHARPENING_REACH if look.sharpening else 0
    top, bottom, _ = (rows or slice(None)).indices(height)
    picture = np.empty((bottom - top, width, 3), dtype)
    table = OutputTable(steps.table, dtype, on)

    def finish(band: slice) -> None:
        first, last = top + band.start, top + band.stop
        source = slice(max(first - reach, 0), min(last + reach, height))
        pixels = result.linear[source] if shifts is None else without_aberration(result.linear, source, shifts)
        light = torch.from_numpy(pixels).to(on).permute(2, 0, 1)[None]
        indices = develop(light, steps, source, height, None if area is None else torch.from_numpy(area[source]).to(on))
        table.write(indices[0, :, first - source.start : last - source.start], picture[band])

    retrying(lambda: over_bands(finish, (len(picture), width), on, progress))
    return picture


def _area(mask: str | PaintedMask, size: tuple[int, int]) -> np.ndarray:
    """The mask as float32 in 0..1, at this height and width."""
    if isinstance(mask, str):
        painted = read_frames([Path(mask)])[0]
        values = unit_values(painted.pixels[..., 1]) * np.float32(1 if painted.valid is None else painted.valid)
    else:
        values = np.asarray(mask.values)
        if values.dtype.kind not in "buif":
            raise FreeMEFError("The area mask is neither a file's name nor an array of numbers.")
        values = unit_values(values) if values.dtype.kind == "u" else np.nan_to_num(values.astype("f4")).clip(0, 1)
    height, width = size
    if (
        values.ndim != 2
        or not values.size
        or abs(len(values) * width - values.shape[1] * height)
        > MAX_ASPECT_ERROR * len(values) * width + max(*size, *values.shape)
    ):
        raise FreeMEFError(f"The area mask is not shaped like the picture, {width} x {height}. Paint it on a copy.")
    return cv2.resize(
        values, (width, height), interpolation=cv2.INTER_AREA if len(values) > height else cv2.INTER_LINEAR
    )

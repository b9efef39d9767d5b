"""Stage 4: from linear light to the finished picture."""

import numpy as np
import torch
from numpy.typing import DTypeLike

from ..base.look import Look, PaintedMask
from ..base.options import Delivery
from ..base.progress import Progress, silent
from ..device.bands import over_bands
from ..device.compute import Device, pick_device
from ..device.memory import on_device_or_cpu
from ..files.colour import named_profile
from ..files.mask import read_mask
from ..image.result import Result
from ..tone.aberration import measure_aberration, without_aberration
from ..tone.display import SHARPENING_REACH, develop
from ..tone.grade import Grade, grade
from ..tone.output import OutputTable, pixel_type


def tone_map(
    result: Result,
    look: Look | str | None = None,
    *,
    dtype: DTypeLike = np.float32,
    keep_gamut: bool = False,
    colour_space: str | None = None,
    rows: slice | None = None,
    device: Device = "auto",
    progress: Progress = silent,
) -> np.ndarray:
    """The picture in sRGB, shaped (height, width, 3): floats in 0..1, or the full range of uint8 or uint16.

    With no `look`, use the result's own. With `keep_gamut`, the picture is in `result.profile` if there is one.
    `colour_space` names another space for it, as in `Delivery`. With `rows`, it is only those rows of the whole.
    """
    chosen, dtype, (height, width) = pick_device(device), pixel_type(dtype), result.size
    Delivery(colour_space=colour_space)  # checks the name
    own = result.profile if keep_gamut else None
    steps = grade(result, look, own if colour_space is None else named_profile(colour_space))
    look = steps.look
    mask = look.area_mask.values if isinstance(look.area_mask, PaintedMask) else look.area_mask
    area = None if mask is None else read_mask(mask, result.size, name="area mask")
    shifts = measure_aberration(result) if look.remove_fringes else None
    reach = SHARPENING_REACH if look.sharpening else 0
    top, bottom, _ = (rows or slice(None)).indices(height)
    picture = np.empty((bottom - top, width, 3), dtype)

    def finish(band: slice, on: torch.device, steps: Grade, table: OutputTable) -> None:
        first, last = top + band.start, top + band.stop
        source = slice(max(first - reach, 0), min(last + reach, height))
        pixels = result.linear[source] if shifts is None else without_aberration(result.linear, source, shifts)
        light = torch.from_numpy(pixels).to(on).permute(2, 0, 1)[None]
        indices = develop(light, steps, source, height, None if area is None else torch.from_numpy(area[source]).to(on))
        table.write(indices[0, :, first - source.start : last - source.start], picture[band])

    def work(on: torch.device) -> None:
        here, table = steps.to(on), OutputTable(steps.table, dtype, on)
        over_bands(lambda band: finish(band, on, here, table), (len(picture), width), on, progress)

    on_device_or_cpu(work, chosen)
    return picture

"""Show one frame alone in the area that the user painted.

What that frame clips is left to the merge. Where the merge is darker than that, it shows another moment, no frame saw
this one, and the surroundings are spread inwards.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...alignment.bracket import Alignment
from ...device.bands import every, over_bands, shrunk_box
from ...device.channels import strongest
from ...device.compute import Compute
from ...device.enlarge import enlarge
from ...image.frame import ExposureStack, shrink
from .exposure import CONSISTENT, Exposure, ramp
from .merging import Planes, Reader
from .unseen import cores, grown, spread

NEAR = 0.5, 0.9  # the levels over which an unclipped pixel comes to count for the clipped ones beside it
OUTLINE = 13  # in pixels at working size: the band around a figure in which it is mixed with the ground, or rim-lit


def take_area(
    planes: Planes, stack: ExposureStack, i: int, alignment: Alignment, mask: np.ndarray, compute: Compute
) -> None:
    """Put frame `i` into the planes where the mask, which is at working size, is 1."""
    scale, columns = stack.scale, slice(0, stack.size[1])
    # The dense warp would bend the masked frame's moment back into the reference's.
    chosen, small = (
        Reader(each.frames[i], stack.stops[i], alignment.camera, each.scale, compute)
        for each in (stack, stack.at_working_size())
    )
    merged = compute.tensor(np.stack([shrink(plane, scale) for plane in planes.radiance]))
    whole = slice(0, len(mask)), slice(0, mask.shape[1])
    maps = torch.cat([compute.tensor(mask), *_guess_hidden(small.read(whole), merged)], 1)

    def take_band(rows: slice) -> None:
        if not mask[max(rows.start // scale - 1, 0) : rows.stop // scale + 2].any():
            return
        only, band = chosen.read((rows, columns)), torch.from_numpy(planes.radiance[None, :, rows])
        area, hidden, guess = enlarge(maps, scale, rows, columns).split([1, 1, 3], 1)
        area = area * (1 if only.valid is None else only.valid)
        own, clipped = only.light / only.gain, only.clipping() * (i > 0)
        taken, guessed = area * (1 - clipped), area * clipped * hidden
        light = band.to(compute.device)
        band.copy_(light + taken * (own - light) + guessed * (guess.maximum(own) - light))
        grid = every((rows, columns), scale)
        shares = torch.from_numpy(planes.shares[:, shrunk_box((rows, columns), scale)[0]])
        replaced = (taken + guessed)[grid][0, 0].cpu()
        shares *= 1 - replaced
        shares[i] += replaced
        shares[-1] += guessed[grid][0, 0].cpu()

    over_bands(take_band, stack.size, compute.device)


def _guess_hidden(frame: Exposure, merged: Tensor) -> tuple[Tensor, Tensor]:
    """Where the `merged` radiance is too dark to be what this frame clips, in 0..1, and a guess at the true one."""
    clipped = frame.clipping()
    darker = clipped * (1 - ramp(strongest(merged * (frame.gain / frame.clip)), *CONSISTENT))
    figures = grown(cores(darker), 2 * OUTLINE + 1)  # specks and cracks have no outline
    hidden = functional.avg_pool2d(figures, OUTLINE, stride=1, padding=OUTLINE // 2, count_include_pad=False)
    # Light that rises gently into the clipping, as on a round thing, is likely to stay near it.
    known, near = (clipped - darker) * (1 - figures), (1 - clipped) * ramp(frame.level, *NEAR) * figures
    return hidden.maximum(darker), spread(merged * known + frame.light / frame.gain * near, known + near)

"""Put an edit of the finished picture, such as an inpainted area, back into the linear light."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import torch

from ..base.progress import Progress, part, silent
from ..base.threads import in_threads
from ..device.bands import over_bands
from ..device.choice import CPU
from ..device.compute import Device
from ..files.mask import read_mask
from ..image.frame import look_up
from ..image.result import Result
from ..tone.grade import grade
from .tone import tone_map

ROUNDS = 8  # of correction; each tone-maps the edited rows once
DAMPING = 0.7  # the share of each correction that is made; added contrast or saturation would make all of it overshoot
MAX_STEP = 1.5  # in stops, for each round; near white and black the curve is too flat to tell more
SAME = 1 / 255  # a smaller difference is rounding, as after a trip through an 8-bit file
WHITE = 65_535  # pictures are compared as 16-bit codes


def with_edit(
    result: Result,
    edited: np.ndarray,
    mask: np.ndarray | None = None,
    *,
    device: Device = "auto",
    progress: Progress = silent,
) -> Result:
    """The result, with light that its own look shows as `edited` wherever the mask is 1.

    `edited` is sRGB floats shaped (h, w, 3), and `mask` is (h, w) in 0..1. Each may have any size with the result's
    shape. Outside the mask, and where the edit changed nothing, the light stays exactly as it was, so a highlight
    that is white before and after keeps its true brightness.

    Looks are local and have no closed inverse. So this is a damped fixed-point iteration: each round changes the light
    by the stops that lie between what is shown and what is wanted, on the look's tone curve.
    """
    weight = None if mask is None else read_mask(mask, result.size)
    if (rows := slice(0, result.size[0]) if weight is None else _span(weight)) is None:
        return result
    shown = tone_map(result, dtype=np.uint16, rows=rows, device=device)

    def wanted(channel: int) -> np.ndarray:
        codes = read_mask(edited[..., channel], result.size, name="edited image")[rows] * np.float32(WHITE)
        if weight is not None:
            codes += (1 - weight[rows]) * (shown[..., channel] - codes)
        return np.rint(codes, out=codes).astype(np.uint16)

    target = cv2.merge(in_threads(wanted, range(3)))
    changed = cv2.inRange(cv2.absdiff(target, shown), np.zeros(3), np.full(3, SAME * WHITE)) == 0
    if (inner := _span(changed)) is None:
        return result
    rows, target, changed = slice(rows.start + inner.start, rows.start + inner.stop), target[inner], changed[inner]
    steps, linear = grade(result, None), result.linear.copy(order="K")
    levels = np.tile(steps.curve.levels_at(np.linspace(0, 1, WHITE + 1).clip(SAME, 1 - SAME)), (3, 1))
    light, exposure = torch.from_numpy(linear[rows]).permute(2, 0, 1), steps.metering.exposure + steps.look.exposure
    # Each value's damping, with the sign of its last error. It is 0 where nothing is to change.
    damping = torch.empty(light.shape, dtype=torch.float16)

    def start(band: slice) -> None:
        """From the edit alone, so that nothing of what was there shows through."""
        guess = torch.from_numpy(look_up(levels, target[band])).sub_(exposure).exp2_().mul_(steps.curve.grey)
        light[:, band] = torch.where(is_changed := torch.from_numpy(changed[band]), guess, light[:, band])
        damping[:, band] = DAMPING * is_changed

    def correct(shown: np.ndarray, is_first: bool, band: slice) -> None:
        stops = look_up(levels, target[band]) - look_up(levels, shown[band])
        error, last = torch.from_numpy(stops).clamp_(-MAX_STEP, MAX_STEP), damping[:, band].float()
        overshot = (last * error).sign_().clamp_(max=0)  # -1 or 0
        share = last if is_first else last.abs() * (1 + overshot / 2)
        light[:, band] *= (share * error).exp2_()
        damping[:, band] = share.copysign_(error)

    over_bands(start, changed.shape, CPU)
    for done in range(ROUNDS):
        step = part(progress, done / ROUNDS, (done + 1) / ROUNDS)
        shown = tone_map(replace(result, linear=linear), dtype=np.uint16, rows=rows, device=device, progress=step)
        over_bands(partial(correct, shown, done == 0), changed.shape, CPU)
    return replace(result, linear=linear)


def _span(marked: np.ndarray) -> slice | None:
    """The rows from the first that has anything but zeros to the last."""
    places = np.flatnonzero(marked.any(1))
    return slice(int(places[0]), int(places[-1]) + 1) if len(places) else None

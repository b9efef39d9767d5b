"""Put an edit of the finished picture, such as an inpainted area, back into the linear light."""

from dataclasses import replace

import numpy as np

from ..base.progress import Progress, part, silent
from ..device.compute import Device
from ..files.mask import read_mask
from ..image.result import Result
from ..tone.grade import grade
from .tone import tone_map

ROUNDS = 8  # of correction; each tone-maps the edited rows once
DAMPING = 0.7  # the share of each correction that is made; added contrast or saturation would make all of it overshoot
MAX_STEP = 1.5  # in stops, for each round; near white and black the curve is too flat to tell more
SAME = 1 / 255  # a smaller difference is rounding, as after a trip through an 8-bit file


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
    target = np.dstack([read_mask(edited[..., c], result.size, name="edited image") for c in range(3)])
    weight = np.ones(result.size, np.float32) if mask is None else read_mask(mask, result.size)
    if not len(masked := np.flatnonzero(weight.any(1))):
        return result
    rows, steps = slice(masked[0], masked[-1] + 1), grade(result, None)
    curve, shown = steps.curve, tone_map(result, rows=rows, device=device)
    target = shown + weight[rows, :, None] * (target[rows] - shown)
    changed = np.abs(target - shown).max(2) > SAME
    linear, wanted = result.linear.copy(order="K"), curve.levels_at(target[changed].clip(SAME, 1 - SAME))
    # It starts from the edit alone, so that nothing of what was there shows through.
    stops = wanted + np.log2(curve.grey) - steps.metering.exposure - steps.look.exposure
    damping, last = np.full_like(stops, DAMPING), np.zeros_like(stops)
    for done in range(ROUNDS):
        linear[rows][changed] = np.exp2(stops)
        step = part(progress, done / ROUNDS, (done + 1) / ROUNDS)
        shown = tone_map(replace(result, linear=linear), rows=rows, device=device, progress=step)
        error = (wanted - curve.levels_at(shown[changed].clip(SAME, 1 - SAME))).clip(-MAX_STEP, MAX_STEP)
        damping[error * last < 0] /= 2  # it overshot
        stops, last = stops + damping * error, error
    linear[rows][changed] = np.exp2(stops)
    return replace(result, linear=linear)

"""Even out what one shared curve cannot: white balance, contrast and saturation that change from frame to frame."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..image.frame import ExposureStack, Frame
from .matches import Matches

NOISE = 0.012  # a drift below this, in log light, is as likely to be an error of measurement
SHADOWS = 0.25  # below this value, cameras crush, tint and desaturate


def without_drift(
    stack: ExposureStack, matches: Sequence[Sequence[Matches]], shadows: Sequence[Sequence[Matches]]
) -> ExposureStack:
    """Bend each frame's tables to agree with its neighbours', channel by channel.

    Shadows follow the brighter neighbour, and all else the neighbour on the reference's side.
    `matches[i][c]` holds channel c's matches between frames i and i + 1, and so does `shadows[i][c]`.
    """
    frames = [frame if frame.is_calibrated else replace(frame, rendering=frame.table[1]) for frame in stack.frames]
    for i in reversed(range(len(frames) - 1)):
        frames[i] = _with_true_shadows(frames[i], frames[i + 1], shadows[i])
    for i in (*range(stack.reference - 1, -1, -1), *range(stack.reference + 1, len(frames))):
        inner = i + 1 if i < stack.reference else i - 1
        gain = 2 ** (stack.stops[i] - stack.stops[inner])
        frames[i] = _matched(frames[i], frames[inner], gain, matches[min(i, inner)], is_darker=i < inner)
    return replace(stack, frames=tuple(frames))


def _with_true_shadows(frame: Frame, brighter: Frame, matches: Sequence[Matches]) -> Frame:
    table = frame.table.copy()
    for channel, points in enumerate(matches):
        own, other = _light(frame, channel, points.dark), _light(brighter, channel, points.bright)
        lit = points.dark > min(SHADOWS, 0.7 * points.dark.max(initial=0))
        if lit.sum() < 3 or (~lit).sum() < 3:
            continue
        offset = (other * np.median(own[lit] / other[lit]) - own) * ~lit
        nodes = np.linspace(0, SHADOWS, 64)
        distance = nodes[:, None] - points.dark
        kernel = np.exp(-0.5 * (distance / (0.006 + 0.15 * nodes[:, None])) ** 2) / points.error**2
        kernel *= (offset > -0.4 * own) & (offset < 0.002 + 0.6 * own)  # more than that is something that moved
        smooth = kernel @ offset / (kernel.sum(1) + 2000) * (2 - 2 * nodes / SHADOWS).clip(max=1)
        table[channel] += np.interp(np.linspace(0, 1, table.shape[1]), nodes, smooth)
    return replace(frame, table=np.maximum.accumulate(table.clip(0), 1))


def _light(frame: Frame, channel: int, values: np.ndarray) -> np.ndarray:
    return np.asarray(np.interp(values, np.linspace(0, 1, frame.table.shape[1]), frame.table[channel])) + 1e-6


def _matched(frame: Frame, inner: Frame, gain: float, matches: Sequence[Matches], is_darker: bool) -> Frame:
    table, clip = frame.table.copy(), frame.clip.copy()
    values = np.linspace(0, 1, table.shape[1])
    for channel, points in enumerate(matches):
        own, other = (points.dark, points.bright) if is_darker else (points.bright, points.dark)
        if len(own) < 6:
            continue
        drift = np.log(gain * _light(inner, channel, other) / _light(frame, channel, own))
        certainty = 1 / (0.02 + 3 * points.error / points.dark) ** 2
        # A wide kernel regression: smooth, and level beyond the matched range.
        nodes = np.linspace(own.min(), own.max(), 16)
        kernel = certainty * np.exp(-0.5 * ((nodes[:, None] - own) / 0.12) ** 2)
        smooth = kernel @ drift.clip(-0.7, 0.7) / (kernel.sum(1) + 100)
        bent = table[channel] * np.exp(np.interp(values, nodes, smooth - smooth.clip(-NOISE, NOISE)))
        clip[channel] = np.interp(clip[channel], table[channel], bent)
        table[channel] = np.maximum.accumulate(bent)
    return replace(frame, table=table, clip=clip)

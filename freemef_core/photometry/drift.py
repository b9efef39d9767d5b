"""Even out what one shared curve cannot: white balance, contrast and saturation that change from frame to frame."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..frame import ExposureStack, Frame
from .matches import Matches

NOISE = 0.012  # a drift below this, in log light, is as likely to be an error of measurement


def without_drift(stack: ExposureStack, matches: Sequence[Sequence[Matches]]) -> ExposureStack:
    """Bend each frame's tables to agree with its neighbour's on the reference's side, channel by channel.

    `matches[i][c]` holds channel c's matches between frames i and i + 1.
    """
    frames = list(stack.frames)
    for i in (*range(stack.reference - 1, -1, -1), *range(stack.reference + 1, len(frames))):
        inner = i + 1 if i < stack.reference else i - 1
        gain = 2 ** (stack.stops[i] - stack.stops[inner])
        frames[i] = _matched(frames[i], frames[inner], gain, matches[min(i, inner)], is_darker=i < inner)
    return replace(stack, frames=tuple(frames))


def _matched(frame: Frame, inner: Frame, gain: float, matches: Sequence[Matches], is_darker: bool) -> Frame:
    table, clip = frame.table.copy(), frame.clip.copy()
    values = np.linspace(0, 1, table.shape[1])
    for channel, points in enumerate(matches):
        own, other = (points.dark, points.bright) if is_darker else (points.bright, points.dark)
        if len(own) < 6:
            continue
        wanted = gain * np.interp(other, np.linspace(0, 1, inner.table.shape[1]), inner.table[channel])
        drift = np.log((wanted + 1e-6) / (np.interp(own, values, table[channel]) + 1e-6))
        certainty = 1 / (0.02 + 3 * points.error / points.dark) ** 2
        # A wide kernel regression: smooth, and level beyond the matched range.
        nodes = np.linspace(own.min(), own.max(), 16)
        kernel = certainty * np.exp(-0.5 * ((nodes[:, None] - own) / 0.12) ** 2)
        smooth = kernel @ drift.clip(-0.7, 0.7) / (kernel.sum(1) + 100)
        bent = table[channel] * np.exp(np.interp(values, nodes, smooth - smooth.clip(-NOISE, NOISE)))
        clip[channel] = np.interp(clip[channel], table[channel], bent)
        table[channel] = np.maximum.accumulate(bent)
    return replace(frame, table=table, clip=clip)

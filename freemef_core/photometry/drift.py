"""Even out what one shared curve cannot: white balance, contrast and saturation that change from frame to frame."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..image.frame import ExposureStack, Frame
from .matches import Matches

NOISE = 0.012  # a drift below this, in log light, is as likely to be an error of measurement
SHADOWS = 0.25  # below this value, cameras crush, tint and desaturate
SHADOW_KERNEL = 0.006, 0.15  # its width in values at black, and how that grows with the value
MAX_VEIL, MAX_SHADOW_ERROR = 0.01, 0.45  # in light and in log light; shadows that differ by more have moved
MAX_DRIFT = 0.7  # in log light: a stop, which is more than any white balance moves
MAX_BEND = 0.3  # a match further than this from its channel's median is something that moved
PRIOR_WEIGHT = 0.02**-2  # no drift counts as much as one match with an error of 2 %
KERNEL_WIDTH = 0.12  # in values
GAMMA = 2.2  # roughly turns a relative error in value into one in light
MIN_MATCHES = 6
_NODES = np.linspace(0, 1, 33)


def without_drift(
    stack: ExposureStack, matches: Sequence[Sequence[Matches]], shadows: Sequence[Sequence[Matches]]
) -> ExposureStack:
    """Bend each frame's tables to agree with its neighbours', channel by channel.

    Shadows follow the brighter neighbour, and all else the neighbour on the reference's side.
    `matches[i][c]` holds channel c's matches between frames i and i + 1, and so does `shadows[i][c]`.
    """
    frames = [frame if frame.is_calibrated else replace(frame, rendering=frame.table[1]) for frame in stack.frames]
    for i in reversed(range(len(frames) - 1)):
        frames[i] = _with_true_shadows(frames[i], frames[i + 1], matches[i], shadows[i])
    for i in (*range(stack.reference - 1, -1, -1), *range(stack.reference + 1, len(frames))):
        inner = i + 1 if i < stack.reference else i - 1
        gain = 2 ** (stack.stops[i] - stack.stops[inner])
        frames[i] = _matched(frames[i], frames[inner], gain, matches[min(i, inner)], is_darker=i < inner)
    return replace(stack, frames=tuple(frames))


def _with_true_shadows(frame: Frame, brighter: Frame, matches: Sequence[Matches], shadows: Sequence[Matches]) -> Frame:
    """Add to each dark value the light that the brighter frame finds missing there, by a kernel regression."""
    table, nodes = frame.table.copy(), np.linspace(0, SHADOWS, 64)
    for channel, (lit, points) in enumerate(zip(matches, shadows, strict=True)):
        if len(lit.dark) < MIN_MATCHES or (points.dark < SHADOWS).sum() < MIN_MATCHES / 2:
            continue
        ratios = _light(frame, channel, lit.dark) / _light(brighter, channel, lit.bright)
        ratio = _weighted_median(ratios, np.square(lit.dark / lit.error))
        own = _light(frame, channel, points.dark)
        offset = ratio * _light(brighter, channel, points.bright) - own
        width = SHADOW_KERNEL[0] + SHADOW_KERNEL[1] * nodes[:, None]
        kernel = np.exp(-0.5 * ((nodes[:, None] - points.dark) / width) ** 2) / points.error**2
        kernel *= np.abs(np.log((own + offset + MAX_VEIL) / (own + MAX_VEIL))) < MAX_SHADOW_ERROR
        fading = (2 - 2 * nodes / SHADOWS).clip(max=1)
        smooth = kernel @ offset / (kernel.sum(1) + PRIOR_WEIGHT) * fading
        table[channel] += np.interp(np.linspace(0, 1, table.shape[1]), nodes, smooth)
    return replace(frame, table=np.maximum.accumulate(table.clip(0), 1))


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(values)
    return float(values[order][np.searchsorted(weights[order].cumsum(), weights.sum() / 2)])


def _light(frame: Frame, channel: int, values: np.ndarray) -> np.ndarray:
    return np.asarray(np.interp(values, np.linspace(0, 1, frame.table.shape[1]), frame.table[channel])) + 1e-6


def _matched(frame: Frame, inner: Frame, gain: float, matches: Sequence[Matches], is_darker: bool) -> Frame:
    table, clip = frame.table.copy(), frame.clip.copy()
    values = np.linspace(0, 1, table.shape[1])
    for channel, points in enumerate(matches):
        own, other = (points.dark, points.bright) if is_darker else (points.bright, points.dark)
        if len(own) < MIN_MATCHES:
            continue
        drift = np.log(gain * _light(inner, channel, other) / _light(frame, channel, own))
        smooth = _robust_curve(own, drift, np.hypot(NOISE, GAMMA * points.error / points.dark))
        bent = table[channel] * np.exp(np.interp(values, _NODES, smooth - smooth.clip(-NOISE, NOISE)))
        clip[channel] = np.interp(clip[channel], table[channel], bent)
        table[channel] = np.maximum.accumulate(bent)
    return replace(frame, table=table, clip=clip)


def _robust_curve(values: np.ndarray, drift: np.ndarray, error: np.ndarray) -> np.ndarray:
    """The drift at `_NODES`: its weighted median, plus a kernel regression of the matches that lie near that median.

    Away from the matches it returns to the median, so a few odd ones cannot tint a whole range of values.
    """
    weight = error**-2
    median = _weighted_median(drift, weight)
    weight *= np.square((1 - np.square((drift - median) / MAX_BEND)).clip(0))  # Tukey's biweight
    overall = np.clip(median, -MAX_DRIFT, MAX_DRIFT) * weight.sum() / (weight.sum() + PRIOR_WEIGHT)
    kernel = weight * np.exp(-0.5 * ((_NODES[:, None] - values) / KERNEL_WIDTH) ** 2)
    return overall + kernel @ (drift - median) / (kernel.sum(1) + PRIOR_WEIGHT)

"""Which value in one frame shows the same light as which value in the next brighter one."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..image.frame import unit_values

BINS = 48
SAMPLES = 40_000


@dataclass(frozen=True, eq=False)
class Matches:
    """Points on the curve that takes the darker frame's values (0..1) to the brighter frame's."""

    dark: np.ndarray
    bright: np.ndarray
    error: np.ndarray  # expected distance of each point from the true curve


def match_histograms(dark: np.ndarray, bright: np.ndarray, valid: np.ndarray, top: float) -> list[Matches]:
    """Pair each channel's values by rank. This needs no alignment, but motion and shifted borders bend it a little."""
    step = _sampling_step(valid)
    kept = valid[::step, ::step]
    a, b = (np.sort(unit_values(pixels[::step, ::step][kept]).T) for pixels in (dark, bright))
    return [_summarise(*channel, top, least_error=0.004) for channel in zip(a, b, strict=True)]


def match_aligned(dark: np.ndarray, bright: np.ndarray, valid: np.ndarray, top: float) -> list[Matches]:
    """Pair each channel's pixels in two aligned frames, where sharpening and blur have no edges to work on."""
    step = _sampling_step(valid)
    window = np.ones((5, 5), np.uint8)
    highest, lowest = (unit_values(extreme(bright, window)[::step, ::step]).T for extreme in (cv2.dilate, cv2.erode))
    # Cameras shift a colour as soon as one of its channels clips.
    kept = (
        valid[::step, ::step]
        & np.logical_and.reduce(np.ascontiguousarray((highest < top) & (highest - lowest < 0.25))).T
    )
    a, b = (
        cv2.boxFilter(pixels, cv2.CV_32F, (3, 3))[::step, ::step][kept].T / np.float32(np.iinfo(pixels.dtype).max)
        for pixels in (dark, bright)
    )
    return [_summarise(*channel, top, least_error=0.0012) for channel in zip(a, b, strict=True)]


def match_shadows(dark: np.ndarray, bright: np.ndarray, valid: np.ndarray, top: float) -> list[Matches]:
    """What the brighter of two aligned frames mostly shows at each of the darker one's values, down to black."""
    step = _sampling_step(valid)
    a, b = (unit_values(cv2.blur(pixels, (3, 3))[::step, ::step][valid[::step, ::step]]).T for pixels in (dark, bright))
    found = []
    for own, other in zip(a, b, strict=True):
        bins = (np.sqrt(own) * BINS).astype(np.intp)
        counts, median = np.bincount(bins, minlength=BINS + 1), _medians(other, bins)
        spread = _medians(np.abs(other - median[bins]), bins)
        good = (counts >= 50) & (median < top - 0.05)
        found.append(
            Matches(_medians(own, bins)[good], median[good], 0.002 + spread[good] * (0.2 + 4 / counts[good] ** 0.5))
        )
    return found


def pooled(channels: Sequence[Matches]) -> Matches:
    return Matches(*np.hstack([[m.dark, m.bright, m.error] for m in channels]))


def _sampling_step(valid: np.ndarray) -> int:
    return max(1, round((valid.size / SAMPLES) ** 0.5))


def _summarise(a: np.ndarray, b: np.ndarray, top: float, least_error: float) -> Matches:
    """Take medians across the diagonal: moving things drop out, and neither frame's noise flattens the curve."""
    bins = (np.sqrt((a + b) / 2) * BINS).astype(np.intp)
    counts = np.bincount(bins, minlength=BINS + 1)
    distance = np.abs(b - a - _medians(b - a, bins)[bins])
    spread = _medians(distance, bins)
    near = distance <= 3 * spread[bins] + 0.004
    dark, bright = (
        np.bincount(bins, x * near, len(counts)) / np.bincount(bins, near, len(counts)).clip(1) for x in (a, b)
    )
    good = (counts >= 12) & (dark > 0.008) & (bright < top - 0.01)
    dark, bright, spread, counts = dark[good], bright[good], spread[good], counts[good]
    # Noise that is cut off at black lifts the darkest values.
    return Matches(dark, bright, least_error * (1 + (0.03 / dark) ** 2) + spread * (0.05 + 4 / counts**0.5))


def _medians(values: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """Of each bin, for values within -1..1: one sort orders them by bin and then by value."""
    counts = np.bincount(bins, minlength=BINS + 1)
    ordered = np.append(np.sort(values + 4 * bins), 0)
    return ordered[counts.cumsum() - counts + counts // 2] - 4 * np.arange(len(counts))

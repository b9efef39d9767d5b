"""Comparagrams: which value in one frame shows the same light as which value in the next brighter one.

Values are codes scaled to 0..1. Every function takes two RGB frames of either depth, a boolean map of where both hold
data, and the value `top` above which a pixel counts as clipped. It gives the matches of each channel.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..image.frame import unit_values

BINS = 48
SAMPLES = 30_000  # pixels that are enough for the medians of all bins
MIN_COUNT = 12  # pixels in a bin
MIN_VALUE = 0.008  # two 8-bit codes; below them, rounding leaves nothing to match
NOISY_VALUE = 0.03  # around this value, noise that is cut off at black starts to lift the mean
MAX_SPAN = 0.25  # of the values in a 5 x 5 window; more is an edge, where blur and sharpening bend the match
HEADROOM = 3 / 255  # flat areas are reliable this far above `top`, which allows for ringing at edges
RANK_ERROR = 0.04  # the share of the pixels on one side of a value that motion and shifted borders may add or remove
RANK_FLOOR, ALIGNED_FLOOR = 0.004, 0.0012  # the least error of a match, by rank and pixel by pixel
# As the share of a frame's unclipped pixels that lie beside clipped ones crosses this range, the error of a match at
# white rises to the next figure. That is large, since all the matches err the same way.
MIXED_SHARES, MIXED_ERROR = (0.5, 0.8), 4
_WINDOW = np.ones((5, 5), np.uint8)


@dataclass(frozen=True, eq=False)
class Matches:
    """Points on the curve that takes the darker frame's values to the brighter frame's."""

    dark: np.ndarray
    bright: np.ndarray
    error: np.ndarray  # the standard error of `dark`, given `bright`


def match_histograms(dark: np.ndarray, bright: np.ndarray, valid: np.ndarray, top: float) -> list[Matches]:
    """Pair values by rank (Grossberg and Nayar 2003), which needs no alignment.

    Every pixel is counted, so a small moon in a black sky is matched too. But a pixel beside a clipped one is partly
    made of it, and so is too dark. Where there is little else, as with twigs against the sky, that would pass for a
    camera's shoulder, so the matches count for less, the brighter they are.
    """
    found, edges = [], _bin_edges(top)
    clipped = _is_clipped(bright, top)
    mixed = cv2.dilate(clipped.view(np.uint8), _WINDOW)[valid & ~clipped]
    doubt = MIXED_ERROR * np.interp(np.count_nonzero(mixed) / max(len(mixed), 1), MIXED_SHARES, (0, 1))
    for (a_values, a_ranks), (b_values, b_ranks) in zip(_ranks(dark, valid), _ranks(bright, valid), strict=True):
        ranks = np.interp(edges, b_values, b_ranks)
        middle = (ranks[1:] + ranks[:-1]) / 2
        slack = RANK_ERROR * np.minimum(middle, b_ranks[-1] - middle) + MIN_COUNT / 4
        low, a, high = (np.interp(middle + side * slack, a_ranks, a_values) for side in (-1, 0, 1))
        good = (np.diff(ranks) >= MIN_COUNT) & (a > MIN_VALUE)
        b = np.interp(middle, b_ranks, b_values)
        found.append(_matches(a[good], b[good], ((high - low) / 2 + doubt * b**3)[good], RANK_FLOOR))
    return found


def match_aligned(dark: np.ndarray, bright: np.ndarray, valid: np.ndarray, top: float) -> list[Matches]:
    """Pair the pixels of two aligned frames, in flat areas.

    Pixels are binned by the brighter frame's value. It is the less noisy, and each of its bins holds true pairs, so
    the pairs that moving things make stay a minority that a median removes.
    """
    highest, white = cv2.dilate(bright, _WINDOW), np.iinfo(bright.dtype).max
    usable = valid & ~_is_clipped(highest, top)
    usable &= _strongest(highest - cv2.erode(bright, _WINDOW)) < MAX_SPAN * white
    usable &= _strongest(bright) > 2 * MIN_VALUE * white
    edges, found = _bin_edges(top + HEADROOM), []
    for a, b in zip(*_samples(dark, bright, usable), strict=True):
        bins = np.searchsorted(edges[1:], b)
        counts = np.bincount(bins, minlength=BINS + 1)
        distance = np.abs(a - _medians(a, bins)[bins])
        spread = _medians(distance, bins)
        inliers = distance <= 4 * spread[bins] + 1 / 255
        a, b = (np.bincount(bins, x * inliers, BINS + 1) / np.bincount(bins, inliers, BINS + 1).clip(1) for x in (a, b))
        good = (counts >= MIN_COUNT) & (a > MIN_VALUE)
        found.append(_matches(a[good], b[good], _error_of_median(spread, counts)[good], ALIGNED_FLOOR))
    return found


def match_shadows(dark: np.ndarray, bright: np.ndarray, valid: np.ndarray, top: float) -> list[Matches]:
    """What the brighter of two aligned frames mostly shows at each of the darker one's values, down to black.

    Here `error` is that of `bright`.
    """
    found = []
    for own, other in zip(*_samples(dark, bright, valid), strict=True):
        bins = (np.sqrt(own) * BINS).astype(np.intp)
        counts, median = np.bincount(bins, minlength=BINS + 1), _medians(other, bins)
        spread = _medians(np.abs(other - median[bins]), bins)
        good = (counts >= 4 * MIN_COUNT) & (median < 0.95 * top)
        error = 2 * (ALIGNED_FLOOR + _error_of_median(spread, counts))
        found.append(Matches(_medians(own, bins)[good], median[good], error[good]))
    return found


def pooled(channels: Sequence[Matches]) -> Matches:
    return Matches(*np.hstack([[m.dark, m.bright, m.error] for m in channels]))


def _is_clipped(pixels: np.ndarray, top: float) -> np.ndarray:
    """Cameras shift a colour as soon as one of its channels clips, so any one counts."""
    return _strongest(pixels) >= (top + HEADROOM) * np.iinfo(pixels.dtype).max


def _bin_edges(top: float) -> np.ndarray:
    """Bins narrow towards black and white, where a camera's curve bends."""
    even = np.linspace(0, 1, BINS + 1)
    return top * (0.3 * even + 0.35 * (1 - np.cos(np.pi * even)))


def _matches(dark: np.ndarray, bright: np.ndarray, error: np.ndarray, floor: float) -> Matches:
    """On the shoulder, a small error in the brighter value stands for a large one in the darker."""
    steepness = 1 + np.square(NOISY_VALUE / dark) + dark / (4 * (1 - bright) + 0.04)
    return Matches(dark, bright, floor * steepness + error)


def _error_of_median(spread: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Neighbouring pixels share their errors, so a twentieth of the spread remains however many there are."""
    return spread * (0.05 + 4 / np.sqrt(counts.clip(1)))


def _strongest(pixels: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(pixels)
    return np.maximum(np.maximum(red, green), blue)


def _ranks(pixels: np.ndarray, valid: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each channel's cumulative histogram: values, and how many pixels lie below each."""
    codes = np.iinfo(pixels.dtype).max + 1
    bins = min(codes, 4096)
    values = (np.arange(bins + 1) * (codes // bins) - 0.5) / (codes - 1)
    counts = (cv2.calcHist([pixels], [c], valid.view(np.uint8), [bins], [0, codes]).ravel() for c in range(3))
    return [(values, np.concatenate([[0], np.cumsum(count + 1e-6, dtype=np.float64)])) for count in counts]


def _samples(dark: np.ndarray, bright: np.ndarray, usable: np.ndarray) -> list[np.ndarray]:
    """Both frames' 3 x 3 means at about `SAMPLES` of the usable pixels, each shaped (3, samples)."""
    places = np.flatnonzero(usable)
    places = places[:: max(1, len(places) // SAMPLES)]
    means = (cv2.boxFilter(unit_values(pixels), -1, (3, 3)) for pixels in (dark, bright))
    return [mean.reshape(-1, 3)[places].T.clip(0, 1) for mean in means]


def _medians(values: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """Of each bin, for values within -1..1: one sort orders them by bin and then by value."""
    counts = np.bincount(bins, minlength=BINS + 1)
    ordered = np.append(np.sort(values + 4 * bins), 0)
    return ordered[counts.cumsum() - counts + counts // 2] - 4 * np.arange(len(counts))

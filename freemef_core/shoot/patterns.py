"""How unlike one bracket a row of exposures is. Costs are in `grouping`'s unit: starting another bracket costs 1."""

from collections.abc import Sequence

import numpy as np

from .shots import Shot, stops_from_pixels

ODD_ORDER, UNEVEN = 0.25, 0.2
REPEAT_AT_ONCE, REPEAT_LATER, REPEATED_PATTERN = 0.15, 0.6, 2
# Two shots whose tags do not explain their pixels are a bracket only if they clearly show one view, and never if the
# longer exposure is the darker. Three still are.
TAGS_DISAGREE, TAGS_CONTRADICT = 0.78, 0.85

EQUAL = 0.15  # in stops: under half of a camera's smallest step
MAX_STEP = 5  # in stops: the widest that cameras offer
MAX_STEP_RATIO = 3  # of the widest step to the narrowest
# Stops from pixels are off by a share of the span, since a camera's curve is not sRGB's.
TAG_TOLERANCE, TAG_TOLERANCE_SHARE = 0.3, 0.6
# How far metering may shift a pattern that is shot again: as a share of its span, and in stops.
MAX_SHIFT_SHARE, MAX_SHIFT, MAX_SHIFT_OF_PAIR = 0.35, 1.4, 0.4


def stops_of(shots: Sequence[Shot]) -> tuple[np.ndarray, float]:
    """The shots' stops from EXIF, or from the pixels if that is missing or wrong, and the cost of its being wrong."""
    seen = stops_from_pixels(shots)
    if any(shot.stops is None for shot in shots):
        return seen, 0
    tagged = np.array([shot.stops for shot in shots])
    tolerance = TAG_TOLERANCE + TAG_TOLERANCE_SHARE * max(np.ptp(tagged), np.ptp(seen))
    if any(shot.grey is None for shot in shots) or np.ptp(tagged - seen) < tolerance:
        return tagged, 0
    return seen, TAGS_CONTRADICT if np.diff(tagged[np.argsort(seen)]).min() < -EQUAL else TAGS_DISAGREE


def cost(stops: np.ndarray) -> float:
    """Of two or more stops, in shooting order."""
    steps = np.diff(np.sort(stops))
    narrowest = steps[steps > EQUAL].min(initial=np.inf)
    total = UNEVEN * float((steps > MAX_STEP).sum() + (steps.max() > MAX_STEP_RATIO * narrowest))
    for i in range(1, len(stops)):
        equal = np.abs(stops[:i] - stops[i]) < EQUAL
        total += REPEAT_AT_ONCE if equal[-1] else REPEAT_LATER * equal.any()
    # Cameras shoot from one end to the other, or from the middle outwards, or the middle and then end to end.
    distinct = stops[np.abs(np.diff(stops, prepend=np.inf)) >= EQUAL]
    below, above = distinct[distinct < distinct[0]], distinct[distinct > distinct[0]]
    centred = len(below) == len(above) and _is_monotonic(below) and _is_monotonic(above)
    return total + ODD_ORDER * (not (_is_monotonic(distinct) or centred)) + REPEATED_PATTERN * _repeats(stops)


def restart_cost(shots: Sequence[Shot]) -> float:
    """An automatic bracket uses each exposure bias once. Some cameras write one bias for all, which says nothing."""
    biases = [shot.bias for shot in shots if shot.is_bracketing and shot.bias is not None]
    return REPEATED_PATTERN * (1 < len(set(biases)) < len(biases))


def _is_monotonic(stops: np.ndarray) -> bool:
    return len(set(np.sign(np.diff(stops)))) < 2


def _repeats(stops: np.ndarray) -> bool:
    """Whether a pattern comes twice in a row. Metering may have shifted it a little."""
    for length in range(2, len(stops) // 2 + 1):
        windows = np.lib.stride_tricks.sliding_window_view(stops, 2 * length)
        first, shifts = windows[:, :length], windows[:, length:] - windows[:, :length]
        limit = np.minimum(MAX_SHIFT_SHARE * np.ptp(first, axis=1), MAX_SHIFT_OF_PAIR if length == 2 else MAX_SHIFT)
        if ((np.ptp(shifts, axis=1) < 2 * EQUAL) & (np.abs(shifts.mean(1)) < limit) & (limit > EQUAL)).any():
            return True
    return False

"""Cut a row of shots into brackets and single shots.

No one sign can be trusted: clocks are wrong, exposures repeat, and a tripod shows one scene many times. So every
possible cut has a price, one for each bracket and more for each oddity inside one, and the cheapest wins.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from ..alignment.likeness import Likeness, likeness
from ..files.formats import MOST_FRAMES
from .shots import Shot

SINGLE = 0.9
LONG_PAUSE = 0.82  # too little to split a regular bracket on its own
ODD_ORDER, UNEVEN = 0.25, 0.2
REPEAT_AT_ONCE, REPEAT_LATER, REPEATED_PATTERN = 0.15, 0.6, 2
LIKENESS = {Likeness.SAME: 0, Likeness.UNKNOWN: 0.05, Likeness.RELIT: 0.85, Likeness.UNRELATED: np.inf}
EQUAL = 0.15  # in stops


def group(shots: Sequence[Shot]) -> list[list[Shot]]:
    """The groups, for shots given in the order of their names. Names and clocks may each tell the wrong order."""
    mismatch = cache(_mismatch)
    timed = [(a.time, b.time) for a, b in pairwise(shots) if a.time and b.time]
    clock_agrees = sum(b < a for a, b in timed) <= 0.15 * len(timed)
    cuts = [_cheapest_cut(list(shots), _pauses(shots) if clock_agrees else [0.0] * len(shots), mismatch)]
    if len(timed) == len(shots) - 1 and (by_time := sorted(shots, key=lambda shot: shot.time or 0)) != list(shots):
        price, groups = _cheapest_cut(by_time, _pauses(by_time), mismatch)
        cuts.append((price + 2 * ODD_ORDER, groups))
    return min(cuts, key=lambda cut: cut[0])[1]


def _cheapest_cut(
    shots: list[Shot], pauses: list[float], mismatch: Callable[[Shot, Shot], float]
) -> tuple[float, list[list[Shot]]]:
    prices, starts = [0.0] + [np.inf] * len(shots), list(range(-1, len(shots)))
    for start in range(len(shots)):
        links = 0.0
        for end in range(start + 1, min(start + MOST_FRAMES, len(shots)) + 1):
            *earlier, last = members = shots[start:end]
            price = SINGLE
            if earlier:
                links += pauses[end - 2] + mismatch(
                    min(earlier, key=lambda s: abs(s.brightness - last.brightness)), last
                )
                stops = _stops(members)
                price = 1 + links + _pattern_price(stops)
                if price > 3 + SINGLE * min(len(members), 6):
                    break
                if np.ptp(stops) < 2 * EQUAL:
                    continue
            if prices[start] + price < prices[end]:
                prices[end], starts[end] = prices[start] + price, start
    groups, end = [], len(shots)
    while end:
        groups.append(shots[starts[end] : end])
        end = starts[end]
    return prices[-1], groups[::-1]


def _mismatch(first: Shot, second: Shot) -> float:
    dark, bright = sorted((first, second), key=lambda shot: shot.brightness)
    if dark.size != bright.size:
        return np.inf
    if dark.grey is None or bright.grey is None or dark.grey.shape != bright.grey.shape:
        return LIKENESS[Likeness.UNKNOWN]
    return LIKENESS[likeness(dark.grey, bright.grey, np.ones(dark.grey.shape, bool))]


def _pauses(shots: Sequence[Shot]) -> list[float]:
    """The price of the time after each shot, by how it compares with the pauses on either side."""
    idle = [math.inf, *(_idle(a, b) for a, b in pairwise(shots)), math.inf]
    prices = []
    for before, pause, after in zip(idle, idle[1:], idle[2:], strict=False):
        usual = min(max(min(before, after), 1), 30)
        prices.append(LONG_PAUSE * min(math.log(max(pause / usual, 1), 15), 1) if pause < math.inf else 0)
    return prices


def _idle(first: Shot, second: Shot) -> float:
    """Seconds, less the exposure and the dark frame that may follow a long one. Infinite when it is not known."""
    if first.time is None or second.time is None:
        return math.inf
    return abs((second.time - first.time).total_seconds()) - 2 * max(first.seconds, second.seconds)


def _stops(shots: Sequence[Shot]) -> np.ndarray:
    """From EXIF, unless that is missing or the pixels say otherwise."""
    order = sorted(range(len(shots)), key=lambda i: shots[i].brightness)
    seen = np.empty(len(shots))
    seen[order] = np.cumsum([0, *(shots[j].stops_over(shots[i]) for i, j in pairwise(order))])
    if any(shot.stops is None for shot in shots):
        return seen
    said = np.array([shot.stops for shot in shots])
    if any(shot.grey is None for shot in shots) or np.ptp(said - seen) < 0.3 + 0.6 * max(np.ptp(said), np.ptp(seen)):
        return said
    return seen


def _pattern_price(stops: np.ndarray) -> float:
    steps = np.diff(np.sort(stops))
    price = UNEVEN * float((steps > 5).sum() + (steps.max() > 3 * steps[steps > EQUAL].min(initial=np.inf)))
    for i in range(1, len(stops)):
        equal = np.abs(stops[:i] - stops[i]) < EQUAL
        price += REPEAT_AT_ONCE if equal[-1] else REPEAT_LATER * equal.any()
    # Cameras shoot from one end to the other, or from the middle outwards, or the middle and then end to end.
    distinct = stops[np.abs(np.diff(stops, prepend=np.inf)) >= EQUAL]
    below, above = distinct[distinct < distinct[0]], distinct[distinct > distinct[0]]
    centred = len(below) == len(above) and _is_monotonic(below) and _is_monotonic(above)
    return price + ODD_ORDER * (not (_is_monotonic(distinct) or centred)) + REPEATED_PATTERN * _repeats(stops)


def _is_monotonic(stops: np.ndarray) -> bool:
    return len(set(np.sign(np.diff(stops)))) < 2


def _repeats(stops: np.ndarray) -> bool:
    """Whether a pattern comes twice in a row. Metering may have shifted it a little."""
    for length in range(2, len(stops) // 2 + 1):
        windows = np.lib.stride_tricks.sliding_window_view(stops, 2 * length)
        first, shifts = windows[:, :length], windows[:, length:] - windows[:, :length]
        most = np.minimum(0.35 * np.ptp(first, axis=1), 0.4 if length == 2 else 1.4)
        if ((np.ptp(shifts, axis=1) < 2 * EQUAL) & (np.abs(shifts.mean(1)) < most) & (most > EQUAL)).any():
            return True
    return False

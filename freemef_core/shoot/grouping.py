"""Cut a row of shots into brackets and single shots.

No one sign can be trusted: clocks are wrong, exposures repeat, and a tripod shows one scene many times. So every
possible cut has a cost, 1 for each bracket and more for each oddity inside one, and dynamic programming finds the
cheapest.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise, zip_longest

import numpy as np

from ..alignment.likeness import Likeness
from ..files.formats import MAX_FRAMES
from . import patterns
from .patterns import EQUAL
from .shots import Shot, compared

SINGLE = 0.9  # so two shots are a bracket while its oddities cost less than 0.8
LONG_PAUSE = 0.82  # too little to split a regular bracket on its own
LIKENESS = {Likeness.SAME: 0, Likeness.UNKNOWN: 0.05, Likeness.RELIT: 0.85, Likeness.UNRELATED: np.inf}
CAMERA_CHANGED = 1.1  # the lens was zoomed, or automatic bracketing was turned on or off: more than a new bracket
OUT_OF_NAME_ORDER = 0.5  # for believing the clock where it disagrees with the names

MAX_ZOOM = 1.05  # lenses report a focal length that wavers a little with focus
MAX_BACKWARD_SHARE = 0.15  # a clock that runs backwards between more of the shots is ignored
USUAL_PAUSE = 1, 30  # in seconds: the range of a pause within a bracket
LONG_PAUSE_RATIO = 15  # a pause this many times the usual one costs all of LONG_PAUSE
MAX_GROUP_COST = 3 + 6 * SINGLE  # a group that costs more is not extended, since cutting it is always cheaper

Compare = Callable[[Shot, Shot], Likeness]


def group(shots: Sequence[Shot]) -> list[list[Shot]]:
    """The groups, for shots given in the order of their names. Names and clocks may each tell the wrong order."""
    compare = cache(compared)
    timed = [(a.time, b.time) for a, b in pairwise(shots) if a.time and b.time]
    clock_agrees = sum(b < a for a, b in timed) <= MAX_BACKWARD_SHARE * len(timed)
    cuts = [_cheapest_cut(list(shots), _pauses(shots) if clock_agrees else [0.0] * len(shots), compare)]
    if len(timed) == len(shots) - 1 and (by_time := sorted(shots, key=lambda shot: shot.time or 0)) != list(shots):
        cost, groups = _cheapest_cut(by_time, _pauses(by_time), compare)
        cuts.append((cost + OUT_OF_NAME_ORDER, groups))
    groups = min(cuts, key=lambda cut: cut[0])[1]
    return [
        part
        for members, following in zip_longest(groups, groups[1:])
        for part in ([[shot] for shot in members] if _was_aborted(members, following, compare) else [members])
    ]


def _cheapest_cut(shots: list[Shot], pauses: list[float], compare: Compare) -> tuple[float, list[list[Shot]]]:
    costs, starts = [0.0] + [np.inf] * len(shots), list(range(-1, len(shots)))
    for start in range(len(shots)):
        links = 0.0
        for end in range(start + 1, min(start + MAX_FRAMES, len(shots)) + 1):
            *earlier, last = members = shots[start:end]
            cost = SINGLE
            if earlier:
                nearest = min(earlier, key=lambda shot: abs(shot.brightness - last.brightness))
                links += pauses[end - 2] + LIKENESS[compare(nearest, last)]
                links += CAMERA_CHANGED * _camera_changed(earlier[-1], last)
                stops, doubt = patterns.stops_of(members)
                cost = 1 + links + doubt + patterns.cost(stops) + patterns.restart_cost(members)
                if cost > MAX_GROUP_COST:
                    break
                if np.ptp(stops) < 2 * EQUAL:
                    continue
            if costs[start] + cost < costs[end]:
                costs[end], starts[end] = costs[start] + cost, start
    groups, end = [], len(shots)
    while end:
        groups.append(shots[starts[end] : end])
        end = starts[end]
    return costs[-1], groups[::-1]


def _camera_changed(first: Shot, second: Shot) -> bool:
    if {first.is_bracketing, second.is_bracketing} == {True, False}:
        return True
    a, b = first.focal_length, second.focal_length
    return a is not None and b is not None and max(a, b) > MAX_ZOOM * min(a, b)


def _was_aborted(members: list[Shot], following: list[Shot] | None, compare: Compare) -> bool:
    """Whether the camera began an automatic bracket, was let go, and then shot the same view in full."""
    if following is None or not 1 < len(members) < len(following):
        return False
    if not all(shot.is_bracketing and shot.stops is not None for shot in (*members, *following)):
        return False
    begun, whole = (np.array([shot.stops for shot in shots]) - shots[0].stops for shots in (members, following))
    is_start = np.abs(begun - whole[: len(begun)]).max() < 2 * EQUAL
    # A shorter bracket about the same centre is complete, as 0, -2, 2 is before 0, -2, 2, -4, 4.
    is_lopsided = abs(begun.mean() - whole.mean()) > EQUAL
    return bool(is_start and is_lopsided and compare(members[0], following[0]) is not Likeness.UNRELATED)


def _pauses(shots: Sequence[Shot]) -> list[float]:
    """The cost of the time after each shot, by how it compares with the pauses on either side."""
    idle = [math.inf, *(_idle(a, b) for a, b in pairwise(shots)), math.inf]
    costs = []
    for before, pause, after in zip(idle, idle[1:], idle[2:], strict=False):
        ratio = max(pause / np.clip(min(before, after), *USUAL_PAUSE), 1)
        costs.append(LONG_PAUSE * min(math.log(ratio, LONG_PAUSE_RATIO), 1) if pause < math.inf else 0)
    return costs


def _idle(first: Shot, second: Shot) -> float:
    """Seconds, less the exposure and the dark frame that may follow a long one. Infinite when it is not known."""
    if first.time is None or second.time is None:
        return math.inf
    return abs((second.time - first.time).total_seconds()) - 2 * max(first.seconds, second.seconds)

"""Decide whether a folder clearly holds more than one bracket.

Grouping has to choose a cut even on weak signs, such as an odd order or a pause. Those never overrule a user who put
the frames in one folder. Only other scenes do, or exposures that were all shot twice.
"""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from ..alignment.likeness import Likeness
from ..files.formats import MAX_FRAMES
from .shots import Shot, compared, stops_from_pixels

MIN_SCENES = 3  # two may be one bracket and a stray frame, which fusing names
PAIRS_COMPARED = 3  # of two groups' frames, the most alike in brightness
MIN_SPAN = 1  # in stops; a narrower group may be the white or black end of one bracket
MAX_SHIFT = 0.35  # of a step; metering again shifts a bracket by less, and interleaved frames lie half a step apart


def are_several(groups: Sequence[Sequence[Shot]]) -> bool:
    """Whether these groups, from `grouping.group`, cannot be parts of one bracket."""
    if sum(map(len, groups)) > MAX_FRAMES:
        return True
    brackets = [shots for shots in groups if len(shots) > 1]
    if any(_repeat(a, b) or _unrelated(a, b) for a, b in combinations(brackets, 2)):
        return True
    scenes: list[Sequence[Shot]] = []
    for shots in groups:
        if len(scenes) < MIN_SCENES and all(_unrelated(shots, scene) for scene in scenes):
            scenes.append(shots)
    return len(scenes) == MIN_SCENES


def _unrelated(first: Sequence[Shot], second: Sequence[Shot]) -> bool:
    pairs = sorted(product(first, second), key=lambda pair: abs(pair[0].brightness - pair[1].brightness))
    found = {compared(*pair) for pair in pairs[:PAIRS_COMPARED]}
    return Likeness.UNRELATED in found and not found & {Likeness.SAME, Likeness.RELIT}


def _repeat(first: Sequence[Shot], second: Sequence[Shot]) -> bool:
    """Whether each exposure of the shorter group is in the other too, by the tags or by the pixels."""
    shorter, longer = sorted((first, second), key=len)
    shots = [*shorter, *longer]
    tagged = np.array([shot.stops for shot in shots], float)  # NaN where there is no tag, which matches nothing
    for stops in (tagged, stops_from_pixels(shots)):
        own, others = stops[: len(shorter)], stops[len(shorter) :]
        step = min(np.ptp(each) / (len(each) - 1) for each in (own, others))
        if np.ptp(own) >= MIN_SPAN and np.abs(own[:, None] - others).min(1).max() < MAX_SHIFT * step:
            return True
    return False

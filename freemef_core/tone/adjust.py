"""The controls that act on regions: highlights, shadows, clarity and window pull.

Each is a gain in stops, worked out on the small picture after its range has been compressed.
"""

import numpy as np

from ..base.look import Look
from .curve import eased, smoothstep
from .grid import Grid, without_halos

BASE_CELLS, BASE_STOPS = 4, 2.8  # the standard deviations of the bilateral filter that parts regions from detail
MAX_HIGHLIGHTS, MAX_SHADOWS = 0.6, 2  # stops
HIGHLIGHT_SPAN, SHADOW_SPAN = 2, 3  # stops from middle grey over which each control sets in
HIGHLIGHT_LEVELS = -0.5, 1  # of the regions that lowered highlights make clearer
WINDOW_LEVELS = 1, 3  # stops above the picture's median, over which a region comes to count as a window
WINDOW_STOPS = 0.3  # how much a full window pull darkens them
CLARITY, CLEARING = 0.6, 0.9  # the share that is added to detail by full clarity, and in a fully cleared window
MAX_CLEARING = 1.6  # stops
CLEARED_LEVELS = -3, 0.5  # clearing fades out below this range
# Fusion has already darkened a window's bars, and the black point will. Clearing on top of both would turn them black.
MIN_CLEARED_LEVEL = -1
MAX_DETAIL = 1.2  # stops; a larger difference is an edge
DOWNWARD = 0.6  # clearing takes this share off its lights and adds it to its darks, as there is no room above


def adjustment(levels: np.ndarray, shown: np.ndarray, grid: Grid, look: Look, median: float, pull: float) -> np.ndarray:
    """The gain for (h, w) exposed `levels`, which span `grid` and have been compressed to the levels `shown`."""
    base, shown_base = (grid.averaging(x, BASE_CELLS, BASE_STOPS).at(levels) for x in (levels, shown))
    windows = pull * smoothstep(base - median, *WINDOW_LEVELS)
    clearing = windows + max(-look.highlights, 0) * smoothstep(shown_base, *HIGHLIGHT_LEVELS)
    detail = MAX_DETAIL * np.tanh((shown - shown_base) / MAX_DETAIL)
    gain = tonal_gain(shown_base, look) + CLARITY * look.clarity * detail
    cleared = CLEARING * clearing * (detail - DOWNWARD * np.abs(detail)) - WINDOW_STOPS * windows
    cleared = MAX_CLEARING * np.tanh(cleared / MAX_CLEARING) * smoothstep(shown, *CLEARED_LEVELS)
    gain += np.maximum(cleared, (MIN_CLEARED_LEVEL - shown).clip(max=0))
    return without_halos(gain, levels)


def tonal_gain(shown: np.ndarray, look: Look) -> np.ndarray:
    """What the highlights and shadows controls give to regions at these levels."""
    highlights = MAX_HIGHLIGHTS * look.highlights * np.tanh(eased(shown) / HIGHLIGHT_SPAN)
    return highlights + MAX_SHADOWS * look.shadows * np.tanh(eased(-shown) / SHADOW_SPAN)

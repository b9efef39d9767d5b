"""The controls that act on regions: highlights, shadows, clarity and window pull.

Each is a gain in stops, worked out on the small picture after its range has been compressed.
"""

import numpy as np

from ..base.look import Look
from .curve import eased, smoothstep
from .grid import Grid, without_halos

BASE_CELLS, BASE_STOPS = 5, 1.8  # the standard deviations of the bilateral filter that parts regions from detail
MAX_HIGHLIGHTS, MAX_SHADOWS = 0.7, 2  # stops
HIGHLIGHT_SPAN, SHADOW_SPAN = 2, 3  # stops from middle grey over which each control sets in
HIGHLIGHT_LEVELS = 0, 1.5  # of the regions that lowered highlights make clearer
WINDOW_LEVELS = 1, 3  # stops above the picture's median, over which a region comes to count as a window
WINDOW_STOPS = 0.35  # how much a full window pull darkens them
CLARITY, CLEARING = 0.6, 0.9  # the share that is added to detail by full clarity, and in a fully cleared window
MAX_DETAIL = 1.2  # stops; a larger difference is an edge
DOWNWARD = 0.6  # clearing takes this share off its lights and adds it to its darks, as there is no room above


def adjustment(levels: np.ndarray, shown: np.ndarray, grid: Grid, look: Look, median: float, pull: float) -> np.ndarray:
    """The gain for (h, w) exposed `levels`, which span `grid` and have been compressed to the levels `shown`."""
    if not (look.highlights or look.shadows or look.clarity or pull):
        return np.zeros_like(levels)
    base, shown_base = (grid.averaging(x, BASE_CELLS, BASE_STOPS).at(levels) for x in (levels, shown))
    windows = pull * smoothstep(base - median, *WINDOW_LEVELS)
    clearing = np.maximum(windows, max(-look.highlights, 0) * smoothstep(shown_base, *HIGHLIGHT_LEVELS))
    detail = MAX_DETAIL * np.tanh((shown - shown_base) / MAX_DETAIL)
    gain = (
        MAX_HIGHLIGHTS * look.highlights * np.tanh(eased(shown_base) / HIGHLIGHT_SPAN)
        + MAX_SHADOWS * look.shadows * np.tanh(eased(-shown_base) / SHADOW_SPAN)
        + CLARITY * look.clarity * detail
        + CLEARING * clearing * (detail - DOWNWARD * np.abs(detail))
        - WINDOW_STOPS * windows
    )
    return without_halos(gain, levels)

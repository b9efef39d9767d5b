"""A gain map, as tone mapping makes it and as a JPEG stores it."""

from dataclasses import dataclass

import numpy as np

OFFSET = 1 / 64  # added to both pictures, so that black has a gain too


@dataclass(frozen=True, eq=False)
class GainMap:
    codes: np.ndarray  # (height, width) uint8, from no gain to `stops`
    stops: float

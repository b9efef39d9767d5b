"""Exposure fusion (Mertens et al. 2007) of virtual exposures, as in HDR+ (Hasinoff et al. 2016), on a small picture.

One curve that fits a deep scene on a screen leaves it flat. Fusion gives each place the contrast that it has in an
exposure that suits it. Its two known faults, halos and overshoot, are removed afterwards.
"""

import cv2
import numpy as np

from ..base.look import Metering
from .curve import Curve, smoothstep
from .grid import Grid, without_halos

SPACING = 1  # stops between virtual exposures
OCTAVES = 4  # of the Laplacian pyramid; anything larger follows the one curve
HIGHLIGHT_BIAS = 0.9  # highlights take their contrast from an exposure this share of the way back to middle grey
MAX_BIAS = 2  # times the curve's own darkening, so that fog and snow, which get none, stay soft
# Virtual exposures in stops, and the factor on each one's detail. Highlights come from the dark ones, and need more
# contrast to look clear at the brightness that they are shown at. Shadows need less, or they would fill in again.
CONTRAST = (-2.5, -0.7, 0), (1.5, 1.12, 0.9)
GLARE_RADIUS = 10  # pixels, as a standard deviation
GLARE_STOPS = 0.5, 2.5  # by which a pixel's surroundings outshine it, as it comes to count as glow
GLARE_FLOOR, GLARE_SHARE = 0.4, 0.9  # glow is taken this share of the way down to this value
GLARE_DIP = 0.1  # but no further than this under the median's value, or bright walls would get a dark ring
# A region that fusion darkened or brightened as a whole is moved back by a share, which depends on its value:
# a face against the light must not sink, but a lamp may stand out.
RETURNED = (0.3, 0.6), (0.9, 0.2)
REGION_CELLS, REGION_STOPS = 3.2, 1.2  # the standard deviations within which pixels count as one region
CROWDED = 0.9  # the value above which highlights have overshot, unless the curve itself puts them there
OVERSHOOT_CELLS, OVERSHOOT_STOPS = (
    1.6,
    0.8,
)  # what lies this near an overshoot comes down with it, and keeps its contrast
CROWDED_ROOM = 0.7  # the share of the rest of the way to white that an overshoot may take
SINKING, MIN_SHARE = 0.7, 0.4  # shares of the curve's value: a pixel that falls under the first stops at the second


def fused_gain(levels: np.ndarray, gain: np.ndarray, curve: Curve, grid: Grid, metering: Metering) -> np.ndarray:
    """A local gain in stops for (h, w) levels, from the `gain` that one curve gives them. `grid` is the levels'."""
    plain = curve.values_at(levels + gain)
    burn = (-gain).clip(0)
    exposures = gain - np.minimum(HIGHLIGHT_BIAS * (levels + gain).clip(0), MAX_BIAS * burn)
    # A sun is left out of the glare: it is so small and bright that it would get a dark ring.
    glare = _glare(levels.clip(max=metering.brightest), plain, max(GLARE_FLOOR, metering.typical - GLARE_DIP))
    change = without_halos(_blend(levels, exposures, plain, curve) - plain - glare, levels)
    regional = grid.averaging(change, REGION_CELLS, REGION_STOPS).at(levels)
    values = plain + change - regional * np.interp(plain, *RETURNED).astype(np.float32)

    start = np.maximum(plain, CROWDED)
    overshoot = grid.averaging((values - start).clip(0), OVERSHOOT_CELLS, OVERSHOOT_STOPS).at(levels)
    values -= without_halos(overshoot, levels)
    values = _eased_limit(values, start, (1 - start) * CROWDED_ROOM)
    values = -_eased_limit(-values, -SINKING * plain, (SINKING - MIN_SHARE) * plain)
    return gain + curve.levels_at(values) - curve.levels_at(plain)


def _glare(levels: np.ndarray, plain: np.ndarray, floor: float) -> np.ndarray:
    """The part of each value that is taken for a lens's glow: what is light, and lies beside something far brighter."""
    nearby = np.log2(cv2.GaussianBlur(np.exp2(levels), (0, 0), GLARE_RADIUS))
    return GLARE_SHARE * (plain - floor).clip(0) * smoothstep(nearby - levels, *GLARE_STOPS)


def _blend(levels: np.ndarray, exposures: np.ndarray, plain: np.ndarray, curve: Curve) -> np.ndarray:
    """Display values with the broad shapes of `plain`, and each pixel's detail from the exposure given for it."""
    coarse = _pyramid(plain)
    details = [np.zeros_like(layer) for layer in coarse[:-1]]
    for step in range(int(np.floor(exposures.min() / SPACING)), int(np.ceil(exposures.max() / SPACING)) + 1):
        exposure = step * SPACING
        contrast = float(np.interp(exposure, *CONTRAST))
        weights = _pyramid(contrast * (1 - np.abs(exposures / SPACING - step)).clip(0))
        layers = _pyramid(curve.values_at(levels + exposure))
        for i, detail in enumerate(details):
            detail += weights[i] * (layers[i] - _doubled(layers[i + 1], detail))
    values = coarse[-1]
    for detail in reversed(details):
        values = detail + _doubled(values, detail)
    return values


def _pyramid(picture: np.ndarray) -> list[np.ndarray]:
    layers = [picture]
    for _ in range(OCTAVES):
        layers.append(cv2.pyrDown(layers[-1]))
    return layers


def _doubled(layer: np.ndarray, like: np.ndarray) -> np.ndarray:
    return cv2.pyrUp(layer, dstsize=like.shape[::-1])


def _eased_limit(values: np.ndarray, start: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Values beyond `start` approach `start + room` and never reach it."""
    return np.minimum(values, start) + room * np.tanh((values - start).clip(0) / (room + 1e-6))

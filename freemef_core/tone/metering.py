"""Measure a picture as a whole, and compress its range with one curve. Exposure fusion starts from that curve."""

from dataclasses import replace

import numpy as np

from ..base.look import Metering
from .curve import LEVELS, Curve, eased
from .styles import Style

PERCENTILES = 0.7, 20, 50, 90, 99  # the darkest tones, dark regions, the median, bright and the brightest regions
AVERAGE_POWER = 0.1  # a power mean this low is nearly the log average, but crushed blacks do not drag it down
MAX_DARKENING, MAX_BRIGHTENING = 4, 5  # stops beyond the ends of the bracket
MAX_MOOD = 4  # stops; a bracket that is further from the key than this was not centred with care
MAX_DODGE = 2.5  # stops; more would mostly show noise
LINEAR_SHARE = 0.1  # of the highlight curve, which leaves even the brightest regions some slope
GLOW = 0.3  # the slope beyond the brightest regions, which takes lamps and the sun on to white
SHALLOW_TOP = 0.9  # the value that snow, fog and paper may keep, since nothing brighter needs the room
SHALLOW, DEEP = 1, 2.5  # stops from the dark regions to the brightest regions
BLACK_VALUE = 0.05  # where the darkest tones of a deep scene are put
SOFT, HARD = 2, 4  # stops from the darkest tones to the brightest: a soft scene gets no black point


def meter(light: np.ndarray, stops: tuple[float, ...], curve: Curve, style: Style) -> Metering:
    """From a small (h, w, 3) copy of the picture, and the stops of the frames that it was made of."""
    levels = curve.levels_of(light)
    darkest, dark, median, bright, brightest = np.percentile(levels, PERCENTILES).tolist()
    top = curve.level_of(curve.light_at(np.interp(brightest - dark, [SHALLOW, DEEP], [SHALLOW_TOP, style.top])))
    exposure = 0.0
    if style.adaptation:
        middle = (min(stops) + max(stops)) / 2
        average = np.log2(np.mean(np.exp2(AVERAGE_POWER * np.minimum(levels, bright)))) / AVERAGE_POWER
        wanted = np.clip(style.key - average, min(stops) - MAX_DARKENING, max(stops) + MAX_BRIGHTENING) - middle
        exposure = middle + wanted - (1 - style.adaptation) * MAX_MOOD * np.tanh(wanted / MAX_MOOD)
        if style.keeps_white:
            # Paper, snow and fog have nothing brighter in them, and darkening them to the average would turn them grey.
            exposure = max(exposure, min(middle, top - brightest))
    if style.keeps_dark and len(stops) > 1:
        exposure = min(exposure, np.interp(median + max(stops), LEVELS + _dodge(LEVELS, style), LEVELS) - median)
    exposure = float(exposure)

    peak = np.percentile(light.max(2), 99.7) * 2**exposure
    white = style.max_white if style.is_local else float(np.clip(peak, 1, style.max_white))
    metering = Metering(exposure, median + exposure, brightest + exposure, top, white)
    exposed = np.array([darkest, median]) + exposure
    shown, typical = replace(curve, white=white).values_at(exposed + compression(exposed, metering, style)).tolist()
    black = np.clip(shown - BLACK_VALUE, 0, style.max_black) * np.interp(brightest - darkest, [SOFT, HARD], [0, 1])
    return replace(metering, typical=typical, black=float(black))


def compression(levels: np.ndarray, metering: Metering, style: Style) -> np.ndarray:
    """The gain in stops for exposed levels. Highlights are compressed only as far as they must be to fit."""
    if not style.is_local:
        return np.zeros_like(levels)
    room, span = metering.top, max(metering.brightest, metering.top)
    above = levels.clip(0, span)
    fitted = (1 - LINEAR_SHARE) * above / (1 + (1 / room - 1 / span) * above) + LINEAR_SHARE * above * room / span
    beyond = (1 - max(GLOW, (room / span) ** 2)) * (levels - span).clip(0)
    return _dodge(levels, style) + fitted - above - beyond


def _dodge(levels: np.ndarray, style: Style) -> np.ndarray:
    return MAX_DODGE * np.tanh(style.dodge * eased(-levels) / MAX_DODGE)

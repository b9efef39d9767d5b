"""Work out, from a small copy of the picture, everything that a look does to it.

The copy has the same size whatever the picture's, so a preview and a full-size export get the same grade.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from ..frame import shrink
from ..look import Look
from ..photometry import srgb
from ..result import Result
from .base_layer import as_lines, base_layer

ANALYSIS_SIDE = 480
BLACK = 2.0**-14  # added before taking logarithms
TABLE_SIZE = 65_536


@dataclass(frozen=True)
class Style:
    """Levels are in stops from the camera's middle grey."""

    key: float  # the level that the scene's average is drawn to
    adaptation: float  # how far it is drawn from the bracket's own middle, which keeps night dark and snow bright
    highlights: float  # the most that bright regions are compressed
    top: float  # the value, in 0..1, that the brightest regions are compressed to
    shadows: float  # how much dark regions are compressed
    knee: float  # the value at which the shoulder starts
    whitest: float  # the most light, over white, that the shoulder takes in


STYLES = {
    "natural": Style(key=-0.1, adaptation=0.75, highlights=0.8, top=0.84, shadows=0.58, knee=0.75, whitest=3),
    "interior": Style(key=0.7, adaptation=0.95, highlights=0.9, top=0.88, shadows=0.62, knee=0.8, whitest=2),
    "filmic": Style(key=-0.1, adaptation=0.75, highlights=0, top=1, shadows=0, knee=0.35, whitest=32),
    "none": Style(key=0, adaptation=0, highlights=0, top=1, shadows=0, knee=1, whitest=1),
}


@dataclass(frozen=True, eq=False)
class Grade:
    """The steps from radiance to display values, in order."""

    lines: np.ndarray | None  # (2, h, w): the gain in stops, as slope and offset in log luminance
    scale: int  # the picture's size over the lines'
    colour: np.ndarray  # 3 x 3
    knee: float  # the light at which the shoulder starts
    white: float  # the light that the shoulder takes to 1
    table: np.ndarray  # display values at `TABLE_SIZE` even steps of the square root of light


def grade(result: Result, look: Look) -> Grade:
    name = look.name or result.look
    style, plain = STYLES[name], name == "none"
    response = None if plain else result.response
    colour = _colour_matrix(look)
    table = _table(response, look.contrast)
    if plain and not (look.exposure or look.highlights or look.shadows):
        return Grade(None, 1, colour, 1, 1, table)

    small, scale = _small_copy(result.linear)
    level = np.log2(cv2.transform(small, np.array([srgb.LUMINANCE])).reshape(small.shape[:2]) + np.float32(BLACK))
    grey, top, knee = _light_at(response, np.array([0.5, style.top, style.knee])).tolist()
    base = base_layer(level) - np.log2(grey).item()
    exposure = 0 if plain else _exposure(base, result.stops, style)
    gain = exposure + _dodge_and_burn(base + exposure, np.log2(top / grey).item(), style)
    white = float(np.clip(np.percentile(np.max(cv2.split(small), 0) * np.exp2(gain), 99.7), 1, style.whitest))
    if not plain:
        gain += _whitening(level + min(result.stops), np.log2(white).item() - level - gain)
    gain += _by_hand(base + gain, look)
    return Grade(as_lines(level, gain), scale, colour, knee, white, table)


def _small_copy(linear: np.ndarray) -> tuple[np.ndarray, int]:
    scale = max(1, min(round(max(linear.shape[:2]) / ANALYSIS_SIDE), *linear.shape[:2]))
    return cv2.merge([shrink(linear[..., channel], scale) for channel in range(3)]).clip(0), scale


def _exposure(base: np.ndarray, stops: tuple[float, ...], style: Style) -> float:
    metered = (min(stops) + max(stops)) / 2
    average = np.log2(np.mean(np.exp2(0.1 * np.minimum(base, np.percentile(base, 90))))) / 0.1
    return float(metered + style.adaptation * np.clip(style.key - average - metered, -4, 5))


def _dodge_and_burn(base: np.ndarray, top: float, style: Style) -> np.ndarray:
    """Gain in stops. Highlights are compressed only as far as they must be to fit, so that whites stay white."""
    above, below = _halves(base)
    brightest = float(np.percentile(above, 99))
    burn = min(max(brightest - top, 0) / max(brightest, 0.1), style.highlights)
    return 2.5 * np.tanh(style.shadows * below / 2.5) - burn * above


def _whitening(level: np.ndarray, shortfall: np.ndarray) -> np.ndarray:
    """What even the darkest frame clipped, at `level` 0, is made white: flat grey there looks like a fault."""
    return np.square(((level + 1) / 0.95).clip(0, 1)) * shortfall.clip(0)


def _by_hand(base: np.ndarray, look: Look) -> np.ndarray:
    above, below = _halves(base)
    return look.exposure + 1.5 * np.tanh(above / 2.5) * look.highlights + 2 * np.tanh(below / 3) * look.shadows


def _halves(level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far levels lie above and below middle grey, each easing in from 0."""
    above, below = (np.hypot(level.clip(min=0), 0.5) - 0.5 for level in (level, -level))
    return above, below


def _colour_matrix(look: Look) -> np.ndarray:
    """White balance and saturation, both keeping a grey's luminance."""
    balance = np.exp2([0.5 * look.temperature, -0.3 * look.tint, -0.7 * look.temperature])
    mixing = (1 + look.saturation) * np.eye(3) - look.saturation * np.array(srgb.LUMINANCE)
    return mixing * balance / np.average(balance, weights=srgb.LUMINANCE)


def _light_at(response: np.ndarray | None, values: np.ndarray) -> np.ndarray:
    return srgb.decode(values) if response is None else np.interp(values, np.linspace(0, 1, len(response)), response)


def _table(response: np.ndarray | None, contrast: float) -> np.ndarray:
    """The camera's own curve, so that what the reference exposed well looks as the photographer saw it."""
    values = srgb.encode(np.linspace(0, 1, TABLE_SIZE) ** 2)
    if response is not None:
        values = np.interp(values, srgb.encode(response), np.linspace(0, 1, len(response)))
    return values + 0.8 * contrast * (values * values * (3 - 2 * values) - values)

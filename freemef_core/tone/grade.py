"""Work out, from a small copy of the picture, everything that a look does to it.

The copy has the same size whatever the picture's, so a preview and a full-size export get the same grade.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from torch import Tensor

from ..base.look import Look, Metering
from ..image import srgb
from ..image.metadata import Profile
from ..image.result import Result
from .grid import Grid, base_layer, never_reversing
from .texture import texture_lines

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
    texture: float  # how much contrast fine texture gets back
    knee: float  # the value at which the shoulder starts
    whitest: float  # the most light, over white, that the shoulder takes in


STYLES = {
    "natural": Style(key=0, adaptation=0.8, highlights=0.92, top=0.8, shadows=0.62, texture=0.3, knee=0.75, whitest=3),
    "interior": Style(
        key=0.7, adaptation=0.95, highlights=0.95, top=0.84, shadows=0.62, texture=0.3, knee=0.8, whitest=2
    ),
    "filmic": Style(key=-0.1, adaptation=0.75, highlights=0, top=1, shadows=0, texture=0, knee=0.35, whitest=32),
    "none": Style(key=0, adaptation=0, highlights=0, top=1, shadows=0, texture=0, knee=1, whitest=1),
}


@dataclass(frozen=True, eq=False)
class Grade:
    """The steps from radiance to display values, in order."""

    gain: Grid | None
    colour: np.ndarray  # 3 x 3
    knee: float  # the light at which the shoulder starts
    white: float  # the light that the shoulder takes to 1
    table: np.ndarray  # display values at `TABLE_SIZE` even steps of the square root of light
    metering: Metering | None = None
    texture: Tensor | None = None  # see `texture_lines`
    scale: int = 1  # the picture's size over the texture's


def grade(result: Result, look: Look | str | None, profile: Profile | None = None) -> Grade:
    """The grade into a colour space; None is sRGB."""
    look = result.resolve(look)
    name = str(look.name)
    style, plain = STYLES[name], name == "none"
    response = None if plain else result.response
    colour = _colour_matrix(look)
    table = _table(response, look.contrast)
    if profile is not None:
        colour = np.linalg.solve(profile.primaries, colour)
        table = np.interp(table, profile.curve, np.linspace(0, 1, len(profile.curve)))
    if plain and not (look.exposure or look.highlights or look.shadows):
        return Grade(None, colour, 1, 1, table)

    small = result.miniature.clip(0)
    level = np.log2(cv2.transform(small, np.array([srgb.LUMINANCE])).reshape(small.shape[:2]) + np.float32(BLACK))
    grey, top, knee = _light_at(response, np.array([0.5, style.top, style.knee])).tolist()
    grid = base_layer(level)
    base, found = (levels - np.log2(grey).item() for levels in (grid.values, grid.at(level)))
    fixed, headroom = result.metering, np.log2(top / grey).item()
    exposure = fixed.exposure if fixed else 0 if plain else _exposure(found, result.stops, headroom, style)
    brightest = fixed.brightest if fixed else float(np.percentile(_halves(found + exposure)[0], 99))
    gain = exposure + _dodge_and_burn(base + exposure, brightest, headroom, style)
    peaks = np.max(cv2.split(small), 0) * np.exp2(grid.holding(gain).at(level))
    white = fixed.white if fixed else float(np.clip(np.percentile(peaks, 99.7), 1, style.whitest))
    if not plain:
        gain += _whitening(grid.levels - np.log2(result.ceiling), np.log2(white) - grid.levels - gain)
    gain += _by_hand(base + gain, look)
    gain = np.exp2(never_reversing(grid.holding(gain)).values)
    metering, texture = (
        Metering(exposure, brightest, white),
        texture_lines(level, style.texture) if style.texture else None,
    )
    return Grade(grid.holding(gain), colour, knee, white, table, metering, texture, result.miniature_scale)


def _exposure(base: np.ndarray, stops: tuple[float, ...], top: float, style: Style) -> float:
    metered = (min(stops) + max(stops)) / 2
    average = np.log2(np.mean(np.exp2(0.1 * np.minimum(base, np.percentile(base, 90))))) / 0.1
    exposure = metered + style.adaptation * np.clip(style.key - average - metered, -4, 5)
    # Paper, snow and fog have nothing brighter in them, and darkening them to the average would turn them grey.
    return float(max(exposure, min(metered, top - np.percentile(base, 99))))


def _dodge_and_burn(base: np.ndarray, brightest: float, top: float, style: Style) -> np.ndarray:
    """Gain in stops. Highlights are compressed only as far as they must be to fit, so that whites stay white."""
    above, below = _halves(base)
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

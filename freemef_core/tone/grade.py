"""Work out, from a small copy of the picture, everything that a look does to it.

The copy has the same size whatever the picture's, so a preview and a full-size export get the same grade.
"""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from torch import Tensor

from ..base.look import Look, Metering
from ..image import srgb
from ..image.metadata import Profile
from ..image.result import Result
from .adjust import adjustment, tonal_gain
from .balance import manual_balance, measured_balance
from .curve import Curve, smoothstep
from .fusion import fused_gain
from .grid import Grid
from .metering import compression, meter
from .styles import STYLES, Style
from .texture import texture_gain

WORKING_PIXELS = 40_000
MAX_WORKING_SIDE = 1000
FIT_CELLS, FIT_STOPS = 0.65, 0.7  # the standard deviations with which the small picture's gain is put into the grid
ADJUSTMENT_STOPS = 0.35  # narrower, so that the contrast that the controls add reaches fine detail too
BLOWN_LEVELS = -1, -0.05  # stops from where the darkest frame clips, over which highlights are drawn to white
BLOWN_PERCENTILE = 5  # of what clipped in every frame; the dimmer rest is its rim
MAX_BLOWN_LIFT = 1.4  # times the clipping level; more would leave a dimmer lamp elsewhere grey
TOE_POWER = 12  # keeps the black point away from the midtones
TOE_DEPTH = 0.95  # just under 1, so that the deepest shadows keep some slope
EXTRA_STRENGTH = 0.2  # the share that full strength adds to the compression; more would reverse broad tones
PANORAMA_FLOOR = 1 / 256  # light under this is too noisy to compare
MIN_PANORAMA_ASPECT = 1.99  # a sphere's is 2, and a cylinder's more
SAME_PRIMARIES = 1e-3  # the rounding of a profile
MAX_SEAM = 2.5  # a panorama's edge columns differ by no more than this many times as much as other neighbours


@dataclass(frozen=True, eq=False)
class Grade:
    """The steps from light to display values. `display.develop` applies them."""

    look: Look
    metering: Metering
    curve: Curve
    ceiling: float  # the light at which every frame clipped
    gain: Grid | None  # in stops, by exposed level; None where the whole picture gets one exposure
    texture: Tensor | None  # see `texture_gain`
    scale: int  # the picture's size over the texture's
    room_balance: np.ndarray | None  # gains on red, green and blue, for all but windows and lamps
    balance: np.ndarray | None  # and for all that is not blown
    colour: np.ndarray  # 3 x 3: saturation, and the primaries that the curve works in
    table: np.ndarray  # the output's values, at even steps of the square root of light
    # Where the output has other primaries, the curve gives light, which is converted before `table` encodes it.
    shown_light: Tensor | None  # indexed as `table` is
    conversion: np.ndarray  # 3 x 3

    def to(self, device: torch.device) -> "Grade":
        texture, shown_light = (None if x is None else x.to(device) for x in (self.texture, self.shown_light))
        return replace(self, texture=texture, shown_light=shown_light)


def grade(result: Result, look: Look | str | None, profile: Profile | None = None) -> Grade:
    """The grade into a colour space; None is sRGB.

    A curve on each channel gives other colours in other primaries. So every wide space is graded in the frames' own,
    and then converted: the choice of space changes only the colours that one of them cannot hold.
    """
    look = result.resolve(look)
    style, is_plain = STYLES[str(look.name)], look.name == "none"
    light, wraps = _working_copy(result), _is_full_panorama(result.miniature)
    curve = Curve.of(None if is_plain else result.response, style.knee)
    if (metering := result.metering) is None:
        seen = _without_holes(light, result.valid)
        gains, share = measured_balance(seen, result.miniature, result.ceiling, look, style)
        metering = replace(meter(seen, result.stops, curve, style), balance=gains, highlight_balance=share)
    curve = replace(curve, white=metering.white)

    gain, texture = None, None
    if not is_plain or look.highlights or look.shadows or look.clarity or look.window_pull:
        ceiling = math.inf if is_plain else curve.level_of(_blown_light(result)) + metering.exposure
        gain = _gain(curve.levels_of(light) + metering.exposure, wraps, ceiling, metering, curve, style, look)
    if style.texture:
        texture = texture_gain(curve.levels_of(result.miniature) + metering.exposure, style.texture, wraps)

    everywhere = np.power(metering.balance, metering.highlight_balance)
    balance, room_balance = manual_balance(look) * everywhere, metering.balance / everywhere
    colour = (1 + look.saturation) * np.eye(3) - look.saturation * np.array(srgb.LUMINANCE)
    table, shown_light, conversion = curve.table(look), None, np.eye(3)
    if profile is not None:
        own = np.eye(3) if result.profile is None else result.profile.primaries
        colour, conversion = np.linalg.solve(own, colour), np.linalg.solve(profile.primaries, own)
        if not np.allclose(conversion, np.eye(3), atol=SAME_PRIMARIES):
            shown_light = torch.from_numpy(srgb.decode(table).astype(np.float32))
            table = srgb.encode(np.linspace(0, 1, len(table)) ** 2)
        table = np.interp(table, profile.curve, np.linspace(0, 1, len(profile.curve)))
    return Grade(
        look=look,
        metering=metering,
        curve=curve,
        ceiling=result.ceiling,
        gain=gain,
        texture=texture,
        scale=result.miniature_scale,
        room_balance=None if np.allclose(room_balance, 1) else room_balance,
        balance=None if np.allclose(balance, 1) else balance,
        colour=colour,
        table=table,
        shown_light=shown_light,
        conversion=conversion,
    )


def _gain(
    levels: np.ndarray, wraps: bool, ceiling: float, metering: Metering, curve: Curve, style: Style, look: Look
) -> Grid:
    """All that a look adds to the metered exposure, in stops. `ceiling` is the level at which every frame clipped."""
    grid = Grid.of(levels, wraps)
    gain, prior = (compression(x, metering, style) for x in (levels, grid.levels))
    if style.is_local:
        gain = fused_gain(levels, gain, curve, grid, metering)
    strength = 1 + look.strength * (1 if look.strength < 0 else EXTRA_STRENGTH)
    gain, prior = strength * gain, strength * prior

    fitting, pull = grid.favouring_flat(levels), style.window_pull + look.window_pull
    shown = grid.levels + fitting.averaging(gain, FIT_CELLS, FIT_STOPS, prior).values
    if look.highlights or look.shadows or look.clarity or pull:
        adjusted = adjustment(levels, levels + gain, grid, look, metering.median, pull)
        shown += fitting.averaging(adjusted, FIT_CELLS, ADJUSTMENT_STOPS, tonal_gain(shown, look)).values
    if metering.black:
        shown += np.interp(shown, grid.levels[:, 0], _toe(grid.levels[:, 0], metering.black, curve))
    if ceiling < math.inf:
        # Flat grey where even the darkest frame clipped looks like a fault.
        blown = smoothstep(grid.levels - ceiling, *BLOWN_LEVELS) ** 2
        shown += blown * (curve.level_of(curve.white) - shown).clip(0)
    return fitting.holding(shown - grid.levels).never_reversing()


def _blown_light(result: Result) -> float:
    """The luminance from which highlights are white.

    The merge lifts what clipped in every frame above the clipping level, and its surroundings with it. Those still
    hold detail, which would be lost if white began at the clipping level itself.
    """
    blown = result.miniature[cv2.inRange(result.miniature, (result.ceiling,) * 3, (math.inf,) * 3) > 0]
    if not len(blown):
        return result.ceiling
    return min(float(np.percentile(blown @ srgb.LUMINANCE, BLOWN_PERCENTILE)), MAX_BLOWN_LIFT * result.ceiling)


def _toe(levels: np.ndarray, black: float, curve: Curve) -> np.ndarray:
    """The gain that takes the value `black` close to 0. It is a gain, so that shadows keep their colour."""
    values = curve.values_at(levels)
    fading = ((1 - values) / (1 - black)).clip(max=1) ** TOE_POWER
    lowered = values - TOE_DEPTH * black * np.tanh(values / black) * fading
    return curve.levels_at(lowered) - curve.levels_at(values)


def _working_copy(result: Result) -> np.ndarray:
    height, width = result.size
    zoom = min(math.sqrt(WORKING_PIXELS / (height * width)), MAX_WORKING_SIDE / max(height, width))
    size = max(1, round(width * zoom)), max(1, round(height * zoom))
    return cv2.resize(result.miniature, size, interpolation=cv2.INTER_AREA).clip(0)


def _without_holes(light: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
    """The pixels that hold data, shaped (1, n, 3). A stitched picture's empty border must not be metered as black."""
    inside = None if valid is None else cv2.resize(valid, light.shape[1::-1], interpolation=cv2.INTER_NEAREST) > 0
    return (light if inside is None or not inside.any() else light[inside]).reshape(1, -1, 3)


def _is_full_panorama(light: np.ndarray) -> bool:
    """Whether the right edge runs on into the left. The pixels tell, as many panoramas have no tag that says so."""
    if light.shape[1] < max(4, MIN_PANORAMA_ASPECT * light.shape[0]):
        return False
    columns = np.log(light[:, [-2, -1, 0, 1]].clip(0) + PANORAMA_FLOOR)
    before, seam, after = np.abs(np.diff(columns, axis=1)).mean((0, 2))
    return bool(seam <= MAX_SEAM * max(before, after))

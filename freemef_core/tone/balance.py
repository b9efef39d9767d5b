"""White balance, as gains on the three channels that keep a grey's luminance."""

import numpy as np

from ..base.errors import FreeMEFError
from ..base.look import AUTO, Look
from ..image import srgb
from .curve import DARKEST_LIGHT
from .styles import Style

# Stops on red, green and blue for a unit of temperature, and of tint. The first runs roughly along the daylight locus.
AXES = np.array([[0.5, 0, -0.7], [0, -0.3, 0]])
MAX_CAST = np.array([2.5, 1.2])  # in those units: from candle light to deep shade, and fluorescent green
SPREAD = 0.5  # how far from the light's colour a surface may be, and still vote on it
NOISY_PERCENTILE = 20  # of luminance; what is darker has no say
OUTDOORS = 2, 3.5  # stops above the median, over which a room gives way to its windows
ROUNDS = 6
STRIDE = 7  # a few thousand pixels are plenty
POINT_RADIUS = 1  # pixels of the miniature that are averaged around a picked point
BLOWN = 0.95  # of the light at which every frame clips


def measured_balance(
    small: np.ndarray, miniature: np.ndarray, ceiling: float, look: Look, style: Style
) -> tuple[tuple[float, ...], float]:
    """The gains for the look's white balance, from two (h, w, 3) copies of the picture, and the highlights' share.

    A look's own balance is for a room. Daylight windows get none of it, but what the room's own lamps light gets all.
    """
    if (point := look.white_point) is not None:
        return tuple(_gains(-np.log2(_colour_at(miniature, point, ceiling))).tolist()), 1
    strength = 1 if look.white_balance == AUTO else 0 if look.white_balance else style.neutral
    casts, luminance = _casts(small[:, ::STRIDE], ceiling)
    if not (strength and len(casts)):
        return (1, 1, 1), 1
    low, median = np.percentile(luminance, [NOISY_PERCENTILE, 50])
    room, outdoors = (
        (luminance >= low) & (luminance <= median * 2 ** OUTDOORS[0]),
        luminance > median * 2 ** OUTDOORS[1],
    )
    cast = strength * _light_colour(casts[room], luminance[room])
    share = _share_along(np.median(casts[outdoors], 0), cast) if outdoors.any() and not look.white_balance else 1
    return tuple(_gains(-cast @ AXES).tolist()), share


def manual_balance(look: Look) -> np.ndarray:
    """The gains for temperature and tint."""
    return _gains(np.array([look.temperature, look.tint]) @ AXES)


def _gains(stops: np.ndarray) -> np.ndarray:
    return np.exp2(stops) / np.average(np.exp2(stops), weights=srgb.LUMINANCE)


def _colour_at(picture: np.ndarray, point: tuple[float, float], ceiling: float) -> np.ndarray:
    x, y = (int(share * side) for share, side in zip(point, picture.shape[1::-1], strict=True))
    colour = picture[tuple(slice(max(at - POINT_RADIUS, 0), at + POINT_RADIUS + 1) for at in (y, x))].mean((0, 1))
    if colour.max() > BLOWN * ceiling or colour.min() < DARKEST_LIGHT:
        raise FreeMEFError(
            f"The white balance point {point[0]:g},{point[1]:g} is clipped or black. Pick something grey or white."
        )
    return colour


def _casts(pixels: np.ndarray, ceiling: float) -> tuple[np.ndarray, np.ndarray]:
    """Temperature and tint, shaped (n, 2), and the luminance of those (..., 3) pixels that have a true colour."""
    pixels = pixels[(pixels.min(-1) > DARKEST_LIGHT) & (pixels.max(-1) < BLOWN * ceiling)]
    return (np.log2(pixels) @ np.linalg.inv([*AXES, np.ones(3)]))[:, :2], pixels @ srgb.LUMINANCE


def _light_colour(casts: np.ndarray, luminance: np.ndarray) -> np.ndarray:
    """The light's temperature and tint.

    Mean shift moves the grey-world estimate (Buchsbaum 1980) to the nearest cluster of light surfaces, so that a red
    sofa is not taken for a cast. That counts only as far as the whole picture leans its way, so a blue sky is not.
    """
    plausible = 1 / (1 + np.square(np.square(casts / MAX_CAST).sum(1)))
    cast = average = np.average(casts, 0, plausible)
    for _ in range(ROUNDS):
        nearness = 1 / np.square(1 + np.square((casts - cast) / SPREAD).sum(1))
        cast = np.average(casts, 0, plausible * luminance * nearness)
    return (cast * _share_along(average, cast)).clip(-MAX_CAST, MAX_CAST)


def _share_along(found: np.ndarray, cast: np.ndarray) -> float:
    """How much of `cast` is in `found`, in 0..1."""
    return float(np.clip(found @ cast / (cast @ cast + 1e-9), 0, 1))

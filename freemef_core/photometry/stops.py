"""What the pixels say about a bracket's stops, and whether its exposure tags can be believed."""

from collections.abc import Sequence
from enum import Enum

import numpy as np

from ..image import srgb
from ..image.frame import Frame
from .matches import Matches
from .response import NEAR_SRGB, fit_response

MIN_MATCHES = 4  # with fewer, two frames share no range of light
SETTING_ERROR = 0.4  # in stops: how far a shutter or an aperture can be from its setting
MAX_MATCH_ERROR = 0.13  # as a share of the darker value; it comes to about `SETTING_ERROR`
# An unknown curve leaves a common factor on the stops open. These are ranges of the stops that the pixels give under
# sRGB's overall contrast, over the true ones. Real brackets gave 1.14 to 1.24, and rendered ones 0.9 to 1.35.
USUAL_FACTORS = 0.82, 1.5
POSSIBLE_FACTORS = 0.55, 1.9
MAX_RATIO_CHANGE = 0.04  # in stops; sRGB's straight toe changes the ratio between two frames' codes by far more


class Agreement(Enum):
    AGREE = "the tags fit the pixels"
    DOUBTFUL = "the tags fit only if the camera's curve is an unusual one"
    DISAGREE = "no camera's curve makes the tags fit"


def overlapping(matches: Sequence[Matches]) -> np.ndarray:
    """For each frame and the next, whether they share enough light to measure the step between them."""
    return np.array([len(m.dark) >= MIN_MATCHES for m in matches], bool)


def measurable(matches: Sequence[Matches]) -> np.ndarray:
    """For each frame and the next, whether the pixels show the step between them more than roughly."""
    return np.array([(m.error < MAX_MATCH_ERROR * m.dark).sum() >= MIN_MATCHES for m in matches], bool)


def judge_tags(stated: Sequence[float], like: Frame, matches: Sequence[Matches]) -> Agreement:
    """`stated` has each frame's stops, dark to bright. `like` is one of the frames."""
    seen = overlapping(matches)
    said = np.diff(stated)
    if (said[~seen] < SETTING_ERROR).any() and seen.any():
        return Agreement.DISAGREE  # frames that are equally exposed would share their range
    response = None if like.is_calibrated else fit_response(matches)
    found, clear = measured_steps(like, matches) if response is None else np.diff(response.stops), measurable(matches)
    least, most = POSSIBLE_FACTORS[0] * said - SETTING_ERROR, POSSIBLE_FACTORS[1] * said + SETTING_ERROR
    if ((found < least) | (found > most))[seen & ~clear].any():
        return Agreement.DISAGREE
    said, found = said[clear], found[clear]
    if response is None:
        return Agreement.AGREE if (np.abs(said - found) < SETTING_ERROR).all() else Agreement.DISAGREE
    if min(found.sum(), said.sum()) < SETTING_ERROR / 2:
        return Agreement.AGREE if np.abs(said - found).sum() < SETTING_ERROR else Agreement.DISAGREE
    factor = found.sum() / said.sum()
    in_proportion = (np.abs(said - found / factor) < SETTING_ERROR + 0.2 * np.abs(said)).all()
    if not in_proportion or not POSSIBLE_FACTORS[0] < factor < POSSIBLE_FACTORS[1]:
        return Agreement.DISAGREE
    if USUAL_FACTORS[0] < factor < USUAL_FACTORS[1]:
        return Agreement.AGREE
    return Agreement.DISAGREE if response.distance_from_srgb < NEAR_SRGB else Agreement.DOUBTFUL


def measured_steps(like: Frame, matches: Sequence[Matches]) -> np.ndarray:
    """The stops from each frame to the next, for a known curve. The darker, noisier matches are left out."""
    steps, values = np.zeros(len(matches)), np.linspace(0, 1, like.table.shape[1])
    for i, points in enumerate(matches):
        if len(points.dark):
            bright, dark = (np.interp(side, values, like.table[1]) for side in (points.bright, points.dark))
            steps[i] = np.median(np.log2(bright / dark)[points.dark >= np.median(points.dark)])
    return steps


def with_gaps_guessed(steps: np.ndarray, seen: np.ndarray, previews: Sequence[np.ndarray]) -> np.ndarray:
    """Fill in the steps that were not `seen`.

    Brackets are evenly spaced, so each is taken to be like the measured ones, and at least what its frames' means show.
    """
    if seen.all():
        return steps
    means = [srgb.decode(pixels[::4, ::4] / np.iinfo(pixels.dtype).max).mean() + 1e-4 for pixels in previews]
    usual = np.median(steps[seen]) if seen.any() else 0
    return np.where(seen, steps, np.maximum(usual, np.diff(np.log2(means))))


def linear_steps(matches: Sequence[Matches]) -> np.ndarray | None:
    """The stops from each frame to the next if the codes may be linear in light, as a scanner's are; otherwise None.

    Between two linear frames, codes keep one ratio all the way down to black.
    """
    steps, changes = [], []
    for points in matches:
        ratios = np.log2(points.bright / points.dark)
        low, high = ratios[points.dark < 0.04], ratios[points.dark > 0.4 * points.dark.max(initial=0)]
        steps.append(np.median(high) if len(high) else 0)
        if len(low) >= MIN_MATCHES and points.dark.max() > 0.08 and steps[-1] > SETTING_ERROR:
            changes.append(abs(np.median(low) - steps[-1]) / steps[-1])
    return np.array(steps) if changes and max(changes) < MAX_RATIO_CHANGE else None

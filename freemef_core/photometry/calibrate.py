"""Give a bracket's frames their tables to light, their clipping levels and their stops."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from ..image.frame import ExposureStack, Frame, unit_values
from .matches import Matches
from .response import fit_response

# JPEG ringing and chroma subsampling pull clipped pixels this far below the top of the range.
CLIP_MARGIN = 5 / 255
STATED_ERROR = 0.4  # in stops: how far a shutter or an aperture can be from its setting

Matcher = Callable[[np.ndarray, np.ndarray, np.ndarray, float], list[Matches]]


def clipping_values(previews: Sequence[np.ndarray]) -> np.ndarray:
    """Per channel, the value in 0..1 above which a pixel counts as clipped.

    Some cameras and video frames stop short of the top code. That shows as a pile of pixels at the
    brightest frame's highest value, which no other frame exceeds.
    """
    samples = [unit_values(cv2.blur(pixels, (3, 3))[::4, ::4]).reshape(-1, 3) for pixels in previews]
    highest = np.max([sample.max(0) for sample in samples], 0)
    piled = (samples[-1] > highest - 2 * CLIP_MARGIN).mean(0) > 0.02
    return np.where(piled & (highest > 0.85), highest, 1) - CLIP_MARGIN


def match_neighbours(
    matcher: Matcher, like: Frame, previews: Sequence[np.ndarray], valid: Sequence[np.ndarray]
) -> list[list[Matches]]:
    """Match each frame with the next brighter one, channel by channel, where both hold data. `like` is one of them."""
    known = np.searchsorted(like.table[1], like.clip.min()) / like.table.shape[1]
    top = float(known if like.is_calibrated else clipping_values(previews).min())
    return [matcher(a, b, in_a & in_b, top) for (a, in_a), (b, in_b) in pairwise(zip(previews, valid, strict=True))]


def stops_agree(stated: Sequence[float], like: Frame, matches: Sequence[Matches]) -> bool:
    """Whether stated stops fit the pixels, allowing for the exponent that an unknown curve leaves open."""
    seen = np.array([len(m.dark) >= 4 for m in matches], bool)
    steps = _measured_steps(like, matches) if like.is_calibrated else np.diff(fit_response(matches).stops)
    said, found = np.diff(stated)[seen], steps[seen]
    if like.is_calibrated:
        return bool((np.abs(said - found) < STATED_ERROR).all())
    if found.sum() < 0.2:
        return bool(np.abs(said).sum() < 0.5)
    exponent = said.sum() / found.sum()
    return bool(0.55 < exponent < 1.8 and (np.abs(said - exponent * found) < 0.35 + 0.2 * np.abs(said)).all())


def calibrated(stack: ExposureStack, matches: Sequence[Matches]) -> ExposureStack:
    """The stack with the curve and stops that fit the matches."""
    if stack.frames[0].is_calibrated:
        steps = _measured_steps(stack.frames[0], matches)
        if stack.stated_stops is not None:
            said = np.diff(stack.stated_stops)
            steps = np.where(np.abs(said - steps) < STATED_ERROR, steps, said)
        rising = np.cumsum([0, *steps.clip(0)])
        return replace(stack, stops=tuple((rising - rising[stack.reference]).tolist()))
    response = fit_response(matches, stack.stated_stops)
    clip = response.light(clipping_values(stack.previews)).astype(np.float32)

    def with_curve(frame: Frame) -> Frame:
        table = response.light(np.linspace(0, 1, frame.table.shape[1])).astype(np.float32)
        return replace(frame, table=np.tile(table, (3, 1)), clip=clip)

    stops = response.stops - response.stops[stack.reference]
    return replace(stack, frames=tuple(map(with_curve, stack.frames)), stops=tuple(stops.tolist()))


def _measured_steps(like: Frame, matches: Sequence[Matches]) -> np.ndarray:
    """The stops from each frame to the next, for a known curve. Noise bends the darker matches, so they count less."""
    steps = np.zeros(len(matches))
    for i, points in enumerate(matches):
        if len(points.dark):
            values = np.linspace(0, 1, like.table.shape[1])
            ratios = np.log2(
                np.interp(points.bright, values, like.table[1]) / np.interp(points.dark, values, like.table[1])
            )
            steps[i] = np.median(ratios[points.dark >= np.median(points.dark)])
    return steps

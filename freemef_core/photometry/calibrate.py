"""Give a bracket's frames their tables to light, their clipping levels and their stops."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np

from ..frame import ExposureStack, Frame
from .matches import Matches, unit_values
from .response import Response, fit_response

# JPEG ringing and chroma subsampling pull clipped pixels this far below the top of the range.
CLIP_MARGIN = 5 / 255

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
    matcher: Matcher, previews: Sequence[np.ndarray], valid: Sequence[np.ndarray]
) -> list[list[Matches]]:
    """Match each frame with the next brighter one, channel by channel, where both hold data."""
    top = float(clipping_values(previews).min())
    return [matcher(a, b, in_a & in_b, top) for (a, in_a), (b, in_b) in pairwise(zip(previews, valid, strict=True))]


def stops_agree(stated: Sequence[float], measured: Response, matches: Sequence[Matches]) -> bool:
    """Whether stated stops fit the pixels, allowing for the exponent that pixels leave open."""
    seen = np.array([len(m.dark) >= 4 for m in matches], bool)
    said, found = np.diff(stated)[seen], np.diff(measured.stops)[seen]
    if found.sum() < 0.2:
        return bool(np.abs(said).sum() < 0.5)
    exponent = said.sum() / found.sum()
    return bool(0.55 < exponent < 1.8 and (np.abs(said - exponent * found) < 0.35 + 0.2 * np.abs(said)).all())


def calibrated(stack: ExposureStack, matches: Sequence[Matches]) -> ExposureStack:
    """The stack with the curve and stops that fit the matches."""
    response = fit_response(matches, stack.stated_stops)
    clip = response.light(clipping_values(stack.previews)).astype(np.float32)

    def with_curve(frame: Frame) -> Frame:
        table = response.light(np.linspace(0, 1, frame.table.shape[1])).astype(np.float32)
        return replace(frame, table=np.tile(table, (3, 1)), clip=clip)

    stops = response.stops - response.stops[stack.reference]
    return replace(stack, frames=tuple(map(with_curve, stack.frames)), stops=tuple(stops.tolist()))

"""Give a bracket's frames their tables to light, their clipping levels and their stops."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import repeat

import cv2
import numpy as np

from ..base.threads import in_threads
from ..image.frame import ExposureStack, Frame, unit_values
from .drift import without_drift
from .matches import Matches, match_aligned, match_histograms, match_shadows, pooled
from .response import estimate_response, fit_response
from .stops import SETTING_ERROR, measurable, measured_steps, overlapping, with_gaps_guessed

# JPEG ringing and chroma subsampling pull clipped pixels this far below the top of the range.
CLIP_MARGIN = 5 / 255
MIN_PILE, MIN_WHITE = 0.02, 0.85  # the share of the brightest frame, and the value, that make a pile a clipping level
MIN_ALIGNED_MATCHES = 24

Matcher = Callable[[np.ndarray, np.ndarray, np.ndarray, float], list[Matches]]


def clipping_values(previews: Sequence[np.ndarray]) -> np.ndarray:
    """Per channel, the value in 0..1 above which a pixel counts as clipped.

    Some cameras and video frames stop short of the top code. That shows as a pile of pixels at the
    brightest frame's highest value, which no other frame exceeds.
    """
    samples = [
        unit_values(np.stack([plane[::4, ::4] for plane in cv2.split(cv2.blur(pixels, (3, 3)))])) for pixels in previews
    ]
    highest = np.max([sample.max((1, 2)) for sample in samples], 0)
    piled = (samples[-1] > highest[:, None, None] - 2 * CLIP_MARGIN).mean((1, 2)) > MIN_PILE
    return np.where(piled & (highest > MIN_WHITE), highest, 1) - CLIP_MARGIN


def match_neighbours(
    matcher: Matcher, like: Frame, previews: Sequence[np.ndarray], valid: Sequence[np.ndarray]
) -> list[list[Matches]]:
    """Match each frame with the next brighter one, channel by channel, where both hold data. `like` is one of them."""
    known = np.searchsorted(like.table[1], like.clip.min()) / like.table.shape[1]
    top = float(known if like.is_calibrated else clipping_values(previews).min())
    return in_threads(matcher, previews, previews[1:], map(np.logical_and, valid, valid[1:]), repeat(top))


def calibrated(stack: ExposureStack, matches: Sequence[Matches]) -> ExposureStack:
    """The stack with the curve and stops that fit the matches between each frame and the next."""
    frames, stated, seen = stack.frames, stack.stated_stops, overlapping(matches)
    if frames[0].is_calibrated:
        steps = measured_steps(frames[0], matches)
        if stated is not None:
            is_finer = measurable(matches) & (np.abs(np.diff(stated) - steps) < SETTING_ERROR)
            steps = np.where(is_finer, steps, np.diff(stated))
    else:
        response = estimate_response(matches) if stated is None else fit_response(matches, stated)
        steps, clip = np.diff(response.stops), response.light(clipping_values(stack.previews)).astype(np.float32)

        def with_curve(frame: Frame) -> Frame:
            table = response.light(np.linspace(0, 1, frame.table.shape[1])).astype(np.float32)
            return replace(frame, table=np.tile(table, (3, 1)), clip=clip)

        frames = tuple(map(with_curve, frames))
    rising = np.cumsum([0, *(with_gaps_guessed(steps, seen, stack.previews) if stated is None else steps).clip(0)])
    return replace(stack, frames=frames, stops=tuple((rising - rising[stack.reference]).tolist()))


def recalibrated(stack: ExposureStack, aligned: Sequence[np.ndarray], valid: Sequence[np.ndarray]) -> ExposureStack:
    """Fit curve and stops again from previews that are aligned, and even out what differs from frame to frame."""
    like = stack.frames[0]
    matches, shadows = (match_neighbours(matcher, like, aligned, valid) for matcher in (match_aligned, match_shadows))
    # Fine texture and small lights have no flat areas to match, so their histograms stand in.
    for i in np.flatnonzero([len(pooled(channels).dark) < MIN_ALIGNED_MATCHES for channels in matches]).tolist():
        [matches[i]] = match_neighbours(match_histograms, like, aligned[i : i + 2], valid[i : i + 2])
    return without_drift(calibrated(stack, list(map(pooled, matches))), matches, shadows)

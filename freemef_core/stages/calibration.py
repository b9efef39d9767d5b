"""The second half of stage 1: settle a sorted bracket's stops and curve, and say what could not be settled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..files.exif import exposure_stops
from ..image import srgb
from ..image.frame import ExposureStack, Frame, working_scale
from ..photometry.calibrate import calibrated, match_neighbours
from ..photometry.encoding import frame_of_picture
from ..photometry.matches import Matches, match_histograms, pooled
from ..photometry.stops import SETTING_ERROR, Agreement, judge_tags, linear_steps, overlapping

_ADVICE = "Give the stops if you know them."
_TAG_NOTICES = {
    Agreement.DISAGREE: "The exposure tags do not match the pictures, so the stops are estimated from the pixels.",
    Agreement.DOUBTFUL: f"The exposure tags fit the pictures only if the camera's curve is an unusual one. {_ADVICE}",
}


def calibrated_stack(
    frames: Sequence[Frame], previews: Sequence[np.ndarray], given: tuple[float, ...] | None
) -> ExposureStack:
    """A stack of frames that are sorted dark to bright, with the middle one as its reference.

    `given` stops are believed. Those from EXIF are believed if the pixels allow it.
    """
    stated, matches, notices = given or _exif_stops(frames), _matches(frames, previews), []
    if _are_linear(frames[0], matches, stated):
        encoding = srgb.encode(np.linspace(0, 1, 65_536))
        frames = [replace(frame, pixels=frame_of_picture("", frame.pixels, encoding).pixels) for frame in frames]
        previews = [frame_of_picture("", pixels, encoding).pixels for pixels in previews]
        matches = _matches(frames, previews)
    if given is None and stated is not None:
        agreement = judge_tags(stated, frames[0], matches)
        notices = [_TAG_NOTICES[agreement]] if agreement in _TAG_NOTICES else []
        stated = None if agreement is Agreement.DISAGREE else stated
    if stated is None:
        for i in np.flatnonzero(~overlapping(matches)).tolist():
            pair = f"{frames[i].name} and {frames[i + 1].name}"
            notices.append(f"{pair} share no range of light, so the step between them is a guess. {_ADVICE}")
    stack = ExposureStack(
        tuple(frames), tuple(previews), (0.0,) * len(frames), len(frames) // 2, stated, tuple(notices)
    )
    return calibrated(stack, matches)


def _matches(frames: Sequence[Frame], previews: Sequence[np.ndarray]) -> list[Matches]:
    valid = [frame.valid_at(working_scale(*frame.size)) for frame in frames]
    return list(map(pooled, match_neighbours(match_histograms, frames[0], previews, valid)))


def _are_linear(like: Frame, matches: Sequence[Matches], stated: Sequence[float] | None) -> bool:
    """Whether frames that were read as sRGB are linear, as scanners and microscopes write 16-bit files."""
    steps = None if like.is_calibrated or like.pixels.dtype == np.uint8 else linear_steps(matches)
    return steps is not None and (stated is None or bool((np.abs(steps - np.diff(stated)) < SETTING_ERROR).all()))


def _exif_stops(frames: Sequence[Frame]) -> tuple[float, ...] | None:
    stops = tuple(stop for frame in frames if (stop := exposure_stops(frame.metadata)) is not None)
    return stops if len(stops) == len(frames) else None

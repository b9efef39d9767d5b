"""Hold every bracket of a run to the first one's camera curve, exposure and look."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..base.look import Look, Metering
from ..files.exif import exposure_stops
from ..image.frame import ExposureStack, Frame
from ..image.result import Result
from ..tone.grade import grade
from .overlap import gain_between

MATCHED = "It has no exposure tags, so its brightness is matched by its pixels."
UNMATCHED = "It has no exposure tags and no overlap to match it by, so its brightness is not locked."
NO_TAGS_AT_ALL = "No bracket has exposure tags, so all are taken to have been shot at the same settings."


@dataclass(frozen=True, eq=False)
class Anchor:
    response: np.ndarray | None  # None when the frames bring their own table, as RAW does
    exposure: float | None  # the reference's in stops, as EXIF states it or would have
    metering: Metering | None
    miniature: np.ndarray  # of the first result, for brackets that have no exposure tags
    is_guessed: bool = False  # whether `exposure` is merely that of another bracket

    @classmethod
    def of(cls, stack: ExposureStack, result: Result, look: Look) -> "Anchor":
        response = None if stack.frames[0].is_calibrated else result.response
        return cls(response, tagged_exposure(stack, result), grade(result, look).metering, result.miniature)

    def with_exposure_from(self, stack: ExposureStack, result: Result) -> "Anchor":
        """An anchor with no exposure tags takes its exposure from a bracket that has them."""
        exposure, gain = tagged_exposure(stack, result), gain_between(self.miniature, result.miniature)
        if exposure is None:
            return self
        return replace(self, exposure=exposure + math.log2(gain or 1), is_guessed=gain is None)

    def calibrate(self, stack: ExposureStack) -> ExposureStack:
        response = self.response
        if response is None or stack.frames[0].is_calibrated:
            return stack

        def with_curve(frame: Frame) -> Frame:
            values = np.linspace(0, 1, frame.table.shape[1])
            table = np.interp(values, np.linspace(0, 1, len(response)), response).astype(np.float32)
            clip = np.interp(frame.clip, frame.table[1], table).astype(np.float32)
            return replace(frame, table=np.tile(table, (3, 1)), clip=clip, rendering=response)

        return replace(stack, frames=tuple(map(with_curve, stack.frames)))

    def hold(self, stack: ExposureStack, result: Result) -> Result:
        """Equal light in the scene comes out equally bright, whatever the camera's settings were."""
        own, notices = tagged_exposure(stack, result), result.notices
        if self.exposure is None:
            gain, notices = 1.0, (*notices, NO_TAGS_AT_ALL)
        elif own is not None:
            gain = 2 ** (self.exposure - own)
        else:
            found = gain_between(self.miniature, result.miniature)
            gain, notices = found or 1, (*notices, MATCHED if found and not self.is_guessed else UNMATCHED)
        linear, ceiling = result.linear * np.float32(gain), result.ceiling * gain
        return replace(result, linear=linear, ceiling=ceiling, metering=self.metering, notices=notices)


def tagged_exposure(stack: ExposureStack, result: Result) -> float | None:
    """The reference's exposure in stops: from its own tags, or else from those of the other frames."""
    tagged = [exposure_stops(frame.metadata) for frame in stack.frames]
    implied = [own - stops for own, stops in zip(tagged, result.stops, strict=True) if own is not None]
    if tagged[stack.reference] is not None or not implied:
        return tagged[stack.reference]
    return float(np.mean(implied))

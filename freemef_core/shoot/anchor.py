"""Hold every bracket of a run to the first one's camera curve, exposure and look."""

from dataclasses import dataclass, replace

import numpy as np

from ..base.look import Look, Metering
from ..files.exif import exposure_stops
from ..image.frame import ExposureStack, Frame
from ..image.result import Result
from ..tone.grade import grade


@dataclass(frozen=True, eq=False)
class Anchor:
    response: np.ndarray | None  # None when the frames bring their own table, as RAW does
    exposure: float | None  # the reference's, from EXIF
    metering: Metering | None

    @classmethod
    def of(cls, stack: ExposureStack, result: Result, look: Look | None) -> "Anchor":
        response = None if stack.frames[0].is_calibrated else result.response
        return cls(response, exposure_stops(result.metadata), grade(result, look).metering)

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

    def hold(self, result: Result) -> Result:
        """Equal light in the scene comes out equally bright, whatever the camera's settings were."""
        own = exposure_stops(result.metadata)
        gain = 1 if own is None or self.exposure is None else 2 ** (self.exposure - own)
        return replace(
            result, linear=result.linear * np.float32(gain), ceiling=result.ceiling * gain, metering=self.metering
        )

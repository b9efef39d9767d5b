"""The tone curve that every pixel shares: a shoulder, and then the camera's own response.

Three scales meet here. Light is linear, with 1 at the camera's white. A level is log luminance, in stops from the
light that the camera shows as middle grey. A value is what the display is given, in 0..1.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ..base.look import Look
from ..image import srgb

DARKEST_LIGHT = 2.0**-14  # is added before taking logarithms
TABLE_SIZE = 65_536
LEVELS = np.linspace(-16, 16, 3201, dtype=np.float32)  # the levels at which curves are tabulated

CONTRAST_SHARE = 0.8  # of a smoothstep; a whole one would leave black and white with no slope
MAX_BLACKS = 0.1  # how far that control moves the black point, as a value
MAX_WHITES = 0.15  # and the white point


@dataclass(frozen=True, eq=False)
class Curve:
    response: np.ndarray  # the light at evenly spaced values
    knee: float = 1  # the value at which the shoulder starts
    white: float = 1  # the light that the shoulder takes to a value of 1

    @classmethod
    def of(cls, response: np.ndarray | None, knee: float) -> "Curve":
        """With the camera's response, so that what the reference exposed well looks as the photographer saw it."""
        return cls(srgb.decode(np.linspace(0, 1, 4096)) if response is None else response, knee)

    @cached_property
    def grey(self) -> float:
        """The light at level 0."""
        return self.light_at(0.5)

    @cached_property
    def shoulder(self) -> tuple[float, float]:
        """The light at the knee, and how fast a Reinhard curve must bend from there to reach 1 at `white`."""
        start = self.light_at(self.knee)
        return start, 1 / (1 - start) - 1 / (self.white - start) if self.white > 1 > start else 0

    def light_at(self, value: float) -> float:
        """By the camera's response alone."""
        return float(np.interp(value, np.linspace(0, 1, len(self.response)), self.response))

    def level_of(self, light: float) -> float:
        return float(np.log2(light / self.grey))

    def levels_of(self, picture: np.ndarray) -> np.ndarray:
        """The (h, w) levels of (h, w, 3) light."""
        luminance = cv2.transform(picture, np.array([srgb.LUMINANCE])).reshape(picture.shape[:2])
        return np.log2((luminance.clip(0) + DARKEST_LIGHT) / self.grey).clip(max=2 * LEVELS[-1])

    def values_at(self, levels: np.ndarray) -> np.ndarray:
        places = (levels - LEVELS[0]) / (LEVELS[1] - LEVELS[0]) + 0.5
        return self._values.take(places.astype(np.intp), mode="clip")

    def levels_at(self, values: np.ndarray) -> np.ndarray:
        rising = slice(int(self._values.argmax()) + 1)
        return np.interp(values, self._values[rising], LEVELS[rising]).astype(np.float32)

    def table(self, look: Look) -> np.ndarray:
        """The values for light that has passed the shoulder, at `TABLE_SIZE` even steps of its square root."""
        values = self._displayed(np.linspace(0, 1, TABLE_SIZE) ** 2)
        squares, rest = np.square(values), np.square(1 - values)
        values += CONTRAST_SHARE * look.contrast * (squares * (3 - 2 * values) - values)
        # The fourth powers keep each end's control away from the midtones.
        values += MAX_BLACKS * look.blacks * rest * rest + MAX_WHITES * look.whites * squares * squares
        return values.clip(0, 1)

    @cached_property
    def _values(self) -> np.ndarray:
        light, (start, bend) = self.grey * np.exp2(LEVELS.astype(float)), self.shoulder
        over = (light - start).clip(0, self.white - start)
        return self._displayed(np.minimum(light, start) + over / (1 + over * bend)).astype(np.float32)

    def _displayed(self, light: np.ndarray) -> np.ndarray:
        return np.interp(light, self.response, np.linspace(0, 1, len(self.response)))


def smoothstep(x: np.ndarray, start: float, end: float) -> np.ndarray:
    """0 up to `start`, easing to 1 at `end`."""
    share = ((x - start) / (end - start)).clip(0, 1)
    return share * share * (3 - 2 * share)


def eased(levels: np.ndarray) -> np.ndarray:
    """How far levels lie above 0, easing in over half a stop so that curves made from this have no corner."""
    return np.hypot(levels.clip(min=0), 0.5) - 0.5

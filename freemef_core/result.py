"""What a fusion gives."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from .frame import shrink
from .look import Metering
from .metadata import Metadata, Profile

MINIATURE_SIDE = 480


@dataclass(frozen=True, eq=False)
class Result:
    """A fused picture as linear light, with the reference's size and geometry."""

    linear: np.ndarray  # (height, width, 3) float32, Rec.709 primaries, 1 at the reference's white
    look: str = "natural"  # the default for this result
    stops: tuple[float, ...] = (0.0,)  # of the frames that went in, dark to bright
    frame_map: np.ndarray | None = None  # (frames, h, w): each frame's share of each pixel, at working size
    response: np.ndarray | None = None  # the light at evenly spaced values of the camera's curve; None for sRGB's
    metadata: Metadata = field(default_factory=Metadata)  # the reference's
    notices: tuple[str, ...] = ()
    ceiling: float = math.inf  # the light at which even the darkest frame clipped
    profile: Profile | None = None  # the source's colour space, when it is wider than sRGB
    reference: int = 0  # its place among the stops
    metering: Metering | None = None  # when set, looks use it and do not adapt to this picture

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.linear.shape[0], self.linear.shape[1]

    @cached_property
    def miniature(self) -> np.ndarray:
        """A copy that is about equally small for any picture, from which looks are worked out."""
        scale = max(1, min(round(max(self.size) / MINIATURE_SIDE), *self.size))
        return cv2.merge([shrink(self.linear[..., channel], scale) for channel in range(3)])

    def shrunk(self, long_edge: int | None) -> "Result":
        """The result no longer than `long_edge` pixels, for previews and delivery. It is never enlarged."""
        if long_edge is None or long_edge >= max(self.size):
            return self
        height, width = (max(1, round(side * long_edge / max(self.size))) for side in self.size)
        planes = [cv2.resize(self.linear[..., c], (width, height), interpolation=cv2.INTER_AREA) for c in range(3)]
        return replace(self, linear=np.stack(planes).transpose(1, 2, 0))

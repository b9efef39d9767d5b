"""What a fusion gives."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from ..base.look import Look, Metering
from .frame import shrink
from .metadata import Metadata, Profile

MINIATURE_SIDE = 480


@dataclass(frozen=True, eq=False)
class Result:
    """A fused picture as linear light, with the reference's size and geometry."""

    linear: np.ndarray  # (height, width, 3) float32, Rec.709 primaries, 1 at the reference's white
    look: Look = field(default_factory=lambda: Look("natural"))  # the default for this result
    stops: tuple[float, ...] = (0.0,)  # of the frames that went in, dark to bright
    frame_map: np.ndarray | None = None  # (frames, h, w): each frame's share of each pixel, at working size
    response: np.ndarray | None = None  # the light at evenly spaced values of the camera's curve; None for sRGB's
    metadata: Metadata = field(default_factory=Metadata)  # the reference's
    notices: tuple[str, ...] = ()
    ceiling: float = math.inf  # the light at which even the darkest frame clipped
    profile: Profile | None = None  # the source's colour space, when it is wider than sRGB
    reference: int = 0  # its place among the stops
    metering: Metering | None = None  # when set, looks use it and do not adapt to this picture
    valid: np.ndarray | None = None  # (height, width) uint8: 0 where no frame holds data; None when there is no hole
    sources: tuple[Path, ...] = ()  # the files that it was made from, including any that were left out

    @classmethod
    def of_light(cls, linear: np.ndarray) -> "Result":
        """From any linear Rec.709 picture shaped (height, width, c), so that it can be tone-mapped and saved."""
        colours = np.broadcast_to(linear[..., :3], (*linear.shape[:2], 3)).transpose(2, 0, 1)
        return cls(
            np.nan_to_num(np.array(colours, np.float32, order="C"), copy=False, posinf=6e4, neginf=0).transpose(1, 2, 0)
        )

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.linear.shape[0], self.linear.shape[1]

    @property
    def miniature_scale(self) -> int:
        return max(1, min(round(max(self.size) / MINIATURE_SIDE), *self.size))

    @cached_property
    def miniature(self) -> np.ndarray:
        """A copy that is about equally small for any picture, from which looks are worked out."""
        return cv2.merge([shrink(self.linear[..., channel], self.miniature_scale) for channel in range(3)])

    def resolve(self, look: Look | str | None) -> Look:
        """The look, with this result's own for whatever it leaves open."""
        chosen = self.look if look is None else Look(look) if isinstance(look, str) else look
        return replace(chosen, name=chosen.name or self.look.name or "natural")

    def shrunk(self, long_edge: int | None) -> "Result":
        """The result no longer than `long_edge` pixels, for previews and delivery. It is never enlarged."""
        if long_edge is None or long_edge >= max(self.size):
            return self
        height, width = (max(1, round(side * long_edge / max(self.size))) for side in self.size)
        planes = [cv2.resize(self.linear[..., c], (width, height), interpolation=cv2.INTER_AREA) for c in range(3)]
        return replace(self, linear=np.stack(planes).transpose(1, 2, 0))

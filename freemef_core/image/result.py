"""What a fusion gives."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from ..base.errors import FreeMEFError
from ..base.look import Look, Metering
from .frame import shrink, unit_values, working_scale
from .metadata import Metadata, Profile

MINIATURE_SIDE = 480
_INFINITE_LIGHT = 6e4  # infinity mostly comes from half floats, which end a little above this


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
    guessed: np.ndarray | None = None  # (h, w) in 0..1, at working size: how much of each pixel no frame saw
    sources: tuple[Path, ...] = ()  # the files that it was made from, including any that were left out

    @classmethod
    def of_light(cls, linear: np.ndarray) -> "Result":
        """From a linear Rec.709 picture, so that it can be tone-mapped and saved.

        It is shaped (height, width) or (height, width, c): grey or RGB, with or without alpha. White is 1, or the top
        of the range for uint8 and uint16.
        """
        try:
            array = np.asarray(linear)
        except ValueError:
            raise FreeMEFError("The light has rows of different lengths. Give grey, RGB or RGBA pixels.") from None
        channels = np.atleast_3d(array).shape[2] if array.ndim in (2, 3) else 0
        if channels not in (1, 2, 3, 4) or array.dtype.kind not in "fiub" or not array.size:
            raise FreeMEFError(f"The light is {array.dtype} shaped {array.shape}. Give grey, RGB or RGBA pixels.")
        planes = np.atleast_3d(unit_values(array) if array.dtype.char in "BH" else array).transpose(2, 0, 1)
        colours = np.empty((3, *planes.shape[1:]), np.float32)
        with np.errstate(over="ignore"):
            colours[:] = planes[: 3 if channels > 2 else 1]
        np.nan_to_num(colours, copy=False, posinf=_INFINITE_LIGHT, neginf=0)
        opaque = planes[-1] > 0.5 if channels in (2, 4) else np.ones(1, bool)
        return cls(colours.transpose(1, 2, 0), valid=None if opaque.all() else opaque.astype(np.uint8))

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

    @cached_property
    def preview(self) -> "Result":
        """The result at about a megapixel or less, for showing."""
        return self.shrunk(round(max(self.size) / working_scale(*self.size)))

    def resolve(self, look: Look | str | None) -> Look:
        """The look, with this result's own for whatever it leaves open."""
        chosen = self.look if look is None else Look(look) if isinstance(look, str) else look
        return replace(chosen, name=chosen.name or self.look.name or "natural")

    def shrunk(self, long_edge: int | None) -> "Result":
        """The result no longer than `long_edge` pixels, for previews and delivery. It is never enlarged."""
        if long_edge is None or long_edge >= max(self.size):
            return self
        height, width = (max(1, round(side * long_edge / max(self.size))) for side in self.size)
        scale = round(max(self.size) / long_edge)
        is_whole_factor = (height, width) == tuple(round(side * (1 / scale)) for side in self.size)

        def resized(plane: np.ndarray) -> np.ndarray:
            if is_whole_factor:  # which is several times faster
                return shrink(plane, scale)
            return cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA)

        if self.valid is None:
            return replace(self, linear=np.stack([resized(self.linear[..., c]) for c in range(3)]).transpose(1, 2, 0))
        # Holes are left out of each average, or they would darken their edges.
        has_data = (self.valid > 0).astype(np.float32)
        covered = resized(has_data)
        planes = np.stack([resized(self.linear[..., c] * has_data) for c in range(3)])
        planes *= (covered >= 0.5) / covered.clip(min=0.5)
        return replace(self, linear=planes.transpose(1, 2, 0), valid=(covered >= 0.5).astype(np.uint8))

"""One exposure, and a bracket of them.

Pixels are arrays shaped (height, width, 3) in RGB order. Light is linear, float32 and shaped
(3, height, width). A frame's own light is 1 at its white; radiance is 1 at the reference's white.
"""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from .metadata import Metadata, Profile

# Alignment and the bundled network run on at most this many pixels: 24 MP shrinks to 1000 x 667.
WORKING_PIXELS = 800_000


@dataclass(frozen=True, eq=False)
class Frame:
    """An upright picture at its file's depth, with what it takes to read it as light."""

    name: str
    pixels: np.ndarray  # uint8 or uint16
    table: np.ndarray  # (3, codes): each channel's code to light
    clip: np.ndarray  # (3,): the light above which a channel cannot be trusted
    primaries: np.ndarray = field(default_factory=lambda: np.eye(3))  # this frame's RGB to Rec.709
    valid: np.ndarray | None = None  # (height, width) uint8: 0 where the frame holds no data
    metadata: Metadata = field(default_factory=Metadata)
    profile: Profile | None = None  # the space for finished files, when it is wider than sRGB
    rendering: np.ndarray | None = None  # the curve to show it with, once its table is final
    is_unclipped: bool = False  # its values above `clip` are true
    path: Path | None = None  # the file that it was read from
    notices: tuple[str, ...] = ()  # for the user, about how it was read

    @property
    def is_calibrated(self) -> bool:
        """Whether table and clipping levels are known, as for RAW, or have yet to be recovered from the bracket."""
        return self.rendering is not None

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.pixels.shape[0], self.pixels.shape[1]

    def valid_at(self, scale: int) -> np.ndarray:
        """Where the frame holds data once it is shrunk by `scale`, as booleans."""
        if self.valid is None:
            return np.ones([round(side * (1 / scale)) for side in self.size], bool)
        return shrink(self.valid * np.uint8(255), scale) == 255

    def light(self, pixels: np.ndarray) -> np.ndarray:
        """Look up pixels that were cut, shrunk or warped from this frame's."""
        return look_up(self.table, pixels)


@dataclass(frozen=True, eq=False)
class ExposureStack:
    """A bracket, sorted dark to bright."""

    frames: tuple[Frame, ...]
    previews: tuple[np.ndarray, ...]  # each frame's pixels at working size
    stops: tuple[float, ...]  # relative to the reference
    reference: int
    stated_stops: tuple[float, ...] | None  # from EXIF or the user; None when the stops are estimated
    notices: tuple[str, ...] = ()
    sources: tuple[Path, ...] = ()  # the files that were given, including any that were left out

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.frames[0].size

    @property
    def supports(self) -> list[int]:
        """Every frame but the reference, dark to bright."""
        return [i for i in range(len(self.frames)) if i != self.reference]

    @property
    def scale(self) -> int:
        """Full size over working size."""
        return round(max(self.size) / max(self.previews[0].shape[:2]))

    def at_working_size(self) -> "ExposureStack":
        """With the previews as its frames."""
        masks = [None if x.valid is None else x.valid_at(self.scale).astype(np.uint8) for x in self.frames]
        parts = zip(self.frames, self.previews, masks, strict=True)
        return replace(self, frames=tuple(replace(frame, pixels=pixels, valid=valid) for frame, pixels, valid in parts))

    def with_reference(self, chosen: int) -> "ExposureStack":
        return replace(self, reference=chosen, stops=tuple(stop - self.stops[chosen] for stop in self.stops))

    def summary(self) -> str:
        """A line for each frame with its stops, then the notices."""
        lines = [f"{stop:+.1f}  {frame.name}" for frame, stop in zip(self.frames, self.stops, strict=True)]
        lines[self.reference] += "  (reference)"
        heading = "Stops, estimated from the pixels:" if self.stated_stops is None else "Stops:"
        return "\n".join([heading, *lines, *self.notices])


def look_up(tables: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Each channel through its own table, as (channels, height, width)."""
    values = np.empty((len(tables), *pixels.shape[:2]), tables.dtype)
    for plane, table, out in zip(cv2.split(pixels), tables, values, strict=True):
        if pixels.dtype == np.uint8:
            cv2.LUT(plane, table, out)
        else:
            table.take(plane, out=out, mode="clip")
    return values


def unit_values(pixels: np.ndarray) -> np.ndarray:
    """Pixels of either depth as float32 in 0..1."""
    return pixels.astype(np.float32) / np.float32(np.iinfo(pixels.dtype).max)


def opaque_of(alpha: np.ndarray) -> np.ndarray:
    """Where alpha is over half, as booleans. It is floats in 0..1, or the full range of an unsigned type."""
    return alpha > (0.5 if alpha.dtype.kind in "fb" else np.iinfo(alpha.dtype).max // 2)


def working_scale(height: int, width: int) -> int:
    """A whole factor, since shrinking by one is several times faster and keeps the two grids in step."""
    return math.ceil(math.sqrt(height * width / WORKING_PIXELS))


def shrink(image: np.ndarray, scale: int) -> np.ndarray:
    """Average blocks of `scale` x `scale` pixels."""
    return image if scale == 1 else cv2.resize(image, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_AREA)

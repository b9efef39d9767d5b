"""A quick look at each file of a shoot."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL.ExifTags import Base

from ..alignment.likeness import SIDE, Likeness, glance, likeness
from ..base.errors import FreeMEFError
from ..files.exif import capture_time, exposure_stops, positive
from ..files.header import read_header
from ..files.orientation import upright
from ..files.thumbnail import read_thumbnail
from ..image import srgb
from ..image.metadata import Metadata

AUTO_BRACKET = 2  # of EXIF's ExposureMode
QUANTILES = np.linspace(0.01, 0.99, 33)
BLACK, WHITE = 0.03, 0.95  # pixel values beyond these say little about exposure
NOISE = 1e-4  # added to light, so that the ratio of two blacks is 1
_UNDO = {6: 8, 8: 6}  # the orientation that undoes each quarter turn; the others undo themselves


@dataclass(frozen=True, eq=False)
class Shot:
    """What the camera did not record is None."""

    path: Path
    size: tuple[int, int]  # width and height, as stored
    orientation: int
    time: datetime | None
    seconds: float  # how long the shutter was open
    stops: float | None
    bias: float | None  # exposure compensation, in stops
    is_bracketing: bool | None  # whether the camera's automatic bracketing was on
    focal_length: float | None
    grey: np.ndarray | None  # small and upright. None when the pixels are damaged: its bracket will say so

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.size[::-1] if self.orientation > 4 else self.size

    @cached_property
    def quantiles(self) -> np.ndarray:
        return np.full(len(QUANTILES), 0.5) if self.grey is None else np.quantile(self.grey, QUANTILES)

    @cached_property
    def brightness(self) -> float:
        return float(self.quantiles.mean())

    def stops_over(self, darker: "Shot") -> float:
        """Judged from the pixels as if they were sRGB, and so only roughly."""
        usable = (darker.quantiles > BLACK) & (self.quantiles < WHITE)
        ratios = np.log2((srgb.decode(self.quantiles) + NOISE) / (srgb.decode(darker.quantiles) + NOISE))
        return float(np.median(ratios[usable]) if usable.any() else ratios.max())


def look_at(path: Path) -> Shot:
    header = read_header(path)
    try:
        grey = glance(read_thumbnail(header, SIDE))
    except FreeMEFError:
        grey = None
    metadata = header.metadata
    mode = _number(metadata, Base.ExposureMode)
    return Shot(
        path,
        header.size,
        header.orientation,
        capture_time(metadata),
        positive(metadata, Base.ExposureTime) or 0,
        exposure_stops(metadata),
        _number(metadata, Base.ExposureBiasValue),
        None if mode is None else mode == AUTO_BRACKET,
        positive(metadata, Base.FocalLength),
        grey,
    )


def stops_from_pixels(shots: Sequence[Shot]) -> np.ndarray:
    """Each shot's stops above the darkest."""
    order = sorted(range(len(shots)), key=lambda i: shots[i].brightness)
    stops = np.empty(len(shots))
    stops[order] = np.cumsum([0, *(shots[j].stops_over(shots[i]) for i, j in pairwise(order))])
    return stops


def compared(first: Shot, second: Shot) -> Likeness:
    """Whether two shots show one view."""
    dark, bright = sorted((first, second), key=lambda shot: shot.brightness)
    if dark.size != bright.size and dark.upright_size != bright.upright_size:
        return Likeness.UNRELATED
    if dark.grey is None or bright.grey is None:
        return Likeness.UNKNOWN
    a, b = dark.grey, bright.grey
    # A camera that points down cannot tell which way is up, so one bracket's orientation tags may differ.
    if dark.size == bright.size and dark.orientation != bright.orientation:
        a, b = (upright(grey, _UNDO.get(tag, tag)) for grey, tag in ((a, dark.orientation), (b, bright.orientation)))
    return likeness(a, b, np.ones(a.shape, bool)) if a.shape == b.shape else Likeness.UNKNOWN


def _number(metadata: Metadata, tag: int) -> float | None:
    value = metadata.get(tag)
    value = value[0] if isinstance(value, tuple) and value else value
    return float(value) if hasattr(value, "__float__") and np.isfinite(float(value)) else None

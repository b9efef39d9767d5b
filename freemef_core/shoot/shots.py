"""A quick look at each file of a shoot."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL.ExifTags import Base

from ..alignment.likeness import SIDE, glance
from ..base.errors import FreeMEFError
from ..files.exif import capture_time, exposure_stops, positive
from ..files.header import read_header
from ..files.thumbnail import read_thumbnail
from ..image import srgb


@dataclass(frozen=True, eq=False)
class Shot:
    path: Path
    size: tuple[int, int]
    time: datetime | None
    seconds: float  # how long the shutter was open
    stops: float | None
    grey: np.ndarray | None  # None when the pixels are damaged: its bracket will say so

    @cached_property
    def ranks(self) -> np.ndarray:
        """Its values at evenly spaced ranks."""
        return np.full(33, 0.5) if self.grey is None else np.quantile(self.grey, np.linspace(0.01, 0.99, 33))

    @cached_property
    def brightness(self) -> float:
        return float(self.ranks.mean())

    def stops_over(self, darker: "Shot") -> float:
        """Judged from the pixels, and so only roughly."""
        usable = (darker.ranks > 0.03) & (self.ranks < 0.95)
        ratios = np.log2((srgb.decode(self.ranks) + 1e-4) / (srgb.decode(darker.ranks) + 1e-4))
        return float(np.median(ratios[usable]) if usable.any() else ratios.max())


def look_at(path: Path) -> Shot:
    header = read_header(path)
    try:
        grey = glance(read_thumbnail(header, SIDE))
    except FreeMEFError:
        grey = None
    size = header.size[::-1] if header.orientation > 4 else header.size
    metadata = header.metadata
    return Shot(
        path, size, capture_time(metadata), positive(metadata, Base.ExposureTime) or 0, exposure_stops(metadata), grey
    )

"""What a picture's file says about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Directory = Mapping[int, tuple[int, Any]]
"""TIFF tags, each with its type and its value."""


@dataclass(frozen=True, eq=False)
class Metadata:
    """The part that is still true of a fused picture."""

    main: Directory = field(default_factory=dict)
    exif: Directory = field(default_factory=dict)
    gps: Directory = field(default_factory=dict)
    xmp: bytes = b""

    def get(self, tag: int) -> Any:
        """A tag's value, from the main or the EXIF directory. None if it is in neither."""
        return (self.exif.get(tag) or self.main.get(tag) or (0, None))[1]


@dataclass(frozen=True, eq=False)
class Profile:
    """An RGB colour space."""

    icc: bytes
    primaries: np.ndarray  # its linear RGB to Rec.709
    curve: np.ndarray  # the sRGB-encoded value at evenly spaced values of its own

    @property
    def is_linear(self) -> bool:
        return bool(self.curve[len(self.curve) // 2] > 0.7)

"""What a writer is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..image.gain_map import GainMap
from ..image.metadata import Metadata


@dataclass(frozen=True, eq=False)
class Output:
    """A picture that is ready to be encoded. Each writer takes the parts that its format can hold."""

    pixels: np.ndarray  # (height, width, 3): uint8 or uint16 in the colours of `icc`, or float32 linear Rec.709
    metadata: Metadata = field(default_factory=Metadata)
    valid: np.ndarray | None = None  # (height, width) uint8: 0 in holes
    icc: bytes = b""
    exr_space: str = "rec709"
    quality: int = 95
    gain_map: GainMap | None = None
    texts: Mapping[str, str] = field(default_factory=dict)

    def with_alpha(self) -> np.ndarray:
        """The pixels, with a fourth channel if there are holes. Those are black, as premultiplied alpha requires."""
        if self.valid is None or self.valid.all():
            return self.pixels
        opaque = 1 if self.pixels.dtype.kind == "f" else np.iinfo(self.pixels.dtype).max
        pixels = np.full((*self.valid.shape, 4), opaque, self.pixels.dtype)
        pixels[..., :3] = self.pixels
        pixels[self.valid == 0] = 0
        return pixels

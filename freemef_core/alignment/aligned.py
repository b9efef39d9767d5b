"""Read a frame in the reference's geometry at full size."""

import cv2
import numpy as np
import torch
from torch import Tensor

from ..device.bands import Box
from ..device.enlarge import enlarge
from ..device.pixels import pixels_on
from ..image.frame import Frame

_WHOLLY_VALID = (np.arange(256, dtype=np.float32)[None] > 250).astype(np.float32)


class AlignedFrame:
    def __init__(self, frame: Frame, field: np.ndarray, scale: int, device: torch.device) -> None:
        """`field` is at working size, which is `scale` times smaller than the frame."""
        self.size, self.scale = frame.size, scale
        self.pixels = pixels_on(device, frame.pixels, frame.table)
        self.valid = None
        if frame.valid is not None:
            self.valid = pixels_on(device, frame.valid[..., None] * np.uint8(255), _WHOLLY_VALID)
        self.field = torch.from_numpy(np.stack(cv2.split(field * scale)))[None].to(device) if field.any() else None

    def read(self, box: Box) -> tuple[Tensor, Tensor | None]:
        """The light in a box, and 1 where it holds data; None when all of it does."""
        if self.field is None:
            return self.pixels.cut(box), None if self.valid is None else self.valid.cut(box)
        (rows, columns), (x, y) = box, enlarge(self.field, self.scale, *box)[0]
        x = x + torch.arange(columns.start, columns.stop, dtype=x.dtype, device=x.device)
        y = y + torch.arange(rows.start, rows.stop, dtype=y.dtype, device=y.device)[:, None]
        valid = None if self.valid is None else self.valid.warped(x, y)
        for places, side in zip((y, x), self.size, strict=True):
            # Only a CPU can ask whether any place is outside without waiting for the answer.
            if not places.is_cpu or places.min() < -0.5 or places.max() > side - 0.5:
                inside = places.clamp(-0.5, side - 0.5).eq_(places)[None, None]
                valid = inside if valid is None else inside.mul_(valid)
        return self.pixels.warped(x, y), valid

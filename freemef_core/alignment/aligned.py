"""Read a frame in the reference's geometry at full size."""

import cv2
import numpy as np
import torch
from torch import Tensor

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

    def read(self, rows: slice) -> tuple[Tensor, Tensor | None]:
        """The light of some rows, and 1 where they hold data; None when they all do."""
        if self.field is None:
            return self.pixels.cut(rows), None if self.valid is None else self.valid.cut(rows)
        height, width = self.size
        x, y = enlarge(self.field, self.scale, rows, slice(0, width))[0]
        x += torch.arange(width, dtype=x.dtype, device=x.device)
        y += torch.arange(rows.start, rows.stop, dtype=y.dtype, device=y.device)[:, None]
        inside = x.clamp(-0.5, width - 0.5).eq_(x).mul_(y.clamp(-0.5, height - 0.5).eq_(y))[None, None]
        return self.pixels.warped(x, y), inside if self.valid is None else inside * self.valid.warped(x, y)

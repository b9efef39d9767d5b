"""Read a frame in the reference's geometry at full size."""

import cv2
import numpy as np
import torch

from ..alignment.warp import covered, positions, sample
from ..enlarge import enlarge
from ..frame import Frame


class AlignedFrame:
    def __init__(self, frame: Frame, field: np.ndarray, scale: int) -> None:
        """`field` is at working size, which is `scale` times smaller than the frame."""
        self.frame, self.scale = frame, scale
        self.field = torch.from_numpy(field * scale).permute(2, 0, 1)[None] if field.any() else None

    def read(self, rows: slice) -> tuple[np.ndarray, np.ndarray | None]:
        """The pixels of some rows, and where they hold data; None when they all do."""
        frame = self.frame
        if self.field is None:
            return frame.pixels[rows], None if frame.valid is None else frame.valid[rows]
        where = positions(cv2.merge(list(enlarge(self.field, self.scale, rows, frame.size[1])[0].numpy())), rows.start)
        return sample(frame.pixels, where), covered(frame.size, where, frame.valid)

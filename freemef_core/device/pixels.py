"""Full-size pixels on the device: cut or warp them, and look them up in a table.

OpenCV does this several times faster than PyTorch on a CPU, so there are two sets of primitives. They agree.
Each gives float32 shaped (1, c, h, w), and takes pixels shaped (height, width, c) with a table shaped (c, codes).
"""

import cv2
import numpy as np
import torch
from torch import Tensor

from ..image.frame import look_up
from .bands import Box

REACH = 2  # of the bicubic kernel, in pixels


class OpenCVPixels:
    def __init__(self, pixels: np.ndarray, table: np.ndarray) -> None:
        self.pixels, self.table = pixels, table

    def cut(self, box: Box) -> Tensor:
        return self._light(self.pixels[box])

    def warped(self, x: Tensor, y: Tensor) -> Tensor:
        """Bicubic samples at (h, w) positions, with the edge repeated. OpenCV samples floats twice as fast as codes."""
        rows, columns = (_reached(places, side) for places, side in zip((y, x), self.pixels.shape, strict=False))
        source, where = (
            self.pixels[rows, columns].astype(np.float32),
            ((x - columns.start).numpy(), (y - rows.start).numpy()),
        )
        warped = cv2.remap(source, *where, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        depth = cv2.CV_8U if self.pixels.dtype == np.uint8 else cv2.CV_16U
        return self._light(cv2.addWeighted(warped, 1, warped, 0, 0, dtype=depth))

    def _light(self, codes: np.ndarray) -> Tensor:
        return torch.from_numpy(look_up(self.table, codes))[None]


class TorchPixels:
    """Pixels stay at their file's depth. Gathers do the sampling, since Apple's `grid_sample` has no bicubic mode."""

    def __init__(self, pixels: np.ndarray, table: np.ndarray, device: torch.device) -> None:
        self.pixels = torch.tensor(signed(pixels), device=device)
        self.table = torch.tensor(table, device=device)
        self.top = table.shape[1] - 1

    def cut(self, box: Box) -> Tensor:
        return self._light(self._codes(self.pixels[box]))

    def warped(self, x: Tensor, y: Tensor) -> Tensor:
        height, width, channels = self.pixels.shape
        flat, columns = self.pixels.view(-1, channels), _cubic_taps(x.flatten(), width)
        total = x.new_zeros(x.numel(), channels)
        for row, row_weight in _cubic_taps(y.flatten(), height):
            for column, weight in columns:
                total.addcmul_(self._codes(flat.index_select(0, row * width + column)), (row_weight * weight)[:, None])
        return self._light(total.view(*x.shape, channels))

    def _codes(self, stored: Tensor) -> Tensor:
        return (stored if self.top == 255 else stored.int() & self.top).float()

    def _light(self, codes: Tensor) -> Tensor:
        places = (codes + 0.5).clamp_(0, self.top).long().permute(2, 0, 1)
        return self.table.gather(1, places.flatten(1)).view(1, *places.shape)


def pixels_on(device: torch.device, pixels: np.ndarray, table: np.ndarray) -> OpenCVPixels | TorchPixels:
    return OpenCVPixels(pixels, table) if device.type == "cpu" else TorchPixels(pixels, table, device)


def _reached(places: Tensor, length: int) -> slice:
    low, high = (min(max(int(end), 0), length - 1) for end in places.aminmax())
    return slice(max(low - REACH, 0), high + REACH + 1)


def signed(array: np.ndarray) -> np.ndarray:
    """PyTorch has few operators for uint16, so its bits travel as int16."""
    return array.view(np.int16) if array.dtype == np.uint16 else array


def _cubic_taps(position: Tensor, length: int) -> list[tuple[Tensor, Tensor]]:
    """The four places around each position, and their weights under Keys' kernel with OpenCV's a = -0.75."""
    whole = position.floor()
    t, u = position - whole, 1 - (position - whole)
    weights = -0.75 * t * u * u, (1.25 * t - 2.25) * t * t + 1, (1.25 * u - 2.25) * u * u + 1, -0.75 * u * t * t
    return [((whole + i).clamp_(0, length - 1).int(), weight) for i, weight in enumerate(weights, -1)]

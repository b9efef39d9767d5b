"""Run the restorer over a full-size picture, in place and in tiles. The result is that of one pass over the whole."""

import math
from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor

from ...base.progress import Progress
from ...device.bands import side_by_side
from ...device.memory import piece_size
from ...image.frame import shrink
from .restorer import COARSE, LEAST_OF, MULTIPLE, Restorer

CPU_PIXELS = 65_536  # in a tile
BYTES_PER_PIXEL = 200
ASPECT = 4  # tiles are this many times as wide as high, so that their rows are long runs in memory


def restore_in_place(restorer: Restorer, radiance: np.ndarray, noise: np.ndarray, progress: Progress) -> None:
    """`radiance` is float32 shaped (3, height, width), and `noise` is `Merged.noise` shaped (height / 2, width / 2)."""
    device, (height, width) = restorer.guide.weight.device, radiance.shape[1:]
    tall = MULTIPLE * max(1, math.isqrt(piece_size(device, CPU_PIXELS, BYTES_PER_PIXEL) // ASPECT) // MULTIPLE)

    def tiles(top: int, size: tuple[int, ...], multiple: int) -> list[tuple[int, int, int, int]]:
        bottom, end = (-(-side // multiple) * multiple for side in (min(top + tall, size[0]), size[1]))
        return [(top, bottom, left, min(left + ASPECT * tall, end)) for left in range(0, end, ASPECT * tall)]

    def cutter(planes: np.ndarray, halo: int, factor: int = 1) -> Callable[..., Tensor]:
        return lambda *box: torch.from_numpy(_cut(planes, [side // factor for side in box], halo))[None].to(device)

    noise = cv2.erode(noise, np.ones((LEAST_OF, LEAST_OF), np.uint8))
    small, small_noise = np.stack([_pooled(plane) for plane in radiance]), _pooled(noise)[None]
    coarse, halo = np.empty_like(small), restorer.coarse.halo
    inputs = cutter(small, halo), cutter(small_noise, halo // 2, 2)

    def correct_strip(top: int) -> None:
        for box in tiles(top, small.shape[1:], 2):
            _put(coarse, box, restorer.coarse_correction(*(cut(*box) for cut in inputs)))

    for _ in side_by_side(correct_strip, range(0, small.shape[1], tall), device):
        pass

    # Each strip overwrites the halo of its neighbours, so those rows are set aside first.
    halo, tops = restorer.fine.halo, range(0, height, tall)
    borders = {top: _cut(radiance, [top, top, halo, width - halo], halo) for top in (*tops, len(tops) * tall)}
    noise_of, coarse_of = cutter(noise[None], halo // 2, 2), cutter(coarse, 1, COARSE)

    def restore_strip(top: int) -> None:
        strip = np.concatenate(
            [borders[top][:, :halo], radiance[:, top : top + tall], borders[top + tall][:, halo:]], 1
        )
        for box in tiles(top, (height, width), MULTIPLE):
            _, bottom, left, right = box
            if noise[top // 2 : bottom // 2, left // 2 : right // 2].any():
                piece = cutter(strip, halo)(halo, halo + bottom - top, left, right)
                _put(radiance, box, restorer.finished(piece, noise_of(*box), coarse_of(*box)))

    for done, _ in enumerate(side_by_side(restore_strip, tops, device), 1):
        progress(done / len(tops))


def _pooled(plane: np.ndarray) -> np.ndarray:
    """Means over blocks of `COARSE` x `COARSE`, with the edges repeated to fill the last ones."""
    extra = [(0, -side % COARSE) for side in plane.shape]
    return shrink(np.pad(plane, extra, "edge") if np.any(extra) else plane, COARSE)


def _cut(planes: np.ndarray, box: list[int], halo: int) -> np.ndarray:
    """A copy of (c, h, w) planes within top, bottom, left and right and a halo around them, with the edges repeated."""
    top, bottom, left, right = box
    rows, columns = (
        np.arange(start - halo, stop + halo).clip(0, side - 1)
        for start, stop, side in ((top, bottom, planes.shape[1]), (left, right, planes.shape[2]))
    )
    inside = planes[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    for axis, places in enumerate((rows, columns), 1):
        if len(places) != inside.shape[axis]:
            inside = inside.take(places - places[0], axis)
    return inside.copy()


def _put(planes: np.ndarray, box: tuple[int, int, int, int], piece: Tensor) -> None:
    target = planes[:, box[0] : box[1], box[2] : box[3]]
    torch.from_numpy(target).copy_(piece[0, :, : target.shape[1], : target.shape[2]])

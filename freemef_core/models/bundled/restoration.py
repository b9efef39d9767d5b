"""Run the restorer over a full-size picture, in place and in tiles. The result is that of one pass over the whole."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor

from ...base.progress import Progress, part
from ...device.bands import Box, runs, shrunk_box, side_by_side
from ...device.memory import piece_size
from ...image.frame import shrink
from .restorer import COARSE, LEAST_OF, MULTIPLE, Restorer, roots_of

CPU_PIXELS = 200_000  # in a tile
BYTES_PER_PIXEL = 200
ASPECT = 3  # tiles are this many times as wide as high, so that their rows are long runs in memory
# Noise is judged over squares of this side, against the picture's mean root of radiance. Over this range it comes to be
# removed. The high end is one 8-bit code, once the picture is exposed for the screen.
AREA, FAINT = 32, (0.006, 0.008)
SECOND_PASS = 0.6  # the share of the noise's deviation that the strongest setting takes the first pass to have left


def remove_noise(
    restorer: Restorer, radiance: np.ndarray, noise: np.ndarray, strength: float, is_large: bool, progress: Progress
) -> None:
    """Denoise in place, using up the noise map. Strength above 1 is a second pass: told of more noise than there is,
    one pass would overshoot, and leave more grain."""
    if is_large:
        drop_faint_noise(noise, radiance, strength)
    deviations = [strength] if strength <= 1 else [1, SECOND_PASS * (strength - 1)]
    for done, (deviation, before) in enumerate(zip(deviations, [1, *deviations], strict=False)):
        noise *= (deviation / before) ** 2
        restore_in_place(
            restorer, radiance, noise, part(progress, done / len(deviations), (done + 1) / len(deviations))
        )


def restore_in_place(restorer: Restorer, radiance: np.ndarray, noise: np.ndarray, progress: Progress) -> None:
    """`radiance` is float32 shaped (3, height, width), and `noise` is `Merged.noise` shaped (height / 2, width / 2).

    Tiles with no noise are skipped.
    """
    if not noise.any():
        return
    device = restorer.guide.weight.device
    tall = MULTIPLE * max(1, math.isqrt(piece_size(device, CPU_PIXELS, BYTES_PER_PIXEL) // ASPECT) // MULTIPLE)

    def noisy_tiles(size: tuple[int, ...], multiple: int, noise: np.ndarray, reach: int) -> list[list[Box]]:
        """Row by row, those with noise within `reach` of the noise map's pixels."""
        height, width = (-(-side // multiple) * multiple for side in size)
        rows = [[(down, across) for across in runs(width, ASPECT * tall)] for down in runs(height, tall)]
        return [[box for box in row if noise[_around(shrunk_box(box, 2), reach)].any()] for row in rows]

    def cut(planes: np.ndarray, box: Box, halo: int) -> Tensor:
        return torch.from_numpy(_cut(planes, box, halo))[None].to(device)

    noise = cv2.erode(noise, np.ones((LEAST_OF, LEAST_OF), np.uint8))
    *small, small_noise = side_by_side(_pooled, [*radiance, noise], torch.device("cpu"))
    shrunk, halo = np.stack(small), restorer.coarse.halo
    coarse = np.zeros_like(shrunk)

    def correct_tile(box: Box) -> None:
        inputs = roots_of(cut(shrunk, box, halo)), cut(small_noise[None], shrunk_box(box, 2), halo // 2)
        _put(coarse, box, restorer.coarse_correction(*inputs))

    tiles = [box for row in noisy_tiles(shrunk.shape[1:], 2, small_noise, halo) for box in row]
    for _ in side_by_side(correct_tile, tiles, device):
        pass

    halo, rows = restorer.fine.halo, [row for row in noisy_tiles(radiance.shape[1:], MULTIPLE, noise, 0) if row]

    def restored(box: Box) -> Tensor:
        roots, variance = roots_of(cut(radiance, box, halo)), cut(noise[None], shrunk_box(box, 2), halo // 2)
        return restorer.finished(roots, variance, cut(coarse, shrunk_box(box, COARSE), 1)).square_()

    def restore_row(row: list[Box]) -> list[tuple[Box, Tensor]]:
        """Write all but the rows that the next tiles above and below read as their halo, and give those."""
        edges = []
        for (down, across), light in [(box, restored(box)) for box in row]:
            _put(radiance, (slice(down.start + halo, down.stop - halo), across), light[:, :, halo:-halo])
            edges.append(((slice(down.start, down.start + halo), across), light[:, :, :halo].clone()))
            edges.append(((slice(down.stop - halo, down.stop), across), light[:, :, -halo:].clone()))
        return edges

    waiting = []
    for done, edges in enumerate(side_by_side(restore_row, rows, device), 1):
        waiting += edges
        progress(done / len(rows))
    for box, light in waiting:
        _put(radiance, box, light)


def drop_faint_noise(noise: np.ndarray, radiance: np.ndarray, strength: float = 1) -> None:
    """Fade out the noise map, in place, over areas of a large picture whose noise is too faint to see."""
    typical = float(np.sqrt(radiance[1, ::AREA, ::AREA].clip(0)).mean()) + 1e-9
    means = shrink(noise, min(AREA // 2, *noise.shape))
    shares = strength * np.sqrt(cv2.dilate(means, np.ones((3, 3), np.uint8))) / typical
    shown = np.interp(shares, FAINT, (0, 1)).astype(np.float32)
    if shown.min() < 1:
        noise *= cv2.resize(shown, noise.shape[::-1])


def _pooled(plane: np.ndarray) -> np.ndarray:
    """Means over blocks of `COARSE` x `COARSE`, with the edges repeated to fill the last ones."""
    extra = [(0, -side % COARSE) for side in plane.shape]
    return shrink(np.pad(plane, extra, "edge") if np.any(extra) else plane, COARSE)


def _around(box: Box, halo: int) -> Box:
    rows, columns = (slice(max(side.start - halo, 0), side.stop + halo) for side in box)
    return rows, columns


def _cut(planes: np.ndarray, box: Box, halo: int) -> np.ndarray:
    """A box of (c, h, w) planes with a halo around it. Beyond the planes, their edges are repeated."""
    inside = planes[(..., *_around(box, halo))]
    extra = [
        (max(halo - run.start, 0), max(run.stop + halo - side, 0))
        for run, side in zip(box, planes.shape[1:], strict=True)
    ]
    return np.pad(inside, [(0, 0), *extra], "edge") if np.any(extra) else inside


def _put(planes: np.ndarray, box: Box, piece: Tensor) -> None:
    target = planes[(..., *box)]
    torch.from_numpy(target).copy_(piece[0, :, : target.shape[1], : target.shape[2]])

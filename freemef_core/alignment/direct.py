"""Refine the camera's field on the pictures themselves, from coarse to fine (Bergen et al. 1992).

Corners leave much of a picture unused: a curtain, a horizon or a window's frame has edges alone. Here every cell of a
grid says how far it is still off, in the directions that its edges show, and a smooth field is fitted to all of them.
"""

import cv2
import numpy as np

from ..device.matrices import product
from ..image.frame import shrink
from .warp import covered, positions, sample

CELL = 16  # pixels along its side
LEVELS = 4, 2, 1  # how many times smaller the pictures are in each round
BACKGROUND = 7, 7  # the mean over this window is taken out, so that a difference in brightness is not read as motion
BUMPS = 6  # of the smooth field, along the longer side
POWERS = 3  # it also has a polynomial with this many powers, from the constant to the square
BUMP_SIZE, BEND_SIZE = 0.7, 3.0  # the usual size in pixels of a bump, and of a polynomial term across the picture
# In a round's own pixels: the least error of a cell, and the miss beyond which it is taken to move on its own.
MIN_ERROR, TOLERANCE = 0.03, 0.2
PIXELS_PER_SAMPLE = 16  # neighbouring pixels share their errors, so this many count as one
MIN_RESIDUAL = 0.4  # in squared codes: rounding and a slightly wrong curve leave this much, and can look like motion
REWEIGHTINGS = 4
# Motion is none if it is within this many times the fit's error, allowing for this many standard errors by chance.
TRIPOD_RATIO, TRIPOD_CHANCE = 1.4, 5


def refined(target: np.ndarray, moving: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The field from `target` to `moving`, two grey uint8 pictures of equal exposure, given one that is nearly right.

    It is exactly zero for a tripod, where resampling would only cost sharpness.
    """
    down, across = (_profiles(side, max(target.shape)) for side in target.shape)
    sizes = np.zeros((down.shape[1], across.shape[1]))
    sizes[:POWERS, :POWERS] = BEND_SIZE * (np.indices((POWERS, POWERS)).sum(0) < POWERS)
    sizes[POWERS:, POWERS:] = BUMP_SIZE
    grid = np.s_[: len(down) // CELL * CELL, : len(across) // CELL * CELL]
    at_cells = [x[part].reshape(-1, CELL, x.shape[1]).mean(1) for x, part in zip((down, across), grid, strict=True)]
    basis = (np.kron(*at_cells) * sizes.ravel())[:, sizes.ravel() > 0]
    field, heights = start, np.zeros((basis.shape[1], 2))
    for level in LEVELS:
        where = positions(field)
        rest, precision = _cell_shifts(target[grid], sample(moving, where, cv2.INTER_LINEAR)[grid], level)
        precision *= _pooled(covered(target.shape, where)[grid].astype(np.float32), CELL)[:, None, None] == 1
        wanted = rest + basis @ heights
        heights, precision = _fitted(basis, wanted, precision, heights, TOLERANCE * level)
        terms = np.zeros((2, *sizes.shape), np.float32)
        terms[:, sizes > 0] = heights.T * sizes[sizes > 0]
        field = start + cv2.merge([product(down, plane) for plane in terms @ across.T])
    motion = wanted + start[grid][CELL // 2 :: CELL, CELL // 2 :: CELL].reshape(-1, 2)
    moved, missed = (np.sqrt(_squared(x, precision).sum()) for x in (motion, wanted - basis @ heights))
    is_still = moved < np.hypot(TRIPOD_RATIO * missed, TRIPOD_CHANCE)
    return np.zeros_like(start) if is_still else field


def _profiles(side: int, longer: int) -> np.ndarray:
    """The shapes along one side whose products make the field, as columns: powers, and then Gaussian bumps."""
    places, width = np.arange(side)[:, None], longer / BUMPS
    bumps = np.exp(-0.5 * ((places - np.linspace(0, side, round(side / width) + 1)) / width) ** 2)
    return np.hstack([((2 * places - side) / longer) ** np.arange(POWERS), bumps]).astype(np.float32)


def _cell_shifts(target: np.ndarray, moving: np.ndarray, level: int) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's shift by Lucas and Kanade's method, (cells, 2), and the inverse of its covariance, (cells, 2, 2)."""
    ours, theirs = (_detail(picture, level) for picture in (target, moving))
    change, side = ours - theirs, CELL // level
    (x, y), unshared = (
        [cv2.Sobel(both, -1, dx, 1 - dx, ksize=1, scale=0.25 / level) for dx in (1, 0)]
        for both in (ours + theirs, change)
    )
    xx, xy, yy, xt, yt, tt = (
        _pooled(a * b, side) for a, b in ((x, x), (x, y), (y, y), (x, change), (y, change), (change,) * 2)
    )
    noise = _pooled(unshared[0] ** 2 + unshared[1] ** 2, side) / 2  # gradients that only one picture has are not edges
    structure, pull = np.stack([xx, xy, xy, yy], 1).reshape(-1, 2, 2), np.stack([xt, yt], 1)
    shifts = np.linalg.solve(structure + (noise + 1e-3)[:, None, None] * np.eye(2), pull[..., None])[..., 0]
    residual = (tt - (shifts * pull).sum(1)).clip(0) + MIN_RESIDUAL
    strengths, directions = np.linalg.eigh(structure)
    precision = (strengths - noise[:, None]).clip(0) / residual[:, None] * (side**2 / PIXELS_PER_SAMPLE)
    return shifts, _loosened((directions * precision[:, None]) @ directions.swapaxes(1, 2), MIN_ERROR * level)


def _fitted(
    basis: np.ndarray, shifts: np.ndarray, precision: np.ndarray, heights: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The basis's heights under a unit prior, by reweighted least squares, and the precisions with outliers faded."""
    lenient = _loosened(precision, tolerance)
    for _ in range(REWEIGHTINGS):
        weights = precision / np.square(1 + _squared(shifts - basis @ heights, lenient) / 4)[:, None, None]
        xx, xy, yy = (product(basis.T * weights[:, i, j], basis) for i, j in ((0, 0), (0, 1), (1, 1)))
        pull = basis.T @ (weights @ shifts[..., None])[..., 0]
        heights = np.linalg.solve(np.block([[xx, xy], [xy, yy]]) + np.eye(pull.size), pull.T.ravel()).reshape(2, -1).T
    return heights, weights


def _loosened(precision: np.ndarray, error: float) -> np.ndarray:
    """With an error of this size added in every direction."""
    return np.linalg.solve(np.eye(2) + error**2 * precision, precision)


def _squared(shifts: np.ndarray, precision: np.ndarray) -> np.ndarray:
    return np.asarray((shifts[:, None] @ precision @ shifts[..., None]).ravel())


def _detail(picture: np.ndarray, level: int) -> np.ndarray:
    smooth = cv2.GaussianBlur(shrink(picture.astype(np.float32), level), (3, 3), 0)
    return np.asarray(smooth - cv2.blur(smooth, BACKGROUND))


def _pooled(values: np.ndarray, side: int) -> np.ndarray:
    return shrink(values, side).ravel().astype(float)

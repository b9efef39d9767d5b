"""The camera's own motion, where corners alone do not show it."""

import cv2
import numpy as np
import pytest

from freemef_core.alignment.camera import camera_field
from freemef_core.alignment.warp import positions, sample
from freemef_core.training.scene import smooth_noise

SIZE = 240, 384


def curtained_room(rng):
    """Corners on the left, and on the right only upright folds and one level rail."""
    room = 120 + 25 * smooth_noise(rng, SIZE, 5, 1)[..., 0]
    room[:, 190:] = 120 + 25 * smooth_noise(rng, SIZE, 6, 1)[0, 190:, 0]
    room[100:112, 190:] = 50
    return cv2.GaussianBlur(room, (0, 0), 0.8)


def noisy(picture, rng):
    return cv2.convertScaleAbs(picture + rng.normal(0, 1.5, SIZE))


@pytest.mark.parametrize("seed", range(3))
def test_edges_without_corners_are_aligned(seed):
    rng, (y, x) = np.random.default_rng(seed), np.indices(SIZE, np.float32)
    bend = np.square((x - 150).clip(0) / 234)
    truth, room = np.dstack([3 + 1.5 * bend, -2 + 0.004 * y + bend]), curtained_room(rng)
    field = camera_field(noisy(sample(room, positions(truth)), rng), noisy(room, rng), np.zeros_like(truth))
    assert np.abs(field - truth)[95:117, 20:-20].max() < 0.25


@pytest.mark.parametrize("seed", range(3))
def test_a_tripod_is_not_resampled(seed):
    rng = np.random.default_rng(seed)
    room = curtained_room(rng)
    assert not camera_field(noisy(room, rng), noisy(room * 1.02, rng), np.zeros((*SIZE, 2), np.float32)).any()

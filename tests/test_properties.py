"""Seeded brackets of any size, depth, count and order."""

import cv2
import numpy as np
import pytest
from scenes import expose, landscape, moved

from freemef_core import fuse_linear, tone_map

SIZES = [(1, 1), (1, 9), (7, 1), (2, 2), (3, 700), (900, 5), (31, 33), (33, 65), (64, 64), (101, 67)]


@pytest.mark.parametrize(("seed", "size"), list(enumerate(SIZES * 2)))
def test_the_result_is_finite_has_the_frames_size_and_ignores_order_and_names(tmp_path, seed, size):
    rng = np.random.default_rng(seed)
    scene, stops = landscape(*size, seed), rng.integers(-8, 9, rng.integers(1, 7)) / 2
    frames = [
        expose(moved(scene, *rng.normal(0, 1, 2)), stop, seed=i, dtype=rng.choice(["uint8", "uint16"]))
        for i, stop in enumerate(stops)
    ]
    results = []
    for _ in range(2):
        files = [tmp_path / f"{i}.png" for i in range(len(frames))]
        for file, i in zip(files, rng.permutation(len(frames)), strict=True):
            file.write_bytes(cv2.imencode(".png", frames[i])[1])
        results.append(fuse_linear(files))
    picture = tone_map(results[0])
    assert picture.shape == results[0].linear.shape == (*size, 3)
    assert np.isfinite(results[0].linear).all()
    assert 0 <= picture.min() <= picture.max() <= 1
    np.testing.assert_array_equal(results[0].linear, results[1].linear)


def test_sixty_four_frames_fuse(studio):
    result = fuse_linear(studio.shoot(landscape(40, 48), np.linspace(-4, 4, 64).tolist()))
    assert len(result.stops) == 64
    assert np.isfinite(result.linear).all()

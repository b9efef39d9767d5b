"""Work that is cut into pieces gives the result of the whole."""

import time

import numpy as np
import pytest
import torch
from torch.nn import functional

from freemef_core.device import matrices, tiles


@pytest.fixture
def four_threads():
    threads = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("slow_corner", [(0, 0), (8, 16), (16, 0)])
@torch.no_grad()
def test_a_tile_that_falls_behind_still_reads_its_own_halo(four_threads, monkeypatch, slow_corner, overwrite):
    monkeypatch.setattr(tiles, "CPU_PIXELS", 1)
    maps = torch.rand(1, 2, 40, 24, generator=torch.Generator().manual_seed(0))
    expected = functional.avg_pool2d(maps, 5, 1, 2)

    def blurred(tile):
        time.sleep(0.05 * ((tile.top, tile.left) == slow_corner))
        return tile.trim(functional.avg_pool2d(tile.cut(maps), 5, 1, 2))

    found = tiles.assemble(blurred, maps, halo=2, overwrite=overwrite)
    torch.testing.assert_close(found, expected)
    assert not found.is_inference()


@pytest.mark.parametrize("shape", [(50, 7, 3), (3, 7, 50), (9, 40, 9), (0, 4, 2), (2, 0, 3)])
def test_a_product_in_pieces_is_the_product(monkeypatch, shape):
    monkeypatch.setattr(matrices, "MOST_MULTIPLICATIONS", 100)
    rng = np.random.default_rng(0)
    a, b = rng.random(shape[:2], np.float32), rng.random(shape[1:])
    np.testing.assert_allclose(matrices.product(a, b), a @ b, rtol=1e-12, strict=True)

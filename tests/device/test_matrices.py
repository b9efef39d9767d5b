"""Matrix products that stay on the calling thread."""

import numpy as np
import pytest

from freemef_core.device import matrices


@pytest.mark.parametrize("shape", [(50, 7, 3), (3, 7, 50), (9, 40, 9), (0, 4, 2), (2, 0, 3)])
def test_a_product_in_pieces_is_the_product(monkeypatch, shape):
    monkeypatch.setattr(matrices, "MOST_MULTIPLICATIONS", 100)
    rng = np.random.default_rng(0)
    a, b = rng.random(shape[:2], np.float32), rng.random(shape[1:])
    np.testing.assert_allclose(matrices.product(a, b), a @ b, rtol=1e-12, strict=True)

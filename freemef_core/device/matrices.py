"""Multiply NumPy's matrices on the calling thread."""

import numpy as np

MOST_MULTIPLICATIONS = 2**18  # OpenBLAS shares a larger product between threads


def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a @ b` for two matrices, in pieces.

    Once woken, OpenBLAS's threads spin for far longer than our products take, and keep the cores from other work.
    Their number belongs to the whole process, which may be a host's.
    """
    result = np.empty((len(a), b.shape[1]), np.result_type(a, b))
    left, right, out = (a, b, result) if len(a) >= b.shape[1] else (b.T, a.T, result.T)
    step = max(1, MOST_MULTIPLICATIONS // max(right.size, 1))
    for start in range(0, len(left), step):
        np.matmul(left[start : start + step], right, out=out[start : start + step])
    return result

"""Run independent pieces of NumPy and OpenCV work at once. `device/bands.py` does the same for PyTorch."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

MAX_THREADS = 8  # more only queue for Python's lock


def in_threads(work: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
    """`map`, with a thread for each core."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
        return list(pool.map(work, *arguments))

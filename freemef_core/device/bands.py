"""Work through a full-size picture in bands of rows."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Semaphore
from typing import TypeVar

import torch

from ..base.progress import Progress, silent
from .memory import piece_size

Piece = TypeVar("Piece")
T = TypeVar("T")

CPU_PIXELS = 160_000
BYTES_PER_PIXEL = 400
MAX_THREADS = 8  # more only queue for Python's lock


def over_bands(
    work: Callable[[slice], T], size: tuple[int, int], device: torch.device, progress: Progress = silent
) -> list[T]:
    """What `work` gives for each band of a picture of this height and width."""
    height, width = size
    step = max(1, piece_size(device, CPU_PIXELS, BYTES_PER_PIXEL) // width)
    bands = [slice(top, min(top + step, height)) for top in range(0, height, step)]
    results = []
    for result in side_by_side(work, bands, device):
        results.append(result)
        progress(len(results) / len(bands))
    return results


def side_by_side(work: Callable[[Piece], T], pieces: Sequence[Piece], device: torch.device) -> Iterator[T]:
    """`map`, with a piece to each core of a CPU. That beats splitting each of many small operations between them."""
    threads = torch.get_num_threads()
    if device.type != "cpu" or min(threads, len(pieces)) == 1:
        yield from map(work, pieces)
        return
    workers = min(threads, len(pieces), MAX_THREADS)
    prepared, go = Semaphore(0), Event()

    def prepare() -> None:
        torch.get_num_threads()  # a thread's first use of PyTorch would reset its count
        torch.set_num_threads(threads // workers)
        prepared.release()
        go.wait()

    pool = ThreadPoolExecutor(workers, initializer=prepare)
    try:
        results = pool.map(torch.inference_mode()(work), pieces)
        for _ in range(workers):
            prepared.acquire()
        torch.set_num_threads(threads)  # other threads start with the last count that any thread set
        go.set()
        yield from results
    finally:
        go.set()
        pool.shutdown(cancel_futures=True)

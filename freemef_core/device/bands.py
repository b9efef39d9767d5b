"""Work through a full-size picture in bands of rows, or in boxes."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from operator import itemgetter
from threading import Event, Semaphore
from types import EllipsisType
from typing import TypeVar

import numpy as np
import torch

from ..base.progress import Progress, silent
from ..base.threads import MAX_THREADS
from .memory import piece_size

Piece = TypeVar("Piece")
T = TypeVar("T")
Box = tuple[slice, slice]  # rows and columns

CPU_PIXELS = 250_000
BYTES_PER_PIXEL = 400


def over_bands(
    work: Callable[[slice], T], size: tuple[int, int], device: torch.device, progress: Progress = silent
) -> list[T]:
    """What `work` gives for each band of a picture of this height and width."""
    step = max(1, piece_size(device, CPU_PIXELS, BYTES_PER_PIXEL) // size[1])
    return _over(work, runs(size[0], step), device, progress)


def over_boxes(
    work: Callable[[Box], T],
    size: tuple[int, int],
    cell: tuple[int, int],
    kinds: np.ndarray,
    device: torch.device,
    progress: Progress,
) -> list[T]:
    """What `work` gives for each box of a picture. A GPU takes whole bands, and a CPU a few cells of one kind.

    `kinds` is shaped (rows of cells, columns of cells, ...).
    """
    if device.type != "cpu":
        return over_bands(lambda rows: work((rows, slice(0, size[1]))), size, device, progress)
    boxes, most = [], max(1, CPU_PIXELS // (cell[0] * cell[1]))
    for rows, row in zip(runs(size[0], cell[0]), kinds.tolist(), strict=True):
        for _, group in groupby(zip(row, runs(size[1], cell[1]), strict=True), itemgetter(0)):
            cells = [columns for _, columns in group]
            boxes += [(rows, slice(cells[run][0].start, cells[run][-1].stop)) for run in runs(len(cells), most)]
    return _over(work, boxes, device, progress)


def shrunk_box(box: Box, factor: int) -> Box:
    """Where every `factor`th row and column of a picture that lie in the box are, among all of them."""
    rows, columns = (slice(-(-part.start // factor), -(-part.stop // factor)) for part in box)
    return rows, columns


def every(box: Box, factor: int) -> tuple[EllipsisType, slice, slice]:
    """The index that picks those rows and columns from maps of the box."""
    return ..., slice(-box[0].start % factor, None, factor), slice(-box[1].start % factor, None, factor)


def runs(length: int, step: int) -> list[slice]:
    """`range(length)` cut into pieces of `step`, of which the last may be shorter."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def _over(work: Callable[[Piece], T], pieces: Sequence[Piece], device: torch.device, progress: Progress) -> list[T]:
    results = []
    for result in side_by_side(work, pieces, device):
        results.append(result)
        progress(len(results) / len(pieces))
    return results


def side_by_side(work: Callable[[Piece], T], pieces: Sequence[Piece], device: torch.device) -> Iterator[T]:
    """`map`, with a piece to each core of a CPU. That beats splitting each of many small operations between them."""
    threads = torch.get_num_threads()
    if device.type != "cpu" or min(threads, len(pieces)) <= 1:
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

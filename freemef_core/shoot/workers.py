"""Run a task on many brackets: on this machine, or on a Dask cluster. Outcomes come as they are ready."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Any

from ..base.errors import FreeMEFError
from ..base.progress import Progress
from .plan import Bracket
from .task import Outcome, Task

IN_HAND = 2  # brackets at a time: one is read or written while the other is computed
POLL_SECONDS = 0.2  # between reports of progress, which are also the chances to cancel
CONNECT_SECONDS = 10
MAX_CAUSE = 300  # letters of an unexpected error's message


def run_here(
    task: Callable[[Bracket, Progress], Outcome], brackets: Sequence[Bracket], progress: Progress
) -> Generator[Outcome, None, None]:
    """In threads of this process. Closing the generator cancels the rest."""
    shares, stopping = [0.0] * len(brackets), Event()

    def note(i: int, done: float) -> None:
        shares[i] = done
        if stopping.is_set():
            raise CancelledError

    pool = ThreadPoolExecutor(IN_HAND)
    try:
        pending = {pool.submit(task, bracket, partial(note, i)): i for i, bracket in enumerate(brackets)}
        while pending:
            for future in sorted(wait(pending, POLL_SECONDS, FIRST_COMPLETED).done, key=pending.__getitem__):
                shares[i := pending.pop(future)] = 1
                yield _outcome(brackets[i], future)
            progress(sum(shares) / len(shares))
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)


def run_on_cluster(
    task: Task, brackets: Sequence[Bracket], progress: Progress, scheduler: str
) -> Generator[Outcome, None, None]:
    """Workers must see the same files under the same paths. Dask gives a lost worker's bracket to another."""
    try:
        import distributed
    except ImportError:
        raise FreeMEFError('A scheduler needs Dask. Run: pip install "dask[distributed]"') from None
    try:
        client = distributed.Client(scheduler, set_as_default=False, timeout=CONNECT_SECONDS)
    except (OSError, ValueError, TypeError):
        raise FreeMEFError(f"No Dask scheduler answers at {scheduler}. Check the address.") from None
    with client:
        # A fresh pipeline holds no loaded model, so each worker loads its own.
        task = replace(task, pipeline=replace(task.pipeline, loaded_model=None), output=task.output.absolute())
        everywhere = [replace(bracket, files=[path.absolute() for path in bracket.files]) for bracket in brackets]
        pending = dict(zip(client.map(task, everywhere, pure=False), brackets, strict=True))
        for done, future in enumerate(distributed.as_completed(list(pending), loop=client.loop), 1):
            yield _outcome(pending[future], future)
            progress(done / len(brackets))


def _outcome(bracket: Bracket, future: Any) -> Outcome:
    try:
        outcome: Outcome = future.result()
    except Exception as error:  # one bracket's surprise must not cost an unattended run all the others
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:MAX_CAUSE]
        return Outcome.failure(bracket, f"Something unexpected went wrong ({cause}). Try it with `freemef fuse`.")
    return outcome

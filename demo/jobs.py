"""The queue of heavy work. A browser asks for its job again and again, and gets the progress until it is done."""

import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Lock
from typing import Any

from freemef_core import FreeMEFError
from freemef_core.base.progress import Progress

POLL_SECONDS = 0.3  # how long a request waits for the job to end
ABANDONED_SECONDS = 90  # a job that nobody has asked for in this time is dropped
MAX_JOBS = 50


class NotReadyError(Exception):
    """`done` is the share of the work that is done, or None while the job waits for its turn."""

    def __init__(self, done: float | None) -> None:
        self.done = done


class _Job:
    def __init__(self, key: Hashable, work: Callable[[Progress], Any], worker: ThreadPoolExecutor) -> None:
        self.key, self.asked, self.is_cancelled = key, time.monotonic(), False
        self.done: float | None = None
        self.future = worker.submit(self._run, work)

    @property
    def is_abandoned(self) -> bool:
        return time.monotonic() - self.asked > ABANDONED_SECONDS

    def _run(self, work: Callable[[Progress], Any]) -> Any:
        self._advance(0)
        return work(self._advance)

    def _advance(self, done: float) -> None:
        if self.is_cancelled or self.is_abandoned:
            raise FreeMEFError("Cancelled.")
        self.done = done


class Jobs:
    """One job runs at a time, since each takes the whole processor and about a gigabyte. An owner has one at most."""

    def __init__(self) -> None:
        self.worker = ThreadPoolExecutor(1)
        self._jobs: dict[Hashable, _Job] = {}
        self._lock = Lock()

    def result(self, owner: Hashable, key: Hashable, work: Callable[[Progress], Any]) -> Any:
        """What `work` returns, or `NotReadyError`. A `key` other than that of the owner's job replaces that job."""
        with self._lock:
            for each, job in list(self._jobs.items()):
                if job.is_abandoned or (each == owner and job.key != key):
                    self._drop(each)
            if owner not in self._jobs:
                if len(self._jobs) >= MAX_JOBS:
                    raise FreeMEFError("The server is busy. Try again in a while.")
                self._jobs[owner] = _Job(key, work, self.worker)
            job = self._jobs[owner]
            job.asked = time.monotonic()
        if not wait([job.future], POLL_SECONDS).done:
            raise NotReadyError(job.done)
        self.cancel(owner)
        return job.future.result()

    def cancel(self, owner: Hashable) -> None:
        with self._lock:
            self._drop(owner)

    def _drop(self, owner: Hashable) -> None:
        if job := self._jobs.pop(owner, None):
            job.is_cancelled = True

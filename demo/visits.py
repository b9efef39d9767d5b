"""What the server keeps for each visitor, and for how long."""

from collections import OrderedDict
from dataclasses import dataclass, field
from threading import Event, RLock, Timer

import numpy as np

from freemef_core import ExposureStack, Result

IDLE_SECONDS = 1800
MAX_VISITS = 4  # each holds about half a gigabyte for three 24 MP frames


@dataclass(frozen=True, eq=False)
class Fusion:
    result: Result
    preview: Result
    before: np.ndarray  # the reference as shot, at the preview's size
    settings: dict[str, object]


@dataclass(eq=False)
class Visit:
    files: list[str] = field(default_factory=list)
    stack: ExposureStack | None = None
    fusion: Fusion | None = None
    cancelled: Event = field(default_factory=Event)


class Visits:
    """Visits by their browser tab's secret key. The idle and the oldest are forgotten."""

    def __init__(self) -> None:
        self._visits: OrderedDict[str | None, tuple[Visit, Timer]] = OrderedDict()
        self._lock = RLock()

    def of(self, key: str | None) -> Visit:
        with self._lock:
            visit, timer = self.forget(key) or Visit(), Timer(IDLE_SECONDS, self.forget, [key])
            timer.daemon = True
            timer.start()
            self._visits[key] = visit, timer
            if len(self._visits) > MAX_VISITS:
                self.forget(next(iter(self._visits)))
            return visit

    def forget(self, key: str | None) -> Visit | None:
        with self._lock:
            if key not in self._visits:
                return None
            visit, timer = self._visits.pop(key)
            timer.cancel()
            return visit

"""How front ends hear of progress."""

from collections.abc import Callable

Progress = Callable[[float], object]
"""Called with the share of the work that is done. It may raise to cancel."""


def silent(done: float) -> None:
    """The progress callback that ignores what it hears."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """A callback for a step that takes the work from `start` to `end`."""
    return lambda done: progress(start + done * (end - start))

"""Messages and progress, on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from ..progress import Progress


def printable(line: str) -> str:
    """Control characters from file names are shown, not obeyed."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def say(message: str) -> None:
    """Print one line above any progress bar."""
    tqdm.write(printable(message), sys.stderr)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar with the time left, shown on terminals only."""
    with tqdm(total=1.0, bar_format="{l_bar}{bar}| {elapsed}<{remaining}", leave=False, disable=None) as bar:

        def advance(done: float) -> None:
            bar.update(min(done, 0.999) - bar.n)

        yield advance

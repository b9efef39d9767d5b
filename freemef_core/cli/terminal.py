"""Messages and progress, on standard error."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path

from tqdm import tqdm

from ..base.progress import Progress


def printable(line: str) -> str:
    """Control characters from file names are shown, not obeyed."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def say(message: str) -> None:
    """Print one line above any progress bar."""
    tqdm.write(printable(message), sys.stderr)


@contextmanager
def quiet_decoders() -> Iterator[None]:
    """Decoders print their own account of a bad file, some from C. Ours says all that the user needs."""
    for name in ("imagecodecs", "tifffile", "PIL"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    sys.stderr.flush()
    with (
        os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace") as real,
        Path(os.devnull).open("w") as nowhere,
    ):
        os.dup2(nowhere.fileno(), 2)
        try:
            with redirect_stderr(real if sys.stderr is sys.__stderr__ else sys.stderr):
                yield
        finally:
            os.dup2(real.fileno(), 2)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar with the time left, shown on terminals only."""
    with tqdm(total=1.0, bar_format="{l_bar}{bar}| {elapsed}<{remaining}", leave=False, disable=None) as bar:

        def advance(done: float) -> None:
            bar.update(min(done, 0.999) - bar.n)

        yield advance

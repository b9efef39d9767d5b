"""Messages and progress, on standard error."""

import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr
from pathlib import Path

from tqdm import tqdm

from ..base.progress import Progress

ALMOST_DONE = 0.999  # rounding must not carry the bar past its end


def printable(line: str) -> str:
    """Control characters from file names are shown, not obeyed."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def say(message: str) -> None:
    """Print one line above any progress bar."""
    tqdm.write(printable(message), sys.stderr)


def escape_what_cannot_be_encoded() -> None:
    """On Windows, piped output has a legacy encoding that lacks most of the characters in file names."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


class _Saying(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        for line in self.format(record).split("\n"):
            say(line)


@contextmanager
def messages(verbose: bool) -> Iterator[None]:
    """Show FreeMEF's warnings. If `verbose`, also show its decisions and all that libraries have to say."""
    root, ours, handler = logging.getLogger(), logging.getLogger("freemef_core"), _Saying()
    if not verbose:
        handler.addFilter(logging.Filter(ours.name))
    ours.setLevel(logging.INFO if verbose else logging.WARNING)
    root.addHandler(handler)
    try:
        with nullcontext() if verbose else _quiet_decoders():
            yield
    finally:
        root.removeHandler(handler)
        ours.setLevel(logging.NOTSET)


@contextmanager
def _quiet_decoders() -> Iterator[None]:
    """Decoders print their own account of a bad file from C. Our message says all that the user needs."""
    sys.stderr.flush()
    with (
        os.fdopen(os.dup(2), "w", buffering=1, encoding=sys.stderr.encoding, errors="backslashreplace") as real,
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
            bar.update(min(done, ALMOST_DONE) - bar.n)

        yield advance

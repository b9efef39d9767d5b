"""The one exception that front ends show to users as it is."""

from collections.abc import Iterator
from contextlib import contextmanager

# These have no exception type for a failed allocation, so their messages have to be read.
_NO_MEMORY = (
    "DefaultCPUAllocator",  # PyTorch
    "(-4:Insufficient memory)",  # OpenCV
    "bad_alloc",  # C++ anywhere
    "bad allocation",  # the same, on Windows
    "Cannot allocate memory",  # the operating system
    "failed to map segment",  # the loader, with no room for a library
    "can't start new thread",  # Python, with no room for a stack
)


class FreeMEFError(Exception):
    """Something that the user can put right. The message is one line: the cause, then the remedy."""


@contextmanager
def explaining_memory() -> Iterator[None]:
    """Turn a lack of main memory into a `FreeMEFError`, whichever library ran into it."""
    try:
        yield
    except FreeMEFError:
        raise
    except Exception as error:
        if not isinstance(error, MemoryError) and not any(sign in str(error) for sign in _NO_MEMORY):
            raise
        raise FreeMEFError(
            "There is not enough memory for this bracket. Close other programs, or use fewer or smaller frames."
        ) from None

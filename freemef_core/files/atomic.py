"""Write a file whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..base.errors import FreeMEFError


def destination(path: Path) -> Path:
    """Where writing to `path` lands. `new/../a.jpg` names no file while `new` is missing, and yet lands on `a.jpg`."""
    return Path(os.path.realpath(path.parent), path.name)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write to, which takes `path`'s place only once it is complete. Folders are made as needed."""
    with writing(path):
        place = destination(path)
        draft = place.with_name(f".{uuid.uuid4().hex}.part")
        place.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(place)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write `path` into one line."""
    try:
        yield
    except OSError as error:
        raise FreeMEFError(
            f"{path} cannot be written ({error.strerror or error}). Choose a folder that you can write to, with room."
        ) from None

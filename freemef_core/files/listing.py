"""Find the pictures in a folder."""

import os
from collections.abc import Iterable
from pathlib import Path

from ..base.errors import FreeMEFError
from .formats import INPUT_SUFFIXES, RAW_SUFFIXES, StrPath


def pictures_in(folder: Path) -> list[Path]:
    """The folder's own picture files, less hidden ones. A RAW+JPEG pair counts once, as RAW."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise FreeMEFError(f"{folder} cannot be listed ({error.strerror}). Give a folder that you can read.") from None
    found = [p for p in entries if p.suffix.lower() in INPUT_SUFFIXES and not p.name.startswith(".") and p.is_file()]
    raws = {path.stem.casefold() for path in found if path.suffix.lower() in RAW_SUFFIXES}
    return [path for path in found if path.suffix.lower() in RAW_SUFFIXES or path.stem.casefold() not in raws]


def frames_named(names: Iterable[StrPath] | StrPath) -> tuple[list[Path], list[str]]:
    """The files that one name or several stand for, and notices. A folder stands for its pictures."""
    paths = [Path(names)] if isinstance(names, str | os.PathLike) else map(Path, names)
    return [file for path in paths for file in (pictures_in(path) if path.is_dir() else [path])], []

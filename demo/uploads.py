"""Visitors' files. They lie in Gradio's cache, in folders named after their content. The browser holds the paths."""

import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gradio.utils import get_upload_folder

from freemef_core import FreeMEFError
from freemef_core.files.header import read_header
from freemef_core.files.listing import raw_twins
from freemef_core.shoot.grouping import group
from freemef_core.shoot.plan import in_shooting_order
from freemef_core.shoot.several import are_several
from freemef_core.shoot.shots import look_at

KEEP_SECONDS = 3600  # after a file's last use; an open tab counts as use
MAX_FILES = 300
MAX_PIXELS = 600_000_000  # in a whole bracket

Bracket = tuple[Path, ...]
Store = Callable[[Path], Any]
"""Copies a file into Gradio's cache, which serves it and later deletes it. Returns the copy's path."""

_look_at = lru_cache(MAX_FILES)(look_at)


def still_here(names: Iterable[str]) -> list[Path]:
    """The paths that are files in the cache, which are now kept for another while. No other path is ever opened."""
    cache = Path(get_upload_folder()).resolve()
    paths = [path for path in map(Path, names) if path.resolve().is_relative_to(cache) and path.is_file()]
    for path in paths:
        os.utime(path)
    return paths


def joined(files: Sequence[Path], added: Sequence[Path], store: Store) -> tuple[list[Path], list[str]]:
    """Both lists as one, in which no two files share a name, and why any added file is not in it."""
    files, refusals = list(files), []
    for path in in_shooting_order(list(added)):
        try:
            read_header(path)
        except FreeMEFError as error:
            refusals.append(str(error))
            continue
        if same := next((file for file in files if file.parent == path.parent), None):
            refusals.append(f"{path.name} is here already{'' if same.name == path.name else f', as {same.name}'}.")
        elif len(files) == MAX_FILES:
            refusals.append(f"The demo takes at most {MAX_FILES} files. Use `freemef batch` for more.")
            break
        else:
            files.append(_under_free_name(path, {file.name.casefold() for file in files}, store))
    if twins := raw_twins(files):
        refusals.append("Where a picture has a RAW file of the same name, only the RAW file is used.")
    return [file for file in files if file not in twins], refusals


@lru_cache(16)
def brackets_of(files: Bracket) -> list[Bracket]:
    """The files as one bracket, unless they clearly are several."""
    groups = group(list(map(_look_at, files)))
    return [tuple(shot.path for shot in shots) for shots in groups] if are_several(groups) else [files]


def check_size(files: Iterable[Path]) -> None:
    if sum(width * height for width, height in (read_header(file).size for file in files)) > MAX_PIXELS:
        raise FreeMEFError(f"The demo takes at most {MAX_PIXELS // 10**6} MP a bracket. Use `freemef fuse` for more.")


def _under_free_name(path: Path, taken: set[str], store: Store) -> Path:
    if path.name.casefold() not in taken:
        return path
    name = next(name for n in count(2) if (name := f"{path.stem}-{n}{path.suffix}").casefold() not in taken)
    with TemporaryDirectory() as folder:
        return Path(store(Path(shutil.copyfile(path, Path(folder, name)))))

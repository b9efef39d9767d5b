"""Find the pictures in a folder. This module imports nothing heavy until it has to open a file."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..base.errors import FreeMEFError
from .formats import INPUT_SUFFIXES, RAW_SUFFIXES, StrPath

# Pictures that FreeMEF cannot read. A bracket is never fused without one of them in silence.
OTHER_PICTURE_SUFFIXES = (
    *(".jxl", ".jp2", ".j2k", ".jxr", ".gif", ".hdr", ".psd", ".psb", ".xcf", ".tga", ".dpx"),
    *(".ppm", ".pgm", ".pnm", ".pfm", ".fits", ".fit", ".x3f", ".gpr", ".insp"),
)

Guard = Callable[[Path], object]
"""Called with each entry of a folder before it is opened. It raises to forbid that."""


def unguarded(path: Path) -> None:
    """The guard that allows everything."""


class UnlistedError(FreeMEFError):
    """A folder cannot be listed."""


@dataclass(frozen=True)
class PassedOver:
    path: Path
    reason: str
    is_routine: bool = False  # so expected that only a batch's report lists it

    def line(self, root: Path | None = None) -> str:
        return f"{self.path.relative_to(root or self.path.parent)} is passed over: {self.reason}."


@dataclass(frozen=True)
class Listing:
    frames: list[Path] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)  # every other picture
    folders: list[Path] = field(default_factory=list)


def pictures_in(folder: Path) -> list[Path]:
    """The folder's own picture files, FreeMEF's results among them. A RAW+JPEG pair counts once, as RAW."""
    found = [path for path in _entries(folder) if path.suffix.lower() in INPUT_SUFFIXES and _is_file(path)]
    twins = raw_twins(found)
    return [path for path in found if path not in twins]


def frames_in(folder: Path, guard: Guard = unguarded) -> Listing:
    """The folder's own frames, and why each other picture is not one. A dangling link counts, so that it is missed."""
    entries = _entries(folder)
    for path in entries:
        guard(path)
    reasons = {path: _why_no_frame(path) for path in entries if _is_file(path)}
    found = [path for path, reason in reasons.items() if not reason and path.suffix.lower() in INPUT_SUFFIXES]
    twins = raw_twins(found)
    passed_over = [PassedOver(path, reason) for path, reason in reasons.items() if reason]
    passed_over += [
        PassedOver(path, "the RAW file of the same name is used", is_routine=True) for path in sorted(twins)
    ]
    return Listing([path for path in found if path not in twins], passed_over, list(filter(os.path.isdir, entries)))


def frames_named(names: Iterable[StrPath] | StrPath, guard: Guard = unguarded) -> tuple[list[Path], list[str]]:
    """The files that one name or several stand for, and notices. A folder stands for its frames."""
    files, notices = [], []
    for path in map(Path, [names] if isinstance(names, str | os.PathLike) else names):
        listing = frames_in(path, guard) if os.path.isdir(path) else Listing([path])
        lines = [each.line() for each in listing.passed_over if not each.is_routine]
        if not listing.frames:
            advice = "Use a batch for its subfolders." if listing.folders else "Give the exposures of one scene."
            raise FreeMEFError(" ".join([f"{path} holds no frames.", *lines[:1], advice]))
        files += listing.frames
        notices += lines
    return files, notices


def _entries(folder: Path) -> list[Path]:
    """All that is not hidden."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise UnlistedError(f"{folder} cannot be listed ({error.strerror}). Give a folder that you can read.") from None


def _is_file(path: Path) -> bool:
    """True also for an entry that cannot be reached, so that reading it says why."""
    return os.path.isfile(path) or not os.path.exists(path)


def raw_twins(pictures: list[Path]) -> set[Path]:
    """The pictures that have a RAW file of the same name."""
    raws = {path.stem.casefold() for path in pictures if path.suffix.lower() in RAW_SUFFIXES}
    return {path for path in pictures if path.suffix.lower() not in RAW_SUFFIXES and path.stem.casefold() in raws}


def _why_no_frame(path: Path) -> str:
    """Empty for a frame, and for a file that is no picture at all."""
    from .header import read_header
    from .provenance import made_by_freemef

    if path.suffix.lower() in INPUT_SUFFIXES:
        return "FreeMEF made it" if made_by_freemef(path) else ""
    if path.suffix.lower() in OTHER_PICTURE_SUFFIXES:
        return "FreeMEF does not read its format"
    if not os.path.exists(path):
        return "it is a link to nothing"
    try:
        read_header(path)
    except FreeMEFError:
        return ""
    return "its name does not end as a picture's does"


def file_and_number(frame: str) -> tuple[str, str]:
    """A frame's name in two parts: "a.dng" and " #2" for the second frame in that RAW file, and "" for a first one."""
    file = re.sub(r" #\d+$", "", frame)
    return file, frame.removeprefix(file)

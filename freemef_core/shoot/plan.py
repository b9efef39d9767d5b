"""Find the brackets in a folder: one to each subfolder, and any number among its loose files."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..base.errors import FreeMEFError
from ..files.listing import pictures_in
from ..files.read import THREADS
from .grouping import group
from .ledger import STATE
from .shots import Shot, look_at


@dataclass(frozen=True)
class Bracket:
    name: str
    files: Sequence[Path]
    fault: str = ""  # why it cannot be fused, when that is known already


@dataclass(frozen=True)
class Plan:
    brackets: list[Bracket] = field(default_factory=list)
    singles: list[Path] = field(default_factory=list)

    def single_lines(self) -> list[str]:
        return [f"{path.name}: a single shot, left alone." for path in self.singles]


def plan_shoot(folder: Path, output: Path, count: int | None = None) -> Plan:
    """With a `count`, loose files are taken that many at a time, in the order of their names."""
    if count is not None and count < 1:
        raise FreeMEFError(f"A bracket cannot have {count} frames. Use 1 or more.")
    loose = _in_shooting_order(pictures_in(folder))
    if output.resolve() == folder.resolve():
        raise FreeMEFError(f"Results cannot go into {folder} beside the frames. Choose another folder.")
    # A folder of earlier results is no bracket.
    inner = [
        p for p in sorted(folder.iterdir()) if p.is_dir() and not p.name.startswith(".") and not (p / STATE).exists()
    ]
    if any(path.resolve() == output.resolve() and pictures_in(path) for path in inner):
        raise FreeMEFError(f"{output} is one of the brackets. Choose another folder for the results.")
    plan = _found(loose) if count is None else _counted(loose, count)
    brackets = [*(bracket for bracket in map(_subfolder, inner) if bracket.files or bracket.fault), *plan.brackets]
    if not brackets and not plan.singles:
        raise FreeMEFError(f"{folder} holds no pictures, loose or in subfolders. Give the folder of a shoot.")
    return Plan(_named_apart(brackets), plan.singles)


def _in_shooting_order(files: list[Path]) -> list[Path]:
    """IMG_9 comes before IMG_10."""
    return sorted(files, key=lambda path: re.sub(r"[0-9]+", lambda run: run[0].zfill(20), path.name.casefold()))


def _subfolder(folder: Path) -> Bracket:
    try:
        files = _in_shooting_order(pictures_in(folder))
    except FreeMEFError as error:
        return Bracket(folder.name, [], str(error))
    if len(files) > 3 and (found := sum(not bracket.fault for bracket in _found(files).brackets)) > 1:
        advice = "Point the batch at that folder, or use `freemef fuse` to make them one picture."
        return Bracket(folder.name, files, f"{folder} holds {found} brackets. {advice}")
    return Bracket(folder.name, files)


def _found(files: list[Path]) -> Plan:
    def look(path: Path) -> Shot | Bracket:
        try:
            return look_at(path)
        except FreeMEFError as error:
            return Bracket(path.stem, [path], str(error))

    with ThreadPoolExecutor(THREADS) as pool:
        seen = list(pool.map(look, files))
    groups = [[shot.path for shot in shots] for shots in group([shot for shot in seen if isinstance(shot, Shot)])]
    brackets = [Bracket(paths[0].stem, paths) for paths in groups if len(paths) > 1]
    unreadable = [found for found in seen if isinstance(found, Bracket)]
    return Plan(brackets + unreadable, [paths[0] for paths in groups if len(paths) == 1])


def _counted(files: list[Path], count: int) -> Plan:
    if len(files) % count:
        raise FreeMEFError(f"{len(files)} pictures do not make whole brackets of {count}. Move the odd ones elsewhere.")
    return Plan([Bracket(files[i].stem, files[i : i + count]) for i in range(0, len(files), count)])


def _named_apart(brackets: list[Bracket]) -> list[Bracket]:
    """Most disks take names that differ only in case for one file."""
    taken, named = set(), []
    for bracket in brackets:
        name, number = bracket.name, 1
        while name.casefold() in taken:
            name = f"{bracket.name}-{(number := number + 1)}"
        taken.add(name.casefold())
        named.append(replace(bracket, name=name))
    return named

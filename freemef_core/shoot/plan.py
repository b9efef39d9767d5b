"""Find the brackets of a shoot.

The files in the shoot's own folder, and in a card's folders, are grouped. Any other folder is taken as the user's
word that it holds one bracket, unless it clearly holds more.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..base.errors import FreeMEFError
from ..base.threads import in_threads
from ..files.formats import RAW_SUFFIXES
from ..files.header import read_header
from ..files.listing import Guard, PassedOver, unguarded
from .folders import Folder, folders_of
from .grouping import group
from .ledger import MAX_NAME_BYTES, short_name
from .several import are_several
from .shots import Shot, look_at

CARD = "DCIM"  # cameras and phones keep their folders of pictures in it (the DCF standard)
MAX_UNQUESTIONED = 3  # a folder of so few frames cannot hold two brackets, unless a file is one by itself
MAX_STEM_BYTES = MAX_NAME_BYTES - len(".jpeg")


@dataclass(frozen=True)
class Bracket:
    name: str  # of its results, less the suffix
    files: Sequence[Path]
    fault: str = ""  # why it cannot be fused, when that is known already


@dataclass(frozen=True)
class Plan:
    """Every picture below `root` is in a bracket, is a single shot, or is passed over."""

    root: Path
    brackets: list[Bracket] = field(default_factory=list)
    singles: list[Path] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def unused_lines(self) -> list[str]:
        singles = [f"{self.name_of(path)}: a single shot, left alone." for path in self.singles]
        return singles + [each.line(self.root) for each in self.passed_over if not each.is_routine]


def plan_shoot(root: Path, output: Path, count: int | None = None, guard: Guard = unguarded) -> Plan:
    """With a `count`, files that are to be grouped are taken that many at a time, in the order of their names."""
    if count is not None and count < 1:
        raise FreeMEFError(f"A bracket cannot have {count} frames. Use 1 or more.")
    folders = folders_of(root, output, guard)
    plan = Plan(root, passed_over=[each for folder in folders for each in folder.listing.passed_over])
    cards: dict[Path, list[Path]] = defaultdict(list)  # a bracket may run on into a card's next folder
    # Earlier brackets keep their names in a clash, so the shallow ones come first.
    for folder in sorted(folders, key=lambda folder: abs(len(folder.path.relative_to(root).parts) - 1)):
        files = in_shooting_order(folder.listing.frames)
        if folder.fault:
            plan.brackets.append(Bracket(_name(root, folder.path), [], folder.fault))
        elif folder.path != root and CARD in (folder.path.name.upper(), folder.path.absolute().parent.name.upper()):
            cards[folder.path.parent] += files
        elif files:
            _add_folder(plan, folder, files, count)
    for files in cards.values():
        _add_groups(plan, _counted(files, count) if count else _found(files), folders)
    if not plan.brackets and not plan.singles:
        raise FreeMEFError(" ".join([f"{root} holds no frames.", *plan.unused_lines()[:1], "Give a shoot's folder."]))
    return replace(plan, brackets=_named_apart(plan.brackets))


@dataclass(frozen=True)
class _Groups:
    files: list[list[Path]]  # of each bracket
    singles: list[Path] = field(default_factory=list)
    faults: dict[Path, str] = field(default_factory=dict)  # of the files that cannot be read
    are_several: bool = True  # whether they clearly are more than one bracket


def _add_folder(plan: Plan, folder: Folder, files: list[Path], count: int | None) -> None:
    if folder.path == plan.root:
        _add_groups(plan, _counted(files, count) if count else _found(files))
    elif (len(files) > MAX_UNQUESTIONED or any(map(_is_whole_bracket, files))) and (
        groups := _found(files)
    ).are_several:
        _add_groups(plan, _counted(files, count) if count else groups)
    else:
        plan.brackets.append(Bracket(_name(plan.root, folder.path), files))


def _add_groups(plan: Plan, groups: _Groups, folders: Sequence[Folder] = ()) -> None:
    """A bracket is named after its first shot, or after the subfolder among `folders` that holds just it."""
    whole = {frozenset(each.listing.frames): each.path for each in folders if each.path.parent == plan.root}
    for files in groups.files:
        plan.brackets.append(Bracket(_name(plan.root, whole.get(frozenset(files), files[0].with_suffix(""))), files))
    for path, fault in groups.faults.items():
        plan.brackets.append(Bracket(_name(plan.root, path.with_suffix("")), [path], fault))
    plan.singles.extend(groups.singles)


def _found(files: list[Path]) -> _Groups:
    def look(path: Path) -> Shot | str:
        try:
            return look_at(path)
        except FreeMEFError as error:
            return str(error)

    whole = list(filter(_is_whole_bracket, files))
    others = [path for path in files if path not in whole]
    seen = dict(zip(others, in_threads(look, others), strict=True))
    groups = group([shot for shot in seen.values() if isinstance(shot, Shot)])
    return _Groups(
        [[shot.path for shot in shots] for shots in groups if len(shots) > 1] + [[path] for path in whole],
        [shots[0].path for shots in groups if len(shots) == 1],
        {path: fault for path, fault in seen.items() if isinstance(fault, str)},
        (bool(whole) and len(files) > 1) or are_several(groups),
    )


def _is_whole_bracket(path: Path) -> bool:
    """Some cameras put all of a bracket's frames into one RAW file."""
    try:
        return path.suffix.lower() in RAW_SUFFIXES and read_header(path).frame_count > 1
    except FreeMEFError:
        return False


def _counted(files: list[Path], count: int) -> _Groups:
    if len(files) % count:
        raise FreeMEFError(
            f"The {len(files)} pictures in {files[0].parent} do not make "
            f"whole brackets of {count}. Move the odd ones elsewhere."
        )
    return _Groups([files[i : i + count] for i in range(0, len(files), count)])


def in_shooting_order(files: list[Path]) -> list[Path]:
    """IMG_9 comes before IMG_10."""
    return sorted(files, key=lambda path: re.sub(r"[0-9]+", lambda run: run[0].zfill(20), path.name.casefold()))


def _name(root: Path, path: Path) -> str:
    """The path below the root, joined with hyphens."""
    *above, last = path.relative_to(root).parts
    return "-".join([*(part for part in above if part.upper() != CARD), last])


def _named_apart(brackets: list[Bracket]) -> list[Bracket]:
    """Most disks take names that differ only in case, or in how an accent is encoded, for one file."""
    taken, named = set(), []
    for bracket in brackets:
        name, number = short_name(bracket.name, limit=MAX_STEM_BYTES), 1
        while (key := unicodedata.normalize("NFD", name).casefold()) in taken:
            name = short_name(bracket.name, f"-{(number := number + 1)}", MAX_STEM_BYTES)
        taken.add(key)
        named.append(replace(bracket, name=name))
    return named

"""Find a folder for a run in which it replaces nothing of another shoot, or of other settings."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

from ..base.progress import Progress
from ..files.atomic import replacing
from .folders import REPORT
from .ledger import STATE, short_name
from .plan import Plan
from .task import Task

FORMAT = 1  # of the file that says whose results a folder holds
_OWNER = Path(STATE, "shoot.json")


def own_place(task: Task, plan: Plan, shoot: str, progress: Progress) -> Path:
    """The first that will do of the task's folder and, inside that, SHOOT, SHOOT-2, SHOOT-3 and so on.

    `shoot` is the name by which the shoot is known again, such as its path below the folder of all inputs.
    """

    def is_free(place: Path) -> bool:
        is_unfit = place != task.output and (place.is_file() or place.is_symlink())  # a link might lead anywhere
        if is_unfit or not _may_hold(place, plan, shoot):
            return False
        for bracket in [] if task.overwrite else plan.brackets:
            progress(0)  # comparing a large shoot's checksums takes long enough to be cancelled
            if replace(task, output=place).clashes(bracket):
                return False
        return True

    return next(filter(is_free, _places(task.output, "-".join(Path(shoot).parts) or "shoot")))


def mark(place: Path, shoot: str) -> None:
    with replacing(place / _OWNER) as draft:
        draft.write_text(json.dumps({"format": FORMAT, "shoot": shoot}), encoding="ascii")


def _places(output: Path, name: str) -> Iterator[Path]:
    yield output
    if name.casefold() != REPORT:
        yield output / short_name(name)
    yield from (output / short_name(name, f"-{number}") for number in count(2))


def _may_hold(place: Path, plan: Plan, shoot: str) -> bool:
    """Whether no other shoot has the folder. In one that is not marked, the report's brackets tell."""
    try:
        if (place / _OWNER).exists():
            return bool(json.loads((place / _OWNER).read_bytes())["shoot"] == shoot)
        reported = {each["name"] for each in json.loads((place / REPORT / "report.json").read_bytes())["brackets"]}
    except (FileNotFoundError, NotADirectoryError):
        return True
    except (OSError, ValueError, KeyError, TypeError):
        return False
    return not reported or any(bracket.name in reported for bracket in plan.brackets)

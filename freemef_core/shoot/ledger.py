"""Remember what each output was made from, so that a run can go on after a kill.

A record is written before its output takes its place, and holds the output's own checksum. So at no moment does
a record vouch for a file that it does not describe.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout

from ..base.errors import FreeMEFError
from ..files.atomic import replacing, writing

STATE = ".freemef"  # in the output folder
FORMAT = 2
MAX_NAME_BYTES = 255  # in one name, on all common file systems
_BLOCK_BYTES = 2**20
_DRAFTS = "drafts"


@dataclass(frozen=True)
class Record:
    recipe: Any  # from `recipe.output_recipe`; in format 1 it is a checksum
    output: str  # the output's checksum
    facts: dict[str, Any]  # the stops and notices, for later reports
    format: int = 1
    algorithm: int = 1


def checksum(files: Iterable[Path], salt: str = "") -> str:
    """The SHA-256 of the salt and the files' contents."""
    digest = hashlib.sha256(salt.encode())
    for path in files:
        with path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                digest.update(block)
    return digest.hexdigest()


def short_name(stem: str, suffix: str = "", limit: int = MAX_NAME_BYTES) -> str:
    """`stem + suffix`. A stem that is too long for `limit` bytes is cut, and ends in its checksum to stay unique."""
    if len(os.fsencode(stem + suffix)) <= limit:
        return stem + suffix
    ending = f"-{hashlib.sha256(os.fsencode(stem)).hexdigest()[:8]}{suffix}"
    return os.fsencode(stem)[: limit - len(ending)].decode(errors="ignore") + ending


@contextmanager
def claimed(output: Path) -> Iterator[None]:
    """Hold the output folder for one run. The system drops the lock when its process ends, however that happens."""
    lock = FileLock(output / STATE / "lock", timeout=0)
    with writing(output):
        (output / STATE).mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise FreeMEFError(
                f"Another batch is writing to {output}. Wait for it, or choose another folder."
            ) from None
    try:
        yield
    finally:
        shutil.rmtree(output / STATE / _DRAFTS, ignore_errors=True)  # with any that a killed run left
        lock.release()


@contextmanager
def drafts_folder(output: Path) -> Iterator[Path]:
    """A place of its own for one attempt at a bracket, on the output's disk."""
    folder = output / STATE / _DRAFTS / uuid4().hex
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def recall(target: Path) -> Record | None:
    """The target's record, if it describes this very file."""
    try:
        stored = json.loads(_record_of(target).read_bytes())
        record = Record(**stored)
        return record if record.format <= FORMAT and record.output == checksum([target]) else None
    except (OSError, ValueError, TypeError, AttributeError):
        return None


def enter(draft: Path, target: Path, recipe: dict[str, Any], algorithm: int, facts: dict[str, Any]) -> None:
    """Record a finished draft, and then make it the target."""
    with writing(target):
        record = Record(recipe, checksum([draft]), facts, FORMAT, algorithm)
        with replacing(_record_of(target)) as file:
            file.write_text(json.dumps(asdict(record), indent=2), encoding="ascii")
        draft.replace(target)


def thumbnail_of(output: Path, name: str) -> Path:
    return output / STATE / "thumbnails" / short_name(name, ".thumbnail")


def _record_of(target: Path) -> Path:
    return target.parent / STATE / "records" / short_name(target.name, ".json")

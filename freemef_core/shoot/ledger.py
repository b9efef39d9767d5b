"""Remember what each output was made from, so that a run can go on after a kill.

A record is written before its output takes its place, and holds the output's own checksum. So at no moment does
a record vouch for a file that it does not describe.
"""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..files.atomic import replacing

STATE = ".freemef"  # in the output folder


def checksum(files: Iterable[Path], salt: str = "") -> str:
    digest = hashlib.sha256(salt.encode())
    for path in files:
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    return digest.hexdigest()


def recall(target: Path, recipe: str) -> dict[str, Any] | None:
    """What was recorded with the target, if this very file was made by this recipe."""
    try:
        record = json.loads(_record_of(target).read_bytes())
        return dict(record["facts"]) if record["recipe"] == recipe and record["output"] == checksum([target]) else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def enter(draft: Path, target: Path, recipe: str, facts: dict[str, Any]) -> None:
    """Record a finished draft, and then make it the target."""
    with replacing(_record_of(target)) as record:
        record.write_text(json.dumps({"recipe": recipe, "output": checksum([draft]), "facts": facts}), encoding="ascii")
    draft.replace(target)


def _record_of(target: Path) -> Path:
    return target.parent / STATE / "records" / f"{target.name}.json"

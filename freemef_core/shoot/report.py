"""What a run leaves beside its results: a contact sheet and a JSON report."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from PIL import Image, ImageDraw

from ..files.atomic import replacing
from .task import THUMBNAIL_SIDE, Outcome, thumbnail_of

FOLDER = "report"
SHEET_WIDTH = 4000


@dataclass(frozen=True, eq=False)
class Report:
    outcomes: list[Outcome]
    sheet: Image.Image

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status == "failed"]


def write_report(output: Path, outcomes: list[Outcome], singles: Sequence[Path]) -> Report:
    report = Report(outcomes, _contact_sheet(output, outcomes))
    with replacing(output / FOLDER / "contact-sheet.jpg") as draft:
        report.sheet.save(draft, "JPEG", quality=90)
    with replacing(output / FOLDER / "report.json") as draft:
        contents = {"brackets": list(map(asdict, outcomes)), "singles": [path.name for path in singles]}
        draft.write_text(json.dumps(contents, indent=2), encoding="ascii")
    return report


def _contact_sheet(output: Path, outcomes: Sequence[Outcome]) -> Image.Image:
    columns = max(1, min(len(outcomes), math.ceil(1.2 * math.sqrt(len(outcomes)))))
    width = min(THUMBNAIL_SIDE + 12, SHEET_WIDTH // columns)
    height = 3 * width // 4 + 24
    sheet = Image.new("RGB", (columns * width, max(1, math.ceil(len(outcomes) / columns)) * height), "#202020")
    for i, outcome in enumerate(outcomes):
        cell = Image.new("RGB", (width, height), "#202020")
        source, failed = thumbnail_of(output, outcome.name), outcome.status == "failed"
        if source.exists() and not failed:
            with Image.open(source) as picture:
                picture.thumbnail((width - 12, height - 30))
                cell.paste(picture, ((width - picture.width) // 2, height - 24 - picture.height))
        label = f"{i + 1}  {outcome.name}" + ": failed" * failed
        ImageDraw.Draw(cell).text((6, height - 21), label, "#ff7b6b" if failed else "#e0e0e0", font_size=14)
        sheet.paste(cell, (i % columns * width, i // columns * height))
    return sheet

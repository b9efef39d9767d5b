"""What a run leaves beside its results: a contact sheet and a JSON report."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from PIL import Image, ImageDraw

from ..files.atomic import replacing
from ..image.lettering import write
from .folders import REPORT
from .ledger import thumbnail_of
from .plan import Plan
from .task import THUMBNAIL_QUALITY, THUMBNAIL_SIDE, Outcome

MAX_SHEET_WIDTH = 4000
MARGIN, CAPTION = 6, 24  # in pixels: around a thumbnail, and below it
COLUMNS_PER_ROW = 1.44  # makes the sheet about as wide as a screen


@dataclass(frozen=True, eq=False)
class Report:
    outcomes: list[Outcome]
    sheet: Image.Image
    folder: Path  # that holds the results

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status == "failed"]


def write_report(output: Path, outcomes: list[Outcome], plan: Plan) -> Report:
    report = Report(outcomes, _contact_sheet(output, outcomes), output)
    with replacing(output / REPORT / "contact-sheet.jpg") as draft:
        report.sheet.save(draft, "JPEG", quality=THUMBNAIL_QUALITY)
    with replacing(output / REPORT / "report.json") as draft:
        contents = {
            "brackets": [
                asdict(outcome) | {"paths": list(map(plan.name_of, bracket.files))}
                for outcome, bracket in zip(outcomes, plan.brackets, strict=True)
            ],
            "singles": list(map(plan.name_of, plan.singles)),
            "passed_over": [{"path": plan.name_of(each.path), "reason": each.reason} for each in plan.passed_over],
        }
        draft.write_text(json.dumps(contents, indent=2), encoding="ascii")
    return report


def _contact_sheet(output: Path, outcomes: Sequence[Outcome]) -> Image.Image:
    columns = max(1, min(len(outcomes), math.ceil(math.sqrt(COLUMNS_PER_ROW * len(outcomes)))))
    width = min(THUMBNAIL_SIDE + 2 * MARGIN, MAX_SHEET_WIDTH // columns)
    height = 3 * width // 4 + CAPTION
    sheet = Image.new("RGB", (columns * width, max(1, math.ceil(len(outcomes) / columns)) * height), "#202020")
    for i, outcome in enumerate(outcomes):
        cell = Image.new("RGB", (width, height), "#202020")
        source, failed = thumbnail_of(output, outcome.name), not outcome.outputs
        if source.exists() and not failed:
            with Image.open(source) as picture:
                picture.thumbnail((width - 2 * MARGIN, height - CAPTION - MARGIN))
                cell.paste(picture, ((width - picture.width) // 2, height - CAPTION - picture.height))
        label = f"{i + 1}  {outcome.name}" + f": {outcome.status}" * failed
        colour = "#ff7b6b" if failed else "#e0e0e0"
        write(ImageDraw.Draw(cell), (MARGIN, height - CAPTION + MARGIN // 2), label, colour, 14)
        sheet.paste(cell, (i % columns * width, i // columns * height))
    return sheet

"""All that a visitor has chosen. The browser holds it and sends it whole, and every answer is derived from it alone."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from freemef_core import FreeMEFError, Look
from freemef_core.base.options import Delivery, Settings
from freemef_core.base.rows import from_widgets
from freemef_core.files.formats import FORMATS
from freemef_core.previews import fitted

from .controls import DELIVERY, FUSION, LOOK
from .uploads import Bracket, brackets_of, still_here

MASK_SIDE = 1400  # in pixels; the model reads masks at a smaller size than this
FEATHER = 0.25  # how much a stroke's edge is blurred, as a share of its radius
MAX_RADIUS = 0.25  # as a share of the picture's longer side
FROM_FRAME, EXPOSURE = "frame", "exposure"  # the kinds of brush


@dataclass(frozen=True)
class Stroke:
    kind: str
    file: Path  # the frame that the area comes from; for EXPOSURE, any frame of the bracket
    radius: float  # as a share of the picture's longer side
    points: tuple[tuple[float, float], ...]  # as shares of the width and the height


@dataclass(frozen=True)
class Recipe:
    """All that decides one bracket's linear result."""

    files: Bracket
    settings: Settings
    strokes: tuple[Stroke, ...]

    def masks(self, size: tuple[int, int]) -> dict[Path, np.ndarray]:
        """Each frame's area, for a picture of this height and width, as layers from the bottom up.

        A later stroke covers an earlier one, so it erases in the layers above its own.
        """
        files = list(dict.fromkeys(stroke.file for stroke in self.strokes))
        return {
            file: _painted([(each, each.file == file) for each in self.strokes if each.file in files[: i + 1]], size)
            for i, file in enumerate(files)
        }


class Choices:
    """`state` is the object that page.js describes."""

    def __init__(self, state: dict[str, Any]) -> None:
        files = still_here(state["files"])
        if len(files) < len(state["files"]):
            raise FreeMEFError("The server has deleted these files, since they were not in use. Add them again.")
        self.brackets = brackets_of(tuple(files))
        self.shown = next((each for each in self.brackets if Path(state["shown"]) in each), self.brackets[0])
        self.controls: dict[str, Any] = state["controls"]
        self._references = list(map(Path, state["references"]))
        self._strokes = tuple(
            Stroke(each["kind"], Path(each["file"]), each["radius"], tuple(map(tuple, each["points"])))
            for each in state["strokes"]
        )

    def recipe(self, bracket: Bracket) -> Recipe:
        reference = next((file.name for file in reversed(self._references) if _holds(bracket, file)), "auto")
        values = from_widgets(FUSION, self.controls)
        values |= {name: tuple(value) for name, value in values.items() if isinstance(value, list)}  # to be hashable
        return Recipe(bracket, Settings(reference=reference, **values), self._strokes_on(bracket, FROM_FRAME))

    def area_mask(self, bracket: Bracket, size: tuple[int, int]) -> np.ndarray | None:
        strokes = self._strokes_on(bracket, EXPOSURE)
        return _painted([(stroke, True) for stroke in strokes], size) if strokes else None

    @property
    def look(self) -> Look:
        """The look that all brackets share."""
        return Look(**from_widgets(LOOK, self.controls))

    def look_for(self, bracket: Bracket, size: tuple[int, int]) -> Look:
        return replace(self.look, area_mask=self.area_mask(bracket, size))

    @property
    def suffix(self) -> str:
        return FORMATS[self.controls["format"]][0]

    @property
    def delivery(self) -> Delivery:
        return replace(FORMATS[self.controls["format"]][1], **from_widgets(DELIVERY, self.controls))

    def _strokes_on(self, bracket: Bracket, kind: str) -> tuple[Stroke, ...]:
        return tuple(stroke for stroke in self._strokes if stroke.kind == kind and _holds(bracket, stroke.file))


def _holds(bracket: Bracket, frame: Path) -> bool:
    """The names of the frames in a RAW file begin with the file's own."""
    return any(frame.parent == file.parent and frame.name.startswith(file.name) for file in bracket)


def _painted(strokes: list[tuple[Stroke, bool]], size: tuple[int, int]) -> np.ndarray:
    """A uint8 mask with the picture's shape. Strokes marked True paint, and the others erase."""
    width, height = fitted(size, MASK_SIDE)
    mask = np.zeros((height, width), np.float32)
    for stroke, paints in strokes:
        radius = float(np.clip(stroke.radius, 1 / MASK_SIDE, MAX_RADIUS)) * MASK_SIDE
        points = (np.clip(stroke.points, -1, 2) * (width, height)).astype(np.int32)
        line = np.zeros(mask.shape, np.uint8)
        cv2.polylines(line, [np.vstack([points[:1], points])], False, (1,), round(2 * radius))
        side = 2 * round(radius * FEATHER) + 1
        left, top, across, down = cv2.boundingRect(line)
        box = np.s_[max(top - side, 0) : top + down + side, max(left - side, 0) : left + across + side]
        mask[box] += cv2.boxFilter(line[box], cv2.CV_32F, (side, side)) * (paints - mask[box])
    return np.rint(mask * 255).astype(np.uint8)

"""Linear results, by their recipes. One that has been dropped is simply made again."""

from collections import OrderedDict
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock, Timer
from uuid import uuid4

import cv2
import numpy as np

from freemef_core import ExposureStack, Result, load_model
from freemef_core.base.options import LOAD
from freemef_core.base.progress import Progress, part
from freemef_core.image.frame import Frame, unit_values
from freemef_core.pipeline import LOADED, Pipeline
from freemef_core.previews import notices_of

from .choices import Recipe
from .uploads import check_size

PREVIEW_EDGE = 1400
MAX_FUSIONS = 4  # each holds about 0.4 GB at 24 MP
IDLE_SECONDS = 1800  # when nobody has used the demo for this long, its memory is given back


@dataclass(frozen=True, eq=False)
class Fusion:
    result: Result
    preview: Result
    reference: Frame
    stops: dict[Path | None, float]  # by file; a frame that was left out has none
    notices: list[str]
    id: str = field(default_factory=lambda: uuid4().hex)


class Fusions:
    def __init__(self) -> None:
        self.model = load_model()
        self._kept: OrderedDict[Recipe, Fusion] = OrderedDict()
        self._last_loaded: tuple[object, ExposureStack] | None = None
        self._lock, self._timer = Lock(), Timer(IDLE_SECONDS, self.forget)

    def kept(self, recipe: Recipe) -> Fusion | None:
        with self._lock:
            self._timer.cancel()
            self._timer = Timer(IDLE_SECONDS, self.forget)
            self._timer.daemon = True
            self._timer.start()
            if recipe in self._kept:
                self._kept.move_to_end(recipe)
            return self._kept.get(recipe)

    def made(self, recipe: Recipe, progress: Progress, keep: bool = True) -> Fusion:
        if fusion := self.kept(recipe):
            return fusion
        pipeline = Pipeline(recipe.settings, loaded_model=self.model)
        stack = self._loaded(pipeline, recipe)
        progress(LOADED)
        result = _merged(pipeline, stack, recipe.masks(stack.size), part(progress, LOADED, 1))
        fusion = Fusion(
            result,
            result.shrunk(PREVIEW_EDGE),
            stack.frames[stack.reference],
            {frame.path: float(stop) for frame, stop in zip(stack.frames, result.stops, strict=True)},
            list(dict.fromkeys([*notices_of(stack), *result.notices])),
        )
        with self._lock:
            if keep:
                self._kept[recipe] = fusion
            if len(self._kept) > MAX_FUSIONS:
                self._kept.popitem(last=False)
        return fusion

    def forget(self) -> None:
        with self._lock:
            self._kept.clear()
            self._last_loaded = None

    def _loaded(self, pipeline: Pipeline, recipe: Recipe) -> ExposureStack:
        key, last = (recipe.files, recipe.settings.values(LOAD), recipe.settings.align), self._last_loaded
        if last is None or last[0] != key:
            last = self._last_loaded = None  # make room first
            check_size(recipe.files)
            last = self._last_loaded = key, pipeline.load(recipe.files)
        return last[1]


def _merged(pipeline: Pipeline, stack: ExposureStack, masks: dict[Path, np.ndarray], progress: Progress) -> Result:
    """A merge takes one area from one frame. So each frame with an area gets a merge, and these are blended."""
    if not masks:
        return pipeline.merge(stack, progress)
    merges = (
        pipeline.with_settings(mask=mask, mask_frame=file.name).merge(
            stack, part(progress, i / len(masks), (i + 1) / len(masks))
        )
        for i, (file, mask) in enumerate(masks.items())
    )
    covered, *areas = map(unit_values, masks.values())
    result = next(merges)
    for area, other in zip(areas, merges, strict=True):
        covered = covered + area
        share = np.divide(area, covered, out=np.zeros_like(area), where=covered > 0)
        result = replace(
            result,
            linear=_blended(result.linear.transpose(2, 0, 1), other.linear.transpose(2, 0, 1), share).transpose(
                1, 2, 0
            ),
            frame_map=_blended(result.frame_map, other.frame_map, share),
        )
    return result


def _blended(first: np.ndarray | None, second: np.ndarray | None, share: np.ndarray) -> np.ndarray:
    """Two arrays shaped (planes, height, width), mixed by the second one's share, which has any size."""
    assert first is not None
    assert second is not None
    return first + (second - first) * cv2.resize(share, first.shape[:0:-1], interpolation=cv2.INTER_LINEAR)

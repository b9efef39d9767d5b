"""Linear results, by their recipes. One that has been dropped is simply made again."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock, Timer
from uuid import uuid4

import cv2
import numpy as np

from freemef_core import ExposureStack, Fused, Result, load_model
from freemef_core.base.options import ALIGN, LOAD
from freemef_core.base.progress import Progress, part
from freemef_core.image.frame import Frame, unit_values
from freemef_core.pipeline import ALIGNED, LOADED, Pipeline
from freemef_core.previews import as_shot, notices_of
from freemef_core.stages.masks import laid_over

from .choices import Recipe
from .uploads import check_size

PREVIEW_EDGE = 1400
MAX_FUSIONS = 4  # each holds about 0.4 GB at 24 MP, and up to twice that once zoomed
RESTORING = LOADED + ALIGNED * (1 - LOADED)  # the share of a fusion's time that has passed when stage 3 starts
IDLE_SECONDS = 1800  # when nobody has used the demo for this long, its memory is given back

Show = Callable[[ExposureStack | Result], None]


@dataclass(frozen=True, eq=False)
class Fusion:
    result: Result
    preview: Result
    reference: Frame
    stops: dict[Path, float]  # by `path_of`; a frame that was left out has none
    inner: dict[Path, np.ndarray]  # a small picture of each frame that has no file of its own
    notices: list[str]
    id: str = field(default_factory=lambda: uuid4().hex)
    _zoomed: dict[int, tuple[Result, np.ndarray]] = field(default_factory=dict)

    def shrunk(self, edge: int) -> tuple[Result, np.ndarray]:
        """The result and the reference's pixels, no longer than this. The last pair is kept, for panning."""
        if (pair := self._zoomed.get(edge)) is None:
            self._zoomed.clear()
            result = self.result.shrunk(edge)
            pair = self._zoomed[edge] = result, resized(self.reference.pixels, result.size)
        return pair


class Fusions:
    def __init__(self) -> None:
        self.model = load_model()
        self._kept: OrderedDict[Recipe, Fusion] = OrderedDict()
        self._last_aligned: tuple[object, ExposureStack, Fused] | None = None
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

    def made(self, recipe: Recipe, progress: Progress, keep: bool = True, show: Show | None = None) -> Fusion:
        """`show` gets something to look at meanwhile: the loaded stack, and then a draft of the result."""
        if fusion := self.kept(recipe):
            return fusion
        pipeline = Pipeline(recipe.settings, loaded_model=self.model)
        stack, fused = self._aligned(pipeline, recipe, progress, show)
        result = _restored(pipeline, fused, recipe.masks(stack.size), part(progress, RESTORING, 1), show)
        fusion = Fusion(
            result,
            result.shrunk(PREVIEW_EDGE),
            stack.frames[stack.reference],
            dict(zip(map(path_of, stack.frames), result.stops, strict=True)),
            {
                path_of(frame): as_shot(frame, preview)
                for frame, preview in zip(stack.frames, stack.previews, strict=True)
                if path_of(frame) != frame.path
            },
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
            self._last_aligned = None

    def _aligned(
        self, pipeline: Pipeline, recipe: Recipe, progress: Progress, show: Show | None
    ) -> tuple[ExposureStack, Fused]:
        """The last one is kept, so that a change of strength or a stroke costs only the third stage."""
        key, last = (recipe.files, recipe.settings.values(LOAD), recipe.settings.values(ALIGN)), self._last_aligned
        if last is None or last[0] != key:
            last = self._last_aligned = None  # make room first
            check_size(recipe.files)
            stack = pipeline.load(recipe.files)
            progress(LOADED)
            if show is not None:
                show(stack)
            last = self._last_aligned = key, stack, pipeline.align(stack, part(progress, LOADED, RESTORING))
        return last[1:]


def _restored(
    pipeline: Pipeline, fused: Fused, masks: dict[Path, np.ndarray], progress: Progress, show: Show | None
) -> Result:
    """A merge takes one area from one frame. Each further frame is merged as a whole, and its area is laid on top."""
    if not masks:
        return pipeline.restore(fused, progress, show)

    def merge(i: int, frame: Path, mask: np.ndarray) -> Result:
        share = part(progress, i / len(masks), (i + 1) / len(masks))
        on_draft = show if len(masks) == 1 else None  # it would lack the other frames' areas
        return pipeline.with_settings(mask=mask, mask_frame=frame.name).restore(fused, share, on_draft)

    first, *others = masks.items()
    result = merge(0, *first)
    for i, (frame, mask) in enumerate(others, 1):
        result = laid_over(result, merge(i, frame, np.ones(mask.shape, bool)), unit_values(mask))
    return result


def resized(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return pixels if pixels.shape[:2] == size else cv2.resize(pixels, size[::-1], interpolation=cv2.INTER_AREA)


def path_of(frame: Frame) -> Path:
    """How the page names a frame. For the later frames of a RAW file that holds several, no such file exists."""
    assert frame.path is not None
    return frame.path.with_name(frame.name)

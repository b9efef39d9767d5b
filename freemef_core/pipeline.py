"""The one way to run the stages in a row.

Each stage is imported when it first runs, so that front ends can check their arguments without waiting for PyTorch.
"""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any

from .base.errors import explaining_memory
from .base.look import Look
from .base.options import ALIGN, LOAD, RESTORE, Delivery, Settings
from .base.progress import Progress, part, silent
from .files.formats import StrPath
from .files.listing import frames_named

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import DTypeLike

    from .alignment.bracket import Alignment
    from .image.frame import ExposureStack
    from .image.result import Result
    from .models.storage import Model
    from .stages.align import Fused

# How much of a run's time has passed after loading and after merging, and how much of merging is alignment.
LOADED, MERGED, ALIGNED = 0.15, 0.85, 0.4
_CURVE_POINTS = 0.1, 0.25, 0.5, 0.75, 0.9  # the pixel values at which the log shows the camera's curve

Paths = Iterable[StrPath] | StrPath

_DEVICE_LOCK = RLock()  # one bracket at a time has the cores or the GPU, while others are read and written

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pipeline:
    """One set of options, to be run on any number of brackets and from any thread. It loads the model once."""

    settings: Settings = field(default_factory=Settings)
    look: Look = field(default_factory=Look)
    delivery: Delivery = field(default_factory=Delivery)
    loaded_model: "Model | None" = None  # the model that the settings name, if the caller has it already

    @cached_property
    def model(self) -> "Model":
        from .models.storage import as_model

        return as_model(self.settings.model) if self.loaded_model is None else self.loaded_model

    def with_settings(self, **changes: Any) -> "Pipeline":
        return replace(self, settings=replace(self.settings, **changes))

    def load(self, paths: Paths) -> "ExposureStack":
        """Stage 1, on a bracket's files or its folder. With `align` off, every frame is kept."""
        from .stages.load import load_exposure_stack

        (files, notices), options = frames_named(paths), self.settings.values(LOAD)
        options["keep_all"] = self.settings.keep_all or not self.settings.align
        with _stage("Loading", files):
            stack = load_exposure_stack(files, **options)
        return replace(stack, notices=(*notices, *stack.notices))

    def align(
        self, stack: "ExposureStack", progress: Progress = silent, alignments: "list[Alignment] | None" = None
    ) -> "Fused":
        """Stage 2. `alignments` is that of `align_rssm`."""
        from .stages.align import align_rssm

        options = replace(self.settings, model=self.model).values(ALIGN)
        with _stage("Align + RSSM", stack.sources):
            fused = align_rssm(stack, **options, alignments=alignments, device_lock=_DEVICE_LOCK, progress=progress)
        _log_decisions(fused.stack, fused.compute.device)
        return fused

    def restore(
        self, fused: "Fused", progress: Progress = silent, on_draft: "Callable[[Result], object] | None" = None
    ) -> "Result":
        """Stage 3. `on_draft` is that of `guided_restore`."""
        from .stages.restore import guided_restore

        with _DEVICE_LOCK, _stage("Guided Restore", fused.stack.sources):
            return guided_restore(fused, **self.settings.values(RESTORE), on_draft=on_draft, progress=progress)

    def merge(
        self, stack: "ExposureStack", progress: Progress = silent, alignments: "list[Alignment] | None" = None
    ) -> "Result":
        """Stages 2 and 3."""
        from .device.choice import choose

        # With a GPU, the CPU aligns this bracket while the GPU works on another. Without, they would share the cores.
        with _DEVICE_LOCK if choose(self.settings.device).device.type == "cpu" else nullcontext():
            return self.restore(self.align(stack, part(progress, 0, ALIGNED), alignments), part(progress, ALIGNED, 1))

    def fuse(self, paths: Paths, progress: Progress = silent) -> "Result":
        """Stages 1 to 3."""
        from .alignment.bracket import align_bracket
        from .stages import load  # noqa: F401 - here, since two threads that import at once can deadlock

        def prepared() -> "tuple[ExposureStack, list[Alignment] | None]":
            stack = self.load(paths)
            return stack, align_bracket(stack) if is_first and self.settings.align else None

        progress(0)
        # Importing PyTorch takes longer than loading and aligning, which do without it.
        is_first = "torch" not in sys.modules
        with ThreadPoolExecutor(1) as pool:
            preparing = pool.submit(prepared)
            self.model  # noqa: B018 - reading it loads it
            with explaining_memory():
                stack, alignments = preparing.result()
        return self.merge(stack, part(progress, LOADED / MERGED, 1), alignments=alignments)

    def tone(self, result: "Result", progress: Progress = silent, **options: Any) -> "np.ndarray":
        """Stage 4. `options` are for `tone_map`."""
        from .stages.tone import tone_map

        with _DEVICE_LOCK, _stage("Tone mapping", result.sources):
            return tone_map(result, self.look, device=self.settings.device, progress=progress, **options)

    def save(self, result: "Result", targets: Sequence[StrPath], progress: Progress = silent) -> None:
        """Stage 4, and the files."""
        from .stages.save import save

        options: dict[str, Any] = {"look": self.look, "delivery": self.delivery, "device": self.settings.device}
        with _stage("Tone mapping and saving", result.sources):
            save(result, *targets, **options, device_lock=_DEVICE_LOCK, progress=progress)

    def run(self, paths: Paths, targets: Sequence[StrPath], progress: Progress = silent) -> "Result":
        """All of it, from files to files."""
        result = self.fuse(paths, part(progress, 0, MERGED))
        self.save(result, targets, part(progress, MERGED, 1))
        return result


def fuse_linear(paths: Paths, *, progress: Progress = silent, **options: Any) -> "Result":
    """The first three stages, on a bracket's files or its folder. `options` are the rows of `Settings`."""
    return Pipeline(Settings(**options)).fuse(paths, progress)


def fuse(
    paths: Paths,
    look: Look | str | None = None,
    *,
    dtype: "DTypeLike" = "float32",
    progress: Progress = silent,
    **options: Any,
) -> "np.ndarray":
    """A bracket's finished picture in sRGB, shaped (height, width, 3). `options` are the rows of `Settings`.

    It holds floats in 0..1, or the full range of uint8 or uint16 if that is the `dtype`.
    """
    pipeline = Pipeline(Settings(**options), look if isinstance(look, Look) else Look(look))
    result = pipeline.fuse(paths, part(progress, 0, MERGED))
    return pipeline.tone(result, part(progress, MERGED, 1), dtype=dtype)


@contextmanager
def _stage(name: str, files: Sequence[Path]) -> Iterator[None]:
    """Log the stage's time, and report a lack of memory in one line."""
    started = time.perf_counter()
    with explaining_memory():
        yield
    bracket = Path(*files[0].parts[-2:]) if files else "the images"  # a batch has two in hand at a time
    log.info("%s took %.2f s for %s and its bracket.", name, time.perf_counter() - started, bracket)


def _log_decisions(stack: "ExposureStack", device: object) -> None:
    """In one message, so that those of two brackets do not mix."""
    reference = stack.frames[stack.reference]
    green = reference.table[1]
    curve = ", ".join(f"{value} is {green[round(value * (len(green) - 1))]:.4f}" for value in _CURVE_POINTS)
    stops = ", ".join(f"{frame.name} {stop:+.2f}" for frame, stop in zip(stack.frames, stack.stops, strict=True))
    lines = [
        f"Reference: {reference.name}",
        f"Stops ({'from the pixels' if stack.stated_stops is None else 'stated by EXIF or the option'}): {stops}",
        f"Curve, from pixel value to light: {curve}",
        f"Device: {device}",
    ]
    log.info("\n".join(" ".join(line.split()) for line in lines))

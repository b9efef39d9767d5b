"""The one way to run the stages in a row.

Each stage is imported when it first runs, so that front ends can check their arguments without waiting for PyTorch.
"""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING, Any

from .base.errors import FreeMEFError, explaining_memory
from .base.look import Look
from .base.options import ALIGN, DEVICES, LOAD, RESTORE, Delivery, Settings
from .base.progress import Progress, part, silent
from .files import formats
from .files.formats import StrPath
from .files.listing import frames_named

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import DTypeLike

    from .image.frame import ExposureStack
    from .image.result import Result
    from .models.storage import Model

# How much of a run's time has passed after loading and after merging, and how much of merging is alignment.
LOADED, MERGED, ALIGNED = 0.15, 0.85, 0.4

_DEVICE_LOCK = Lock()  # one bracket at a time has the cores or the GPU, while others are read and written

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pipeline:
    """One set of options, to be run on any number of brackets and from any thread. It loads the model once."""

    settings: Settings = field(default_factory=Settings)
    look: Look | None = None  # None for each result's own
    delivery: Delivery = field(default_factory=Delivery)

    def __post_init__(self) -> None:
        device = self.settings.device
        if isinstance(device, str) and device.partition(":")[0] not in DEVICES:
            raise FreeMEFError(f"There is no device {device!r}. Use one of: {', '.join(DEVICES)}.")

    @cached_property
    def model(self) -> "Model":
        from .models.storage import as_model

        return as_model(self.settings.model)

    def with_settings(self, **changes: Any) -> "Pipeline":
        return replace(self, settings=replace(self.settings, **changes))

    def load(self, files: Sequence[StrPath]) -> "ExposureStack":
        """Stage 1. With `align` off, every frame is kept."""
        from .stages.load import load_exposure_stack

        options = self.settings.values(LOAD)
        options["keep_all"] = self.settings.keep_all or not self.settings.align
        with _stage("Loading"), ThreadPoolExecutor(1) as pool:
            stack = pool.submit(load_exposure_stack, files, **options)
            self.model  # noqa: B018 - the first time, importing PyTorch takes longer than decoding
            return stack.result()

    def merge(self, stack: "ExposureStack", progress: Progress = silent) -> "Result":
        """Stages 2 and 3."""
        from .stages.align import align_rssm
        from .stages.restore import guided_restore

        options = replace(self.settings, model=self.model).values(ALIGN)
        with _DEVICE_LOCK:
            with _stage("Align + RSSM"):
                fused = align_rssm(stack, **options, progress=part(progress, 0, ALIGNED))
            _log_decisions(fused.stack, fused.compute.device)
            with _stage("Guided Restore"):
                return guided_restore(fused, **self.settings.values(RESTORE), progress=part(progress, ALIGNED, 1))

    def fuse(self, files: Sequence[StrPath], progress: Progress = silent) -> "Result":
        """Stages 1 to 3."""
        progress(0)
        return self.merge(self.load(files), part(progress, LOADED / MERGED, 1))

    def tone(self, result: "Result", progress: Progress = silent, **options: Any) -> "np.ndarray":
        """Stage 4. `options` are for `tone_map`."""
        from .stages.tone import tone_map

        with _DEVICE_LOCK, _stage("Tone mapping"):
            return tone_map(result, self.look, device=self.settings.device, progress=progress, **options)

    def save(self, result: "Result", targets: Sequence[StrPath], progress: Progress = silent) -> None:
        """Stage 4, and the files."""
        from .stages.save import save

        delivery = formats.Delivery(**asdict(self.delivery))
        with _DEVICE_LOCK, _stage("Tone mapping and saving"):
            save(result, *targets, look=self.look, delivery=delivery, device=self.settings.device, progress=progress)

    def run(self, files: Sequence[StrPath], targets: Sequence[StrPath], progress: Progress = silent) -> "Result":
        """All of it, from files to files."""
        result = self.fuse(files, part(progress, 0, MERGED))
        self.save(result, targets, part(progress, MERGED, 1))
        return result


def fuse_linear(paths: Iterable[StrPath] | StrPath, *, progress: Progress = silent, **options: Any) -> "Result":
    """The first three stages, on a bracket's files or its folder. `options` are the rows of `Settings`."""
    return _fused(Pipeline(Settings(**options)), paths, progress)


def fuse(
    paths: Iterable[StrPath] | StrPath,
    look: Look | str | None = None,
    *,
    dtype: "DTypeLike" = "float32",
    progress: Progress = silent,
    **options: Any,
) -> "np.ndarray":
    """A bracket's finished picture in sRGB, shaped (height, width, 3). `options` are the rows of `Settings`.

    It holds floats in 0..1, or the full range of uint8 or uint16 if that is the `dtype`.
    """
    pipeline = Pipeline(Settings(**options), Look(look) if isinstance(look, str) else look)
    result = _fused(pipeline, paths, part(progress, 0, MERGED))
    return pipeline.tone(result, part(progress, MERGED, 1), dtype=dtype)


def _fused(pipeline: Pipeline, paths: Iterable[StrPath] | StrPath, progress: Progress) -> "Result":
    files, notices = frames_named(paths)
    result = pipeline.fuse(files, progress)
    return replace(result, notices=(*notices, *result.notices))


@contextmanager
def _stage(name: str) -> Iterator[None]:
    """Log the stage's time, and report a lack of memory in one line."""
    started = time.perf_counter()
    with explaining_memory():
        yield
    log.info("%s took %.2f s.", name, time.perf_counter() - started)


def _log_decisions(stack: "ExposureStack", device: object) -> None:
    log.info("Device: %s", device)
    log.info("Reference: %s", stack.frames[stack.reference].name)
    for frame, stops in zip(stack.frames, stack.stops, strict=True):
        log.info("Stops: %+.2f for %s", stops, frame.name)
    source = "estimated from the pixels" if stack.stated_stops is None else "stated, by EXIF or by the option"
    log.info("The stops are %s.", source)
    frame = stack.frames[stack.reference]
    curve = frame.table[1]  # the green channel's
    points = ", ".join(
        f"{value:.2f} is {curve[round(value * (len(curve) - 1))]:.4f}" for value in (0.1, 0.25, 0.5, 0.75)
    )
    log.info("Curve (%s), as light for pixel values: %s", "the file's own" if frame.is_calibrated else "fitted", points)

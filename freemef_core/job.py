"""One set of options, to be run on any number of brackets. PyTorch is imported only when it is needed."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from .base.look import Look
from .base.progress import Progress, part
from .files.formats import Delivery, StrPath

if TYPE_CHECKING:
    from .image.frame import ExposureStack
    from .image.result import Result
    from .models.storage import Model
    from .shoot.anchor import Anchor

_COMPUTING = Lock()  # one bracket at a time has the cores or the GPU, while others are read and written


@dataclass(frozen=True)
class Job:
    """The fields are the options of `fuse_linear` and `save`."""

    model: "Model | StrPath" = "bundled"
    reference: str = "auto"
    ev: Sequence[float] | None = None
    align: bool = True
    deghost: float = 1
    mask: Path | None = None
    mask_frame: str | None = None
    device: Any = "auto"
    precision: str = "auto"
    look: Look = field(default_factory=Look)
    delivery: Delivery = field(default_factory=Delivery)
    anchor: "Anchor | None" = None

    @cached_property
    def network(self) -> "Model":
        from .models.storage import as_model

        return as_model(self.model)

    def load(self, files: Sequence[Path]) -> "ExposureStack":
        from .stages.load import load_exposure_stack

        with ThreadPoolExecutor(1) as pool:
            options: dict[str, Any] = {"reference": self.reference, "ev": self.ev, "keep_all": not self.align}
            stack = pool.submit(load_exposure_stack, files, **options)
            self.network  # noqa: B018 - the first time, importing PyTorch takes longer than decoding
            return stack.result()

    def fuse(self, stack: "ExposureStack", progress: Progress) -> "Result":
        from .pipeline import fuse_stack

        names = "align", "deghost", "mask", "mask_frame", "device", "precision"
        options = {name: getattr(self, name) for name in names}
        with _COMPUTING:
            if self.anchor is None:
                return fuse_stack(stack, self.network, progress=progress, **options)
            return self.anchor.hold(
                fuse_stack(self.anchor.calibrate(stack), self.network, progress=progress, **options)
            )

    def run(self, files: Sequence[Path], targets: Sequence[Path], progress: Progress) -> "Result":
        progress(0)
        result = self.fuse(self.load(files), part(progress, 0.15, 0.85))
        from .stages.save import save

        rest = part(progress, 0.85, 1)
        save(result, *targets, look=self.look, delivery=self.delivery, device=self.device, progress=rest)
        return result

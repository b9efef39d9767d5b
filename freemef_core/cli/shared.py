"""What `fuse` and `batch` share: their options, and the work on one bracket."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..files.formats import Delivery, check_targets
from ..look import CONTROLS, LOOKS, Look
from ..progress import Progress, part
from ..stops import parse_stops

if TYPE_CHECKING:
    from ..models import Model


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", choices=("auto", "cpu", "cuda", "mps"), default="auto", help="where to compute")


def add_shared_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--reference", default="auto", metavar="auto|middle|FILE", help="the frame whose moment the result keeps")
    add("--ev", default="", metavar="STOPS", help="the frames' stops in any order, as in --ev=-2,0,2")
    add("--model", default="bundled", help="bundled, a model file, or hf://OWNER/REPO/FILE")
    add("--no-align", dest="align", action="store_false", help="take the frames as already aligned")
    add("--deghost", type=float, default=1, metavar="0..2", help="raise it if a ghost is left; 0 blends every frame")
    add_device(parser)
    add("--precision", choices=("auto", "float32"), default="auto", help="float32 turns off a GPU's faster arithmetic")

    add = parser.add_argument_group("look").add_argument
    add("--look", choices=LOOKS, help="; ".join(f"{name}: {about}" for name, about in LOOKS.items()))
    for name, control in CONTROLS.items():
        add(f"--{name}", type=float, default=0, metavar=f"-{control.limit}..{control.limit}", help=control.advice)

    add = parser.add_argument_group("output").add_argument
    add("--overwrite", action="store_true", help="replace outputs that exist")
    add("--depth", type=int, choices=(8, 16), help="bits per channel in PNG (default 8) and TIFF (default 16)")
    add("--quality", type=int, default=Delivery.quality, metavar="1..100", help="JPEG quality (default %(default)s)")
    add("--long-edge", type=int, metavar="PIXELS", help="shrink the result to this size")


class Job:
    """The options, checked, and ready to be run on any number of brackets."""

    def __init__(self, options: Namespace) -> None:
        self.options = options
        self.ev = parse_stops(options.ev)
        self.look = Look(options.look, **{name: getattr(options, name) for name in CONTROLS})
        self.delivery = Delivery(options.depth, options.quality, options.long_edge)

    @cached_property
    def model(self) -> "Model":
        from ..models import load_model

        return load_model(self.options.model)

    def run(
        self,
        files: Sequence[Path],
        targets: Sequence[Path],
        progress: Progress,
        mask: Path | None = None,
        mask_frame: str | None = None,
    ) -> Sequence[str]:
        """Fuse one bracket and write it. Gives its notices."""
        options = self.options
        check_targets(targets, [*files, mask] if mask else files, options.overwrite)
        from ..pipeline import fuse_linear, save

        passed = {name: getattr(options, name) for name in ("reference", "align", "deghost", "device", "precision")}
        result = fuse_linear(
            files,
            model=self.model,
            ev=self.ev,
            mask=mask,
            mask_frame=mask_frame,
            progress=part(progress, 0, 0.75),
            **passed,
        )
        save(
            result,
            *targets,
            look=self.look,
            delivery=self.delivery,
            device=options.device,
            progress=part(progress, 0.75, 1),
        )
        return result.notices

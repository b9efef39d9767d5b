"""The options that `fuse` and `batch` share."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields, replace

from ..base.look import CONTROLS, LOOKS, Look
from ..base.stops import parse_stops
from ..files.formats import Delivery
from ..job import Job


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
    add("--gain-map", action="store_true", help="write JPEG as Ultra HDR, which glows on HDR screens")
    add("--strip-metadata", action="store_true", help="leave out camera, time, place and all other metadata")


def job_from(options: Namespace) -> Job:
    passed = {field.name: getattr(options, field.name) for field in fields(Job) if field.name in options}
    look = Look(options.look, **{name: getattr(options, name) for name in CONTROLS})
    delivery = Delivery(**{field.name: getattr(options, field.name) for field in fields(Delivery)})
    return replace(Job(**passed), ev=parse_stops(options.ev), look=look, delivery=delivery)

"""Train a model: like the bundled one from HDR scenes, or by the paper's recipe from brackets and targets."""

import logging
from argparse import ArgumentParser, Namespace
from dataclasses import asdict, replace
from pathlib import Path

from ..base.errors import FreeMEFError
from ..training.recipe import PRESETS
from .shared import add_device
from .terminal import say

_SETTINGS = {
    "steps": "",
    "seed": "",
    "learning_rate": "",
    "batch": "crops a step on each device; ",
    "crop": "their side in pixels; ",
    "brackets": "how many to render, at 6.5 MB each; ",
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DIR", help=".exr or .hdr scenes; for the paper preset, a subfolder per bracket")
    add("-o", "--output", type=Path, required=True, metavar="RUN", help="the run's folder; the same command resumes it")
    add("--preset", choices=PRESETS, default="bundled", help="default %(default)s")
    add("--targets", type=Path, metavar="DIR", help="for the paper preset: a picture named after each bracket")
    add("--from", dest="start", metavar="MODEL", help="fine-tune this model, such as the authors' FreeMEF.pth")
    for name, about in _SETTINGS.items():
        bundled, paper = (getattr(recipe, name) for recipe in PRESETS.values())
        other = "" if paper == bundled else f", or {paper} for the paper preset"
        add(f"--{name.replace('_', '-')}", type=type(bundled), metavar="N", help=f"{about}default {bundled}{other}")
    add("--precision", choices=("float32", "bfloat16"), help="bfloat16 is mixed precision, for hardware that has it")
    add("--save-every", type=int, default=250, metavar="STEPS", help="how often to log and save (default %(default)s)")
    add_device(parser)


def run(options: Namespace) -> None:
    preset = PRESETS[options.preset]
    recipe = replace(
        preset, **{name: value for name in asdict(preset) if (value := getattr(options, name)) is not None}
    )
    if options.save_every < 1:
        raise FreeMEFError("--save-every must be above 0.")
    from ..training.trainer import train

    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.INFO)
    passed = {name: getattr(options, name) for name in ("targets", "start", "device", "save_every")}
    say(f"The model is in {train(options.data, options.output, recipe, **passed)}. Use it with --model.")

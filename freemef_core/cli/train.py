"""Train a model like the bundled one, on brackets rendered from HDR scenes."""

import logging
from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path

from ..errors import FreeMEFError
from ..training.recipe import Recipe
from .shared import add_device
from .terminal import say


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("scenes", type=Path, metavar="DIR", help="a folder of linear .exr pictures")
    add("-o", "--output", type=Path, required=True, metavar="RUN", help="the run's folder; the same command resumes it")
    add("--steps", type=int, default=Recipe.steps, help="default %(default)s")
    add(
        "--brackets", type=int, default=Recipe.brackets, help="how many to render, at 3.5 MB each (default %(default)s)"
    )
    add("--seed", type=int, default=Recipe.seed, help="default %(default)s")
    add("--learning-rate", type=float, default=Recipe.learning_rate, help="default %(default)s")
    add(
        "--precision",
        choices=("float32", "bfloat16"),
        default=Recipe.precision,
        help="bfloat16 is faster on hardware that has it, and far slower elsewhere",
    )
    add("--save-every", type=int, default=250, metavar="STEPS", help="how often to log and save (default %(default)s)")
    add_device(parser)


def run(options: Namespace) -> None:
    if (
        min(options.steps, options.brackets, options.save_every) < 1
        or options.seed < 0
        or not options.learning_rate > 0
    ):
        raise FreeMEFError("Steps, brackets and the learning rate must be above 0, and the seed at least 0.")
    from ..training.trainer import train

    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.INFO)
    recipe = Recipe(**{field.name: getattr(options, field.name) for field in fields(Recipe)})
    try:
        model = train(options.scenes, options.output, recipe, options.device, options.save_every)
    except OSError as error:
        raise FreeMEFError(f"Training stopped ({error}). Put that right, and run the same command to go on.") from None
    say(f"The model is {model}. Use it with --model.")

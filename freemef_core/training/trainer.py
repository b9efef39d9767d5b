"""Train a network, by either preset."""

import logging
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from ..base.errors import FreeMEFError
from ..device.compute import Device
from ..files.atomic import replacing
from ..models.bundled.network import WeighingNetwork
from ..models.paper.network import PictureNetwork
from ..models.storage import FILE, FOLDER, FORMAT_VERSION, load_model, save_model
from .card import model_card
from .courses import Course, PaperCourse, RenderedCourse
from .optimiser import Optimiser
from .pairs import find_pairs
from .recipe import Recipe
from .team import joined

T = TypeVar("T")

log = logging.getLogger(__name__)


def train(
    data: Path,
    out: Path,
    recipe: Recipe,
    *,
    targets: Path | None = None,
    start: str | None = None,
    device: Device = "auto",
    save_every: int = 250,
) -> Path:
    """Train from scratch, or on from the model named by `start`. Gives the model's folder.

    `data` holds HDR scenes for the bundled preset, and a subfolder for each bracket for the paper's.
    `out` keeps the model, a checkpoint and any rendered brackets. A run that was stopped goes on from there.
    """
    is_paper = recipe.preset == "paper"
    if is_paper != (targets is not None):
        raise FreeMEFError("The paper preset needs --targets, and the bundled one takes none.")
    fresh: Callable[[], torch.nn.Module] = (lambda: PictureNetwork(as_released=False)) if is_paper else WeighingNetwork
    network = seeded(fresh, recipe.seed) if start is None else load_model(start)
    with joined(device) as team:
        course: Course
        if targets is not None and isinstance(network, PictureNetwork):
            course = PaperCourse(network, find_pairs(data, targets, recipe.crop), recipe, team)
        elif targets is None and isinstance(network, WeighingNetwork):
            course = RenderedCourse(network, data, out / "brackets", recipe, team)
        else:
            raise FreeMEFError(f"{start} is not the kind of network that the {recipe.preset} preset trains.")
        follow(course, out, save_every)
    return out / FOLDER


def seeded(make: Callable[[], T], seed: int) -> T:
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        return make()


def follow(course: Course, out: Path, save_every: int) -> None:
    recipe, team = course.recipe, course.team
    course.to(team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = course.make_optimiser(course.network, recipe.learning_rate, recipe.steps)
    checkpoint = out / "checkpoint.pt"
    steps = range(_resume(checkpoint, course, optimiser) if checkpoint.exists() else 0, recipe.steps)
    batches, shared = course.batches(steps), team.sharing(course)

    figures, started = [], time.monotonic()
    for done, batch in enumerate(batches, steps.start + 1):
        loss, psnr = shared(batch)
        optimiser.step(loss, done - 1)
        figures.append((loss.item(), psnr.item()))
        if done % save_every == 0 or done == recipe.steps:
            means, left = np.mean(figures, 0), (time.monotonic() - started) / len(figures) * (recipe.steps - done) / 60
            if team.rank == 0:
                _save(checkpoint, course, optimiser, done, means[1])
                log.info("step %d of %d: loss %.5f, %.2f dB, %.0f min left", done, recipe.steps, *means, left)
            figures, started = [], time.monotonic()


def _save(checkpoint: Path, course: Course, optimiser: Optimiser, done: int, psnr: float) -> None:
    recipe, tensors, folder = asdict(course.recipe), course.network.state_dict(), checkpoint.parent / FOLDER
    record = {**recipe, "devices": course.team.size, "done": done, "psnr": round(float(psnr), 2)}
    save_model(tensors, folder / FILE, record)
    with replacing(folder / "README.md") as draft:
        draft.write_text(model_card(record), encoding="utf-8")
    state = {"format": FORMAT_VERSION, "recipe": recipe, "done": done, "params": tensors}
    with replacing(checkpoint) as draft, draft.open("wb") as file:
        torch.save({**state, "optimiser": [part.state_dict() for part in optimiser.parts]}, file)


def _resume(path: Path, course: Course, optimiser: Optimiser) -> int:
    stored = torch.load(path, map_location="cpu", weights_only=True)
    if stored["format"] > FORMAT_VERSION:
        raise FreeMEFError(f"{path} was made by a newer FreeMEF. Update FreeMEF to go on with it.")
    if Recipe(**stored["recipe"]) != course.recipe or stored["params"].keys() != course.network.state_dict().keys():
        raise FreeMEFError(
            f"{path.parent} holds a run with other settings, {stored['recipe']}. Use those, or another folder."
        )
    course.network.load_state_dict(stored["params"])
    for part, state in zip(optimiser.parts, stored["optimiser"], strict=True):
        part.load_state_dict(state)
    log.info("going on from step %d", stored["done"])
    return int(stored["done"])

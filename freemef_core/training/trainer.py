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
from ..models.storage import FILE, FOLDER, FORMAT_VERSION, load_model, migrated, save_model
from .card import model_card
from .optimiser import Optimiser
from .pairs import find_pairs
from .processes import joined
from .recipe import Recipe
from .tasks import PaperTask, RenderedTask, Task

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
    network = seeded(fresh, recipe.seed) if start is None else seeded(lambda: load_model(start), recipe.seed)
    with joined(device) as processes:
        task: Task
        if targets is not None and isinstance(network, PictureNetwork):
            task = PaperTask(network, find_pairs(data, targets, recipe.crop), recipe, processes)
        elif targets is None and isinstance(network, WeighingNetwork):
            task = RenderedTask(network, data, out / "brackets", recipe, processes)
        else:
            raise FreeMEFError(f"{start} is not the kind of network that the {recipe.preset} preset trains.")
        fit(task, out, save_every)
    return out / FOLDER


def seeded(make: Callable[[], T], seed: int) -> T:
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        return make()


def fit(task: Task, out: Path, save_every: int) -> None:
    recipe, processes = task.recipe, task.processes
    task.to(processes.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = task.make_optimiser(task.network, recipe.learning_rate, recipe.steps)
    checkpoint = out / "checkpoint.pt"
    steps = range(_resume(checkpoint, task, optimiser) if checkpoint.exists() else 0, recipe.steps)
    batches, shared = task.batches(steps), processes.sharing(task)

    figures, started = [], time.monotonic()
    for done, batch in enumerate(batches, steps.start + 1):
        loss, psnr = shared(batch)
        optimiser.step(loss, done - 1)
        figures.append((loss.item(), psnr.item()))
        if done % save_every == 0 or done == recipe.steps:
            means, left = np.mean(figures, 0), (time.monotonic() - started) / len(figures) * (recipe.steps - done) / 60
            if processes.rank == 0:
                _save(checkpoint, task, optimiser, done, means[1])
                log.info("step %d of %d: loss %.5f, %.2f dB, %.0f min left", done, recipe.steps, *means, left)
            figures, started = [], time.monotonic()


def _save(checkpoint: Path, task: Task, optimiser: Optimiser, done: int, psnr: float) -> None:
    recipe, tensors, folder = asdict(task.recipe), task.network.state_dict(), checkpoint.parent / FOLDER
    record = {**recipe, "devices": task.processes.size, "done": done, "psnr": round(float(psnr), 2)}
    save_model(tensors, folder / FILE, record)
    with replacing(folder / "README.md") as draft:
        draft.write_text(model_card(record), encoding="utf-8")
    state = {"format": FORMAT_VERSION, "recipe": recipe, "done": done, "params": tensors}
    with replacing(checkpoint) as draft, draft.open("wb") as file:
        torch.save({**state, "optimiser": [part.state_dict() for part in optimiser.parts]}, file)


def _resume(path: Path, task: Task, optimiser: Optimiser) -> int:
    stored = torch.load(path, map_location="cpu", weights_only=True)
    if stored["format"] > FORMAT_VERSION:
        raise FreeMEFError(f"{path} was made by a newer FreeMEF. Update FreeMEF to go on with it.")
    params = migrated(stored["params"], task.network)
    if Recipe(**stored["recipe"]) != task.recipe or params.keys() != task.network.state_dict().keys():
        raise FreeMEFError(
            f"{path.parent} holds a run with other settings, {stored['recipe']}. Use those, or another folder."
        )
    task.network.load_state_dict(params)
    for part, state in zip(optimiser.parts, stored["optimiser"], strict=False):  # older formats have fewer parts
        part.load_state_dict(state)
    log.info("going on from step %d", stored["done"])
    return int(stored["done"])

"""Train the bundled kind of network."""

import logging
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from ..compute import Device, pick_device
from ..errors import FreeMEFError
from ..files.atomic import replacing
from ..models import FORMAT_VERSION, save_model
from ..network.weighing import WeighingNetwork
from .batches import Batches
from .corpus import build_corpus
from .objective import objective
from .optimiser import Optimiser
from .recipe import Recipe

# Crops per step, and their side. Attention and the affine pool see a whole crop, so they must meet more than one size.
CROPS = ((4, 128), (4, 128), (2, 192))

log = logging.getLogger(__name__)


def train(radiance: Path, out: Path, recipe: Recipe, device: Device = "auto", save_every: int = 250) -> Path:
    """Train on brackets rendered from a folder of HDR scenes, and give the model's path.

    `out` keeps the brackets, the model and a checkpoint. A run that was stopped goes on from there.
    """
    on = pick_device(device)
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(recipe.seed)
        network = WeighingNetwork().to(on, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = Optimiser(network, recipe.learning_rate, recipe.steps)
    checkpoint, model = out / "checkpoint.pt", out / "model.safetensors"
    done = _resume(checkpoint, recipe, network, optimiser) if checkpoint.exists() else 0
    batches = Batches(build_corpus(radiance, out / "brackets", recipe.brackets, recipe.seed), on)

    figures, started = [], time.monotonic()
    while done < recipe.steps:
        batch = batches.draw(np.random.default_rng([recipe.seed, done, 1]), *CROPS[done % len(CROPS)])
        loss, psnr = objective(network, batch, bfloat16=recipe.precision == "bfloat16")
        optimiser.step(loss, done)
        figures.append((loss.item(), psnr.item()))
        done += 1
        if done % save_every == 0 or done == recipe.steps:
            save_model(network.state_dict(), model, {**asdict(recipe), "done": done})
            _save(checkpoint, recipe, done, network, optimiser)
            left = (time.monotonic() - started) / len(figures) * (recipe.steps - done) / 60
            log.info("step %d of %d: loss %.5f, %.2f dB, %.0f min left", done, recipe.steps, *np.mean(figures, 0), left)
            figures, started = [], time.monotonic()
    return model


def _save(path: Path, recipe: Recipe, done: int, network: WeighingNetwork, optimiser: Optimiser) -> None:
    state = {"format": FORMAT_VERSION, "recipe": asdict(recipe), "done": done, "params": network.state_dict()}
    with replacing(path) as draft:
        torch.save({**state, "optimiser": [part.state_dict() for part in optimiser.parts]}, draft)


def _resume(path: Path, recipe: Recipe, network: WeighingNetwork, optimiser: Optimiser) -> int:
    stored = torch.load(path, map_location="cpu", weights_only=True)
    if stored["format"] > FORMAT_VERSION:
        raise FreeMEFError(f"{path} was made by a newer FreeMEF. Update FreeMEF to go on with it.")
    if Recipe(**stored["recipe"]) != recipe:
        raise FreeMEFError(
            f"{path.parent} holds a run with other settings, {stored['recipe']}. Use those, or another folder."
        )
    network.load_state_dict(stored["params"])
    for part, state in zip(optimiser.parts, stored["optimiser"], strict=True):
        part.load_state_dict(state)
    log.info("going on from step %d", stored["done"])
    return int(stored["done"])

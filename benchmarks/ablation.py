"""The paper's ablation on the bundled network: train each variant for equally long, and score it on held-out scenes.

    python benchmarks/ablation.py TRAINING_SCENES HELD_OUT_SCENES -o FOLDER [--steps 500]

Every run sees the same batches. A stopped run goes on where it was.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from freemef_core.models.bundled.network import WeighingNetwork
from freemef_core.models.layers.basic import conv
from freemef_core.models.layers.guided_block import GuidedBlock
from freemef_core.training.batches import Batches
from freemef_core.training.corpus import build_corpus
from freemef_core.training.objective import objective
from freemef_core.training.processes import ALONE
from freemef_core.training.recipe import Recipe
from freemef_core.training.tasks import RenderedTask
from freemef_core.training.trainer import fit, seeded

BRACKETS, HELD_OUT_BRACKETS, HELD_OUT_BATCHES = 800, 150, 100


class Embedding(nn.Module):
    """In RSSM's place: two convolutions add each frame to the state, with no alignment, scan or gate."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(conv(width, width, bias=True), nn.ReLU(), conv(width, width))

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return features, state + self.layers(features)


class Unaligned(nn.Module):
    def forward(self, features: Tensor, state: Tensor) -> Tensor:
        return features


class Constant(nn.Module):
    def __init__(self, value: float, channels: int) -> None:
        super().__init__()
        self.value, self.channels = value, channels

    def forward(self, x: Tensor) -> Tensor:
        return x.new_full((1, self.channels, 1, 1), self.value)


def with_embedding(network: WeighingNetwork) -> None:
    network.add_module("rssm", Embedding(network.coarsen.out_channels))


def with_mdta(network: WeighingNetwork) -> None:
    """Plain channel attention, whose query comes from the features alone. Keys and values still carry the state."""
    for block in _blocks(network):
        block.eaha.add_module("extremity", Constant(-torch.inf, 1))
        block.eaha.add_module("guide_query", Constant(0, 1))


def with_gdfn(network: WeighingNetwork) -> None:
    """The gated unit with no scale or shift."""
    for block in _blocks(network):
        block.affn.add_module("affine", Constant(0, 2))


def without_prompts(network: WeighingNetwork) -> None:
    network.rssm.ase.prompts = None


def without_scan(network: WeighingNetwork) -> None:
    network.rssm.add_module("ase", nn.Identity())


def without_deformable_alignment(network: WeighingNetwork) -> None:
    network.rssm.add_module("align", Unaligned())


def _blocks(network: nn.Module) -> list[GuidedBlock]:
    return [module for module in network.modules() if isinstance(module, GuidedBlock)]


# Each variant's seed for the initial weights, and its change.
VARIANTS: dict[str, tuple[int, Callable[[WeighingNetwork], None]]] = {
    "full": (0, lambda network: None),
    "full, second seed": (1, lambda network: None),
    "RSSM to a CNN embedding": (0, with_embedding),
    "EAHA to MDTA": (0, with_mdta),
    "AFFN to GDFN": (0, with_gdfn),
    "scan without prompts": (0, without_prompts),
    "no scan": (0, without_scan),
    "no deformable alignment": (0, without_deformable_alignment),
}


def variant(name: str) -> WeighingNetwork:
    seed, change = VARIANTS[name]

    def make() -> WeighingNetwork:
        change(network := WeighingNetwork())
        return network

    return seeded(make, seed)


@torch.no_grad()
def score(network: WeighingNetwork, held_out: Batches) -> float:
    batches = (held_out.draw(np.random.default_rng(i), 2, 192) for i in range(HELD_OUT_BATCHES))
    return float(np.mean([objective(network, batch, bfloat16=False)[1].item() for batch in batches]))


def main(scenes: Path, held_out_scenes: Path, output: Path, steps: int) -> None:
    held_out = Batches(build_corpus(held_out_scenes, output / "held-out", HELD_OUT_BRACKETS, seed=1), ALONE.device)
    print("| Variant | Parameters | PSNR-mu |\n| --- | --- | --- |")
    print(f"| untrained, which is a plain merge | | {score(variant('full'), held_out):.2f} |", flush=True)
    recipe = Recipe(steps=steps, brackets=BRACKETS)
    for name in VARIANTS:
        network = variant(name)
        fit(RenderedTask(network, scenes, output / "brackets", recipe, ALONE), output / name, 100)
        size = sum(parameter.numel() for parameter in network.parameters())
        print(f"| {name} | {size / 1e6:.2f} M | {score(network, held_out):.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("held_out_scenes", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=500)
    main(**vars(parser.parse_args()))

"""What each preset trains on, and what it minimises."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from ..models.bundled.network import WeighingNetwork
from ..models.paper.network import PictureNetwork
from .batches import Batch, Batches
from .corpus import build_corpus
from .objective import objective
from .optimiser import Optimiser, bundled_optimiser, paper_optimiser
from .pairs import Pair, draw_pairs
from .processes import Processes
from .recipe import Recipe


class Task(nn.Module):
    """Called with a batch, it gives the loss and the PSNR."""

    network: nn.Module
    make_optimiser: Callable[[nn.Module, float, int], Optimiser]

    def __init__(self, recipe: Recipe, processes: Processes) -> None:
        super().__init__()
        self.recipe, self.processes, self.is_mixed = recipe, processes, recipe.precision == "bfloat16"

    def batches(self, steps: range) -> Iterable[Any]:
        raise NotImplementedError


class RenderedTask(Task):
    make_optimiser = staticmethod(bundled_optimiser)
    network: WeighingNetwork

    def __init__(
        self, network: WeighingNetwork, scenes: Path, corpus: Path, recipe: Recipe, processes: Processes
    ) -> None:
        super().__init__(recipe, processes)
        self.network, self.scenes, self.corpus = network, scenes, corpus

    def batches(self, steps: range) -> Iterable[Batch]:
        recipe = self.recipe
        paths = build_corpus(self.scenes, self.corpus, recipe.brackets, recipe.seed, self.processes)
        self.processes.wait()
        source = Batches(paths, self.processes.device)
        # Attention and the affine pool see a whole crop, so they must meet more than one size.
        usual, large = (recipe.batch, recipe.crop), (max(recipe.batch // 2, 1), recipe.crop * 3 // 2)
        return (
            source.draw(_rng(recipe, step, self.processes.rank), *(large if step % 3 == 2 else usual)) for step in steps
        )

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return objective(self.network, batch, self.is_mixed)


class PaperTask(Task):
    make_optimiser = staticmethod(paper_optimiser)
    network: PictureNetwork

    def __init__(self, network: PictureNetwork, pairs: list[Pair], recipe: Recipe, processes: Processes) -> None:
        super().__init__(recipe, processes)
        self.network, self.pairs = network, pairs

    def batches(self, steps: range) -> Iterable[Tensor]:
        """A GPU would wait for files to be decoded, so other processes do that."""
        workers = 0 if self.processes.device.type == "cpu" else min(8, (os.cpu_count() or 1) // self.processes.size)
        return DataLoader(
            _Draws(self.pairs, self.recipe, self.processes.rank), None, sampler=steps, num_workers=workers
        )

    def forward(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        target, reference, *supports = batch.to(self.processes.device)
        with torch.autocast(self.processes.device.type, torch.bfloat16, enabled=self.is_mixed):
            error = self.network.restore(reference, self.network.fuse(reference, supports)) - target
        return error.abs().mean(), -10 * (error.detach().square().mean((1, 2, 3)) + 1e-10).log10().mean()


class _Draws(Dataset[Tensor]):
    def __init__(self, pairs: list[Pair], recipe: Recipe, rank: int) -> None:
        self.pairs, self.recipe, self.rank = pairs, recipe, rank

    def __getitem__(self, step: int) -> Tensor:
        return draw_pairs(_rng(self.recipe, step, self.rank), self.pairs, self.recipe.batch, self.recipe.crop)


def _rng(recipe: Recipe, step: int, rank: int) -> Generator:
    """A batch depends on nothing else, so a resumed run is the run that was stopped."""
    return np.random.default_rng([recipe.seed, step, 1 + rank])

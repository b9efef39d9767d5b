"""Each preset's optimiser and schedule."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ..models.storage import ADDED_PARTS

WARM_UP = 100
GRADIENT_LIMIT = 0.04
CYCLES = 3
MOMENTUM = 0.95
WEIGHT_DECAY = 0.03
SHALLOW_RATE_FACTOR = 3  # the restorer and the inpainter are small and shallow, so they take larger steps
ADAM_BETAS = 0.9, 0.98


@dataclass(frozen=True)
class Optimiser:
    parts: Sequence[torch.optim.Optimizer]
    rate: Callable[[int], float]  # after this many steps
    gradient_limit: float = math.inf

    def step(self, loss: Tensor, done: int) -> None:
        """Learn from a loss, unless its gradient is not finite."""
        for part in self.parts:
            part.zero_grad()
        loss.backward()
        parameters = [p for part in self.parts for p in part.param_groups[0]["params"]]
        if nn.utils.clip_grad_norm_(parameters, self.gradient_limit).isfinite():
            for part in self.parts:
                part.param_groups[0]["lr"] = self.rate(done) * part.defaults.get("rate_factor", 1)
                part.step()


def bundled_optimiser(network: nn.Module, rate: float, steps: int) -> Optimiser:
    """Muon (Jordan et al. 2024) for the inner convolutions: in equally many steps it gets further here than Adam alone.

    The rate warms up, holds, then falls to nothing over the last two thirds of the run.
    """
    weighing = [p for name, p in network.named_parameters() if not name.startswith(ADDED_PARTS)]
    parts = [
        Muon(p for p in weighing if _is_inner(p)),
        torch.optim.Adam((p for p in weighing if not _is_inner(p)), betas=ADAM_BETAS),
    ]
    for name in ADDED_PARTS:  # each has its own optimiser, which an older checkpoint lacks
        parts.append(torch.optim.Adam(network.get_submodule(name.rstrip(".")).parameters(), betas=ADAM_BETAS))
        parts[-1].defaults["rate_factor"] = SHALLOW_RATE_FACTOR
    return Optimiser(parts, lambda done: rate * min((done + 1) / WARM_UP, 1, 1.5 * (1 - done / steps)), GRADIENT_LIMIT)


def paper_optimiser(network: nn.Module, rate: float, steps: int) -> Optimiser:
    """Adam, with cosine annealing and warm restarts."""
    period = math.ceil(steps / CYCLES)
    adam = torch.optim.Adam(network.parameters(), betas=(0.9, 0.999))
    return Optimiser([adam], lambda done: rate * (1 + math.cos(math.pi * (done % period) / period)) / 2)


class Muon(torch.optim.Optimizer):
    """Nesterov momentum with orthogonalised updates, scaled to the size of Adam's.

    PyTorch's own works in bfloat16, which takes a second a step on processors that lack that type.
    """

    def __init__(self, kernels: Iterable[Tensor]) -> None:
        super().__init__(kernels, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate = self.param_groups[0]["lr"]
        for kernel in (p for p in self.param_groups[0]["params"] if p.grad is not None):
            momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
            update = _orthogonalised(kernel.grad.lerp(momentum.lerp_(kernel.grad, 1 - MOMENTUM), MOMENTUM).flatten(1))
            kernel.mul_(1 - rate * WEIGHT_DECAY)
            kernel.sub_(update.reshape(kernel.shape), alpha=rate * 0.2 * max(update.shape) ** 0.5)


def _is_inner(parameter: Tensor) -> bool:
    """Thin layers at either end, and depthwise ones, have no matrix worth orthogonalising."""
    return parameter.ndim == 4 and parameter.shape[0] > 9 and parameter.shape[1] > 4


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Five quintic Newton-Schulz steps, which take every singular value close to 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix

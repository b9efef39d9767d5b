"""Muon for the network's inner convolutions, and Adam for the rest."""

import torch
from torch import Tensor, nn

from ..errors import FreeMEFError

WARM_UP = 100
GRADIENT_LIMIT = 0.04


class Optimiser:
    """At an equal number of steps, Muon gets further here than Adam alone, and CPU time is what limits training."""

    def __init__(self, network: nn.Module, learning_rate: float, steps: int) -> None:
        if not hasattr(torch.optim, "Muon"):
            raise FreeMEFError("Training needs PyTorch 2.9 or later. Run: pip install --upgrade torch")
        self.learning_rate, self.steps, self.parameters = learning_rate, steps, list(network.parameters())
        # Thin layers at either end, and depthwise ones, have no matrix worth orthogonalising.
        self.inner = [p for p in self.parameters if p.ndim == 4 and p.shape[0] > 9 and p.shape[1] > 4]
        self.matrices = [_as_matrix(p.detach()) for p in self.inner]
        rest = [p for p in self.parameters if not any(p is inner for inner in self.inner)]
        self.parts = [
            torch.optim.Muon(self.matrices, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam(rest, betas=(0.9, 0.98)),
        ]

    def step(self, loss: Tensor, done: int) -> None:
        """Learn from a loss. The rate warms up, holds, then falls to nothing over the last two thirds of the run."""
        for parameter in self.parameters:
            parameter.grad = None
        loss.backward()
        if not nn.utils.clip_grad_norm_(self.parameters, GRADIENT_LIMIT).isfinite():
            return
        for matrix, parameter in zip(self.matrices, self.inner, strict=True):
            matrix.grad = None if parameter.grad is None else _as_matrix(parameter.grad)
        for part in self.parts:
            part.param_groups[0]["lr"] = self.learning_rate * min(
                (done + 1) / WARM_UP, 1, 1.5 * (1 - done / self.steps)
            )
            part.step()


def _as_matrix(kernel: Tensor) -> Tensor:
    """A view of a channels-last kernel with one row per output, since Muon takes only matrices."""
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)

"""The Recurrent State Space Module, which folds one frame after another into the state."""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from ...device.tiles import Tile, assemble, in_tiles
from .basic import conv, depthwise
from .deformable import DeformableAlignment
from .scan import selective_scan


class AttentiveStateSpace(nn.Module):
    """ASE: a gated selective scan over all pixels in row-major order.

    Each pixel picks prompts from a learned pool and adds them to its output matrix, C + P. The pick
    is a softmax, so that a picture gives the same result every time. With no prompts it is C alone.
    """

    def __init__(self, width: int, inner: int, states: int, rank: int, prompts: int) -> None:
        super().__init__()
        self.sizes = [rank, states, states]
        self.expand = conv(width, 2 * inner, 1, bias=True)
        self.mix = depthwise(inner, bias=True)
        self.select = nn.Linear(inner, sum(self.sizes), bias=False)
        self.step = nn.Linear(rank, inner)
        self.log_rates = nn.Parameter(torch.arange(1.0, states + 1).log().repeat(inner, 1))
        self.skip = nn.Parameter(torch.ones(inner))
        self.contract = conv(inner, width, 1, bias=True)
        self.prompts = None
        if prompts:
            route, pool = nn.Linear(inner, prompts), nn.Linear(prompts, states, bias=False)
            self.prompts = nn.Sequential(route, nn.Softmax(-1), pool)
        nn.init.uniform_(self.step.bias, -4, -1)

    def forward(self, x: Tensor) -> Tensor:
        rates = self.log_rates.float().exp().T.contiguous()
        carried = rates.new_zeros(len(x), *rates.shape)

        def scan(tile: Tile) -> Tensor:
            nonlocal carried
            u, z = self.expand(tile.cut(x)).chunk(2, 1)
            u = u.contiguous(memory_format=torch.channels_last)  # Apple's convolution misreads a slice of channels
            u = rearrange(functional.silu(tile.trim(self.mix(u))), "b d h w -> b (h w) d")
            low_rank, b, c = self.select(u).split(self.sizes, -1)
            if self.prompts is not None:
                c = c + self.prompts(u)
            y, carried = selective_scan(u, functional.softplus(self.step(low_rank).float()), rates, b, c, carried)
            y = rearrange((y + self.skip * u).to(z.dtype), "b (h w) d -> b d h w", w=x.shape[3])
            return self.contract(y * functional.silu(tile.trim(z)))

        return assemble(scan, x, halo=1, whole_rows=True)


class RSSM(nn.Module):
    def __init__(self, width: int, inner: int, states: int, rank: int, prompts: int, reach: float | None) -> None:
        super().__init__()
        self.align = DeformableAlignment(width, reach)
        self.ase = AttentiveStateSpace(width, inner, states, rank, prompts)
        self.candidate = conv(2 * width, width, 1, bias=True)
        self.gate = conv(2 * width, width, bias=True)

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """One frame's features aligned to the state, and the state with that frame in it."""
        aligned = self.align(features, state)
        return aligned, in_tiles(self._update, self.ase(aligned), state, halo=1)

    def _update(self, scanned: Tensor, state: Tensor) -> Tensor:
        candidate = self.candidate(torch.cat([scanned, state], 1))
        return torch.lerp(state, candidate, self.gate(torch.cat([candidate, state], 1)).sigmoid())

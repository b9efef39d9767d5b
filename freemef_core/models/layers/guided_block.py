"""The Global Feature Guided Block: EAHA, then AFFN."""

from contextlib import nullcontext

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from ...device.tiles import Tile, in_tiles, tiles_of
from .basic import ChannelNorm, conv, depthwise, half, separable

MAX_INNER_SIZE = 32_000  # of a matrix product; from 32,767 on, Apple's M1 and M2 sum past the end of the operands


class ExtremeAwareAttention(nn.Module):
    """EAHA: channel attention whose query comes from the guide wherever the features are extreme.

    The attention matrix needs only sums over pixels, so tiles give the whole picture's result.
    """

    def __init__(self, width: int, heads: int, separable_extremity: bool) -> None:
        super().__init__()
        self.temperature = nn.Parameter(torch.ones(heads, 1, 1))
        self.extremity = separable(width, width) if separable_extremity else depthwise(width)
        self.base_query = separable(width, width)
        self.guide_query = separable(width, width)
        self.key_value = separable(width, 2 * width)
        self.out = conv(width, width, 1)

    def gather(self, x: Tensor, guide: Tensor, tile: Tile) -> Tensor:
        """A tile's share of the sums: q kᵀ, then the squared norms of q and k as two more columns."""
        query = torch.lerp(self.base_query(x), self.guide_query(guide), self.extremity(x).sigmoid())
        key = half(self.key_value, 0, guide)
        q, k = (rearrange(tile.trim(part), "b c h w -> b (h w) c").float() for part in (query, key))
        with torch.autocast(q.device.type, enabled=False) if torch.is_grad_enabled() else nullcontext():
            parts = zip(q.split(MAX_INNER_SIZE, 1), k.split(MAX_INNER_SIZE, 1), strict=True)
            products = torch.stack([q_part.mT @ k_part for q_part, k_part in parts]).sum(0)
            return torch.cat([products, (q * q).sum(1)[..., None], (k * k).sum(1)[..., None]], 2)

    def mixing(self, sums: Tensor) -> Tensor:
        """The (b, c, c) matrix that takes each pixel's values to the layer's output."""
        query_norm, key_norm = sums[..., -2:].clamp(min=1e-24).sqrt().unbind(2)
        cosines = sums[..., :-2] / query_norm[:, :, None] / key_norm[:, None, :]
        head = torch.arange(sums.shape[1], device=sums.device) * len(self.temperature) // sums.shape[1]
        scores = (cosines * self.temperature[head, 0]).masked_fill(head[:, None] != head, -torch.inf)
        return self.out.weight.flatten(1) @ scores.softmax(2)

    def forward(self, guide: Tensor, mixing: Tensor) -> Tensor:
        values = rearrange(half(self.key_value, 1, guide), "b c h w -> b (h w) c")
        return rearrange(values @ mixing.mT, "b (h w) c -> b c h w", w=guide.shape[3])


class AffineFeedForward(nn.Module):
    """AFFN: a gated unit, scaled and shifted by what the guide looks like overall."""

    def __init__(self, width: int, hidden: int, affine_first: bool) -> None:
        super().__init__()
        self.affine_first = affine_first
        modulated = width if affine_first else hidden
        self.affine = nn.Sequential(
            conv(width, hidden, 1, bias=True), nn.ReLU(), conv(hidden, 2 * modulated, 1, bias=True)
        )
        self.expand = separable(width, 2 * hidden)
        self.out = conv(hidden, width, 1)

    def forward(self, x: Tensor, mean_guide: Tensor) -> Tensor:
        gamma, beta = self.affine(mean_guide).chunk(2, 1)
        x = torch.addcmul(beta, x, 1 + gamma) if self.affine_first else x
        a, b = half(self.expand, 0, x), half(self.expand, 1, x)
        gated = functional.gelu(a.movedim(1, -1)).movedim(-1, 1).mul_(b)  # only this layout gets the fast GELU
        return self.out(gated if self.affine_first else gated.mul_(1 + gamma).add_(beta))


class GuidedBlock(nn.Module):
    """`as_released` picks the authors' released arithmetic over the paper's description of it."""

    def __init__(self, width: int, heads: int, expansion: float, as_released: bool) -> None:
        super().__init__()
        self.guide_norm = ChannelNorm(width)
        self.eaha_norm = ChannelNorm(width)
        self.eaha = ExtremeAwareAttention(width, heads, separable_extremity=not as_released)
        self.affn_norm = ChannelNorm(width)
        self.affn = AffineFeedForward(width, int(width * expansion), affine_first=not as_released)

    def forward(self, x: Tensor, guide: Tensor, overwrite: bool = False) -> Tensor:
        sums, guide_sums = [], []
        for tile in tiles_of(x, halo=1):
            normed_guide = self.guide_norm(tile.cut(guide))
            sums.append(self.eaha.gather(self.eaha_norm(tile.cut(x)), normed_guide, tile))
            guide_sums.append(tile.trim(normed_guide).sum((2, 3), keepdim=True, dtype=torch.float32))
        mixing = self.eaha.mixing(torch.stack(sums).sum(0))
        mean_guide = torch.stack(guide_sums).sum(0) / (x.shape[2] * x.shape[3])

        def finish(x: Tensor, guide: Tensor) -> Tensor:
            x = x + self.eaha(self.guide_norm(guide), mixing)  # normed again, to spare a full-size map
            return x + self.affn(self.affn_norm(x), mean_guide)

        return in_tiles(finish, x, guide, halo=2, overwrite=overwrite)

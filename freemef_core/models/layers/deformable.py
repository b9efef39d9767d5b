"""Deformable alignment of a frame's features to the recurrent state."""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from ...device.tiles import Tile, assemble
from .basic import conv


class DeformableAlignment(nn.Module):
    """`reach` bounds the offsets, in pixels.

    Left free, training sends taps outside the crop, where they read zeros; in a whole picture they read rubbish.
    """

    def __init__(self, width: int, reach: float | None) -> None:
        super().__init__()
        self.reach = reach
        self.offsets = nn.Sequential(conv(2 * width, width, bias=True), nn.LeakyReLU(0.1), conv(width, 18, bias=True))
        self.taps = conv(width, width, bias=True)

    def forward(self, features: Tensor, state: Tensor) -> Tensor:
        source = features.float()

        def align(tile: Tile) -> Tensor:
            offsets = tile.trim(self.offsets(torch.cat([tile.cut(state), tile.cut(features)], 1)))
            if self.reach is not None:
                offsets = self.reach * (offsets.float() / (8 * self.reach)).tanh()
            return tile.of(features) + deformable_conv(source, offsets, self.taps, tile.top, tile.left)

        return assemble(align, features, halo=2)


def deformable_conv(source: Tensor, offsets: Tensor, taps: nn.Conv2d, top: int = 0, left: int = 0) -> Tensor:
    """A 3 x 3 convolution whose taps move by `offsets`: dy and dx for each tap, for a tile at `top` and `left`.

    Offsets may be unbounded, so `source` is the whole map. It is zero outside.
    """
    height, width = source.shape[2:]
    dy, dx = rearrange(offsets.float(), "b (ky kx yx) h w -> yx b ky kx h w", ky=3, kx=3)
    tap = torch.arange(-1, 2, device=source.device)
    y = tap[:, None, None, None] + torch.arange(top, top + offsets.shape[2], device=source.device)[:, None]
    x = tap[:, None, None] + torch.arange(left, left + offsets.shape[3], device=source.device)
    grid = torch.stack([(2 * (x + dx) + 1) / width - 1, (2 * (y + dy) + 1) / height - 1], -1)
    samples = functional.grid_sample(source, grid.flatten(1, 3), align_corners=False)
    samples = rearrange(samples, "b c (k h) w -> b (c k) h w", k=9)
    aligned = functional.conv2d(samples, taps.weight.flatten(1)[..., None, None], taps.bias)
    return aligned.contiguous(memory_format=torch.channels_last)

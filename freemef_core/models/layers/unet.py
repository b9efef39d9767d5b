"""The U-Net of guided blocks."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from .basic import conv
from .guided_block import GuidedBlock


class GuidedUNet(nn.Module):
    """Each level halves the size and doubles the width. `heads` has one entry per level.

    In the paper the fused state guides every stage. As released, it guides the encoder alone, the
    last decoder stage keeps its doubled width, and a refinement stage follows.
    """

    def __init__(self, width: int, heads: Sequence[int], depth: int, expansion: float, as_released: bool) -> None:
        super().__init__()
        self.as_released = as_released
        widths = [width * 2**level for level in range(len(heads))]
        decoded = [2 * width if as_released else width, *widths[1:-1]]

        def stage(width: int, heads: int) -> nn.ModuleList:
            return nn.ModuleList(GuidedBlock(width, heads, expansion, as_released) for _ in range(depth))

        def halving() -> nn.ModuleList:
            return nn.ModuleList(nn.Sequential(conv(w, w // 2), nn.PixelUnshuffle(2)) for w in widths[:-1])

        self.encoders = nn.ModuleList(map(stage, widths, heads))
        self.down, self.guide_down = halving(), halving()
        self.up = nn.ModuleList(nn.Sequential(conv(w, 2 * w), nn.PixelShuffle(2)) for w in widths[1:])
        self.reduce = nn.ModuleList(
            conv(2 * w, out, 1) if out == w else nn.Identity() for w, out in zip(widths, decoded, strict=False)
        )
        self.decoders = nn.ModuleList(map(stage, decoded, heads))
        self.refinement = stage(decoded[0], heads[0]) if as_released else nn.ModuleList()

    def forward(self, x: Tensor, guide: Tensor, on_block: Callable[[], object] = lambda: None) -> Tensor:
        """`on_block` is called before each block, for progress."""

        def run(stage: nn.Module, x: Tensor, guide: Tensor) -> Tensor:
            for i, block in enumerate(stage.children()):
                on_block()
                x = block(x, guide, overwrite=i > 0)  # the stage's input may be its guide too
            return x

        skips = []
        for encoder, down, guide_down in zip(self.encoders, self.down, self.guide_down, strict=False):
            x = run(encoder, x, guide)
            skips.append((x, None if self.as_released else guide))
            x, guide = down(x), guide_down(guide)
        x = run(self.encoders[-1], x, guide)
        for level in reversed(range(len(skips))):
            skip, level_guide = skips.pop()
            x = self.reduce[level](torch.cat([self.up[level](x), skip], 1))
            del skip
            x = run(self.decoders[level], x, x if level_guide is None else level_guide)
        return run(self.refinement, x, x)

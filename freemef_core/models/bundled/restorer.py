"""The restorer: a learned Wiener filter for the merge's noise, at full size and at a quarter of it.

It works on the square root of radiance, where shot noise is even, and it is told each pixel's noise. It removes the
parts of the picture that are about as faint as that noise. It has no biases, so with no noise it changes nothing, and
it treats a picture alike at any brightness. A noise map holds the variance of those square roots, at half size.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...device.enlarge import enlarge
from ..layers.basic import conv
from .unseen import grown

COARSE = 4  # how many times smaller the coarse pass is
MULTIPLE = 2 * COARSE  # of the heights and widths that both passes together take
# A dark pixel beside a noisy bright one must not get that one's correction, which could take it to black.
LEAST_OF = 3  # each pixel's noise is taken as the least in a square of this side, at half size
MAX_CORRECTION = 5  # in standard deviations of that noise
_TINY = 1e-12  # keeps square roots' gradients finite, and 0 / 0 away


class WienerFilter(nn.Module):
    """Analyse a picture into features, weigh each against the noise by the strength of its neighbours, and synthesise
    what is noise. Each 2 x 2 block has `width` features, which see `span` blocks each way."""

    def __init__(self, width: int, span: int) -> None:
        super().__init__()
        self.halo = 2 * span
        self.analysis = nn.Conv2d(3, width, 2 * span, stride=2, bias=False)
        self.pool = nn.Conv2d(width, width, 3, groups=width, bias=False)
        self.mix = conv(width, width, 1)
        self.synthesis = nn.Conv2d(width, 12, span, bias=False)
        # Start as the identity, with each feature weighed mostly by its own strength.
        with torch.no_grad():
            self.analysis.weight.normal_(std=self.analysis.weight[0].numel() ** -0.5)
            self.pool.weight.uniform_(0, 0.05)[:, :, 1, 1] += 0.25
            self.mix.weight.mul_(0.3)[:, :, 0, 0] += torch.eye(width)
            self.synthesis.weight.zero_()

    def forward(self, roots: Tensor, noise: Tensor) -> Tensor:
        """The correction to each 2 x 2 block, (b, 12, h / 2, w / 2). Both inputs have `halo` more pixels all round."""
        taps = self.analysis.weight - self.analysis.weight.mean((2, 3), keepdim=True)  # a flat colour has no features
        features = functional.conv2d(roots.contiguous(memory_format=torch.channels_last), taps, stride=2)
        strength = self.mix(self.pool(features.abs()))
        noise = noise[..., 2 : 2 + strength.shape[2], 2 : 2 + strength.shape[3]]
        ratio = strength * (noise + _TINY**2).rsqrt_()
        return self.synthesis(features[..., 1:-1, 1:-1] / torch.addcmul(ratio.new_ones(()), ratio, ratio))


class Restorer(nn.Module):
    def __init__(self, guide_width: int) -> None:
        super().__init__()
        self.fine, self.coarse = WienerFilter(16, span=2), WienerFilter(32, span=3)
        self.guide = conv(guide_width, 1, 1, bias=True)
        for parameter in self.guide.parameters():
            nn.init.zeros_(parameter)

    def guidance(self, features: Tensor) -> Tensor:
        """From the U-Net's features, the factor on the noise's variance at twice their size, between 1/4 and 4."""
        return functional.interpolate(4 ** self.guide(features).float().tanh(), scale_factor=2, mode="bilinear")

    def forward(self, radiance: Tensor, noise: Tensor) -> Tensor:
        """Restore whole (b, 3, h, w) pictures. `restoration.py` does the same in tiles."""
        noise = -grown(-noise, LEAST_OF)
        small = roots_of(functional.avg_pool2d(radiance, COARSE)), functional.avg_pool2d(noise, COARSE)
        coarse = functional.pad(self.coarse_correction(*_padded(*small, self.coarse.halo)), [1] * 4, "replicate")
        return self.finished(*_padded(roots_of(radiance), noise, self.fine.halo), coarse).square()

    def coarse_correction(self, roots: Tensor, noise: Tensor) -> Tensor:
        """The correction to the roots of a picture that was shrunk by `COARSE`. Both inputs have the coarse halo."""
        return _shuffled(self.coarse(roots, noise / COARSE))

    def finished(self, roots: Tensor, noise: Tensor, coarse: Tensor) -> Tensor:
        """The restored roots. The first two inputs have the fine halo, and `coarse` has a halo of one pixel."""
        halo, factor, blocks = self.fine.halo, COARSE // 2, self.fine(roots, noise)
        inner = (slice(factor, factor + side) for side in blocks.shape[2:])
        limit = (noise[..., halo // 2 : -halo // 2, halo // 2 : -halo // 2] + _TINY**2).sqrt_() * MAX_CORRECTION
        # The coarse correction and the limit are the same for all four pixels of a block.
        coarse, limit = (_doubled(maps) for maps in (enlarge(coarse, factor, *inner), limit))
        correction = (_shuffled(blocks).unflatten(2, (-1, 2)).add_(coarse)).clamp_(-limit, limit).flatten(2, 3)
        return correction.add_(roots[..., halo:-halo, halo:-halo]).relu_()


def roots_of(radiance: Tensor) -> Tensor:
    return (radiance + _TINY).sqrt_()


def _shuffled(blocks: Tensor) -> Tensor:
    """`pixel_shuffle` into planes. On a CPU it is several times faster to move each pair of floats as one number."""
    if blocks.requires_grad or not blocks.is_cpu or blocks.dtype != torch.float32:
        return functional.pixel_shuffle(blocks, 2).contiguous()
    count, _, height, width = blocks.shape
    pairs = blocks.permute(0, 2, 3, 1).flatten().view(torch.int64).view(count, height, width, 3, 2)
    return pairs.permute(0, 3, 1, 4, 2).flatten().view(torch.float32).view(count, 3, 2 * height, 2 * width)


def _doubled(maps: Tensor) -> Tensor:
    """With each column twice, and an axis for the two rows of a block."""
    return torch.stack([maps, maps], -1).flatten(3)[:, :, :, None]


def _padded(roots: Tensor, noise: Tensor, halo: int) -> tuple[Tensor, Tensor]:
    return functional.pad(roots, [halo] * 4, "replicate"), functional.pad(noise, [halo // 2] * 4, "replicate")

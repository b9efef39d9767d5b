"""The restorer: a learned Wiener filter for the merge's noise, at full size and at a quarter of it.

It works on the square root of radiance, where shot noise is even, and it is told each pixel's noise. It removes the
parts of the picture that are about as faint as that noise. It has no biases, so with no noise it changes nothing, and
it treats a picture alike at any brightness. A noise map holds the variance of those square roots, at half size.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..layers.basic import conv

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
        noise = noise[..., 2 : 2 + strength.shape[2], 2 : 2 + strength.shape[3]].contiguous()
        return self.synthesis(noise / torch.addcmul(noise + _TINY**2, strength, strength) * features[..., 1:-1, 1:-1])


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
        noise = -functional.max_pool2d(-noise, LEAST_OF, stride=1, padding=LEAST_OF // 2)
        small = functional.avg_pool2d(radiance, COARSE), functional.avg_pool2d(noise, COARSE)
        correction = self.coarse_correction(*_padded(*small, self.coarse.halo))
        return self.finished(
            *_padded(radiance, noise, self.fine.halo), functional.pad(correction, [1] * 4, "replicate")
        )

    def coarse_correction(self, radiance: Tensor, noise: Tensor) -> Tensor:
        """The correction to the roots of a picture that was shrunk by `COARSE`. Both inputs have the coarse halo."""
        return functional.pixel_shuffle(self.coarse((radiance + _TINY).sqrt(), noise / COARSE), 2)

    def finished(self, radiance: Tensor, noise: Tensor, coarse: Tensor) -> Tensor:
        """The restored radiance. The first two inputs have the fine halo, and `coarse` has a halo of one pixel."""
        roots, halo, factor = (radiance + _TINY).sqrt_(), self.fine.halo, COARSE // 2
        blocks = self.fine(roots, noise).contiguous().unflatten(1, (3, 2, 2))
        coarse = functional.interpolate(coarse.contiguous(), scale_factor=factor, mode="bilinear")
        blocks = blocks + coarse[:, :, None, None, factor:-factor, factor:-factor]
        limit = (
            MAX_CORRECTION * (noise[:, :, None, None, halo // 2 : -halo // 2, halo // 2 : -halo // 2] + _TINY**2).sqrt()
        )
        blocks = blocks.clamp(-limit, limit)
        inner = roots[..., halo:-halo, halo:-halo].clone().unflatten(2, (-1, 2))
        for column in (0, 1):  # several times faster than `pixel_shuffle`
            inner[..., column::2] += blocks[:, :, :, column].transpose(2, 3)
        return inner.flatten(2, 3).relu().square()


def _padded(radiance: Tensor, noise: Tensor, halo: int) -> tuple[Tensor, Tensor]:
    return functional.pad(radiance, [halo] * 4, "replicate"), functional.pad(noise, [halo // 2] * 4, "replicate")

"""Small layers that both networks use."""

from torch import Tensor, nn
from torch.nn import functional


def conv(inputs: int, outputs: int, size: int = 3, *, bias: bool = False) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=bias)


def depthwise(channels: int, *, bias: bool = False) -> nn.Conv2d:
    return nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=bias)


def separable(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(conv(inputs, outputs, 1), depthwise(outputs))


def half(layer: nn.Sequential, which: int, x: Tensor) -> Tensor:
    """Half 0 or 1 of a `separable` layer's channels. It is computed alone, since cutting channels apart is slow."""
    mix, taps = (part.get_parameter("weight").chunk(2)[which] for part in layer)
    return functional.conv2d(functional.conv2d(x, mix), taps, padding=1, groups=len(taps))


class ChannelNorm(nn.LayerNorm):
    """LayerNorm over each pixel's channels."""

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self.weight.to(x.dtype), self.bias.to(x.dtype)
        return functional.layer_norm(x.permute(0, 2, 3, 1), self.normalized_shape, weight, bias).permute(0, 3, 1, 2)


class FeatureExtraction(nn.Sequential):
    """The paper's FEM."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__(conv(inputs, width), nn.ReLU(), conv(width, width))

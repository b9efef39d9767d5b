"""The bundled network: aligned linear frames in, each frame's weight out.

Feature extraction and the head work at half the working size; RSSM and the U-Net at a quarter of it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...device.tiles import Tile, assemble, in_tiles
from ..layers.basic import FeatureExtraction, conv
from ..layers.rssm import RSSM
from ..layers.unet import GuidedUNet
from .merge import Exposure, Verdict
from .unseen import guess_unseen

LOGIT_RANGE = 20.0


@dataclass(frozen=True, eq=False)
class Views:
    """One frame at working size, under both of its warps. For the reference, the two are the same."""

    camera: Exposure
    dense: Exposure
    parting: Tensor  # the distance between the two warps, in pixels
    is_darkest: Tensor  # (b, 1, 1, 1)


@dataclass(frozen=True, eq=False)
class Encoded:
    """What RSSM leaves: the fused state, and each frame's features, the reference's first."""

    state: Tensor
    unseen: Tensor
    fine: list[Tensor]
    aligned: list[Tensor]
    parting: list[Tensor]
    levels: list[Tensor]  # each support's, under the camera's warp; 0 where it holds no data

    def to(self, device: torch.device) -> "Encoded":
        lists = ([x.to(device) for x in maps] for maps in (self.fine, self.aligned, self.parting, self.levels))
        return Encoded(self.state.to(device), self.unseen.to(device), *lists)


class WeighingNetwork(nn.Module):
    """Inputs have heights and widths that are multiples of `MULTIPLE`."""

    MULTIPLE = 16

    def __init__(self, fine: int = 24, width: int = 32) -> None:
        super().__init__()
        self.patches = nn.Conv2d(16, fine, 2, stride=2)
        self.setting = conv(4, fine, 1)
        self.fem = FeatureExtraction(fine, fine)
        self.coarsen = nn.Conv2d(fine, width, 2, stride=2)
        self.rssm = RSSM(width, inner=width, states=4, rank=4, prompts=8, reach=3)
        self.unet = GuidedUNet(width, heads=(1, 2, 4), depth=1, expansion=1.5, as_released=False)
        self.context = nn.Sequential(conv(2 * width, width, 1, bias=True), nn.ReLU(), conv(width, fine, 1))
        self.hint = conv(4, fine, 1)
        last = conv(fine, 9, 1, bias=True)
        self.head = nn.Sequential(nn.ReLU(), conv(fine, fine, bias=True), nn.ReLU(), last)
        # Start as the plain merge, with the deformable taps in their places.
        for parameter in (*last.parameters(), *self.rssm.align.offsets[-1].parameters()):
            nn.init.zeros_(parameter)

    def memory_needed(self, pixels: int) -> int:
        """Roughly, in bytes on the device. The working size and the bands are bounded, so the frames' size is moot."""
        return 2**30

    def fuse(self, reference: Views, supports: Iterable[Views], scale: Tensor) -> Encoded:
        """Fold the supports in, dark to bright. `scale` is full size over working size, (b, 1, 1, 1)."""
        fine, parting = [self._extract(reference, reference.camera, scale)], []
        state = self.coarsen(fine[0])
        aligned, seen = [state], _halved(reference.camera.light)
        darker, levels = torch.zeros_like(seen), []
        for views in supports:
            fine.append(self._extract(views, reference.camera, scale))
            features, state = self.rssm(self.coarsen(fine[-1]), state)
            if not torch.is_grad_enabled():  # they wait for the U-Net, and a bracket may have 64 frames
                fine[-1], features = fine[-1].half(), features.half()
            aligned.append(features)
            parting.append(_halved(views.parting))
            frame = views.camera
            valid = 1 if frame.valid is None else _halved(frame.valid)
            levels.append(_halved(frame.level) * valid)
            darker = torch.maximum(darker, _halved(frame.light) * ((frame.gain < 1) / frame.gain * valid))
        unseen = guess_unseen(seen, _halved(reference.camera.level), darker)
        return Encoded(state, unseen, fine, aligned, parting, levels)

    def restore(self, encoded: Encoded) -> Verdict:
        """Score each frame from its own features and the U-Net's view of them all."""
        fine = [
            encoded.fine[0] + self.hint(encoded.unseen.contiguous(memory_format=torch.channels_last)),
            *encoded.fine[1:],
        ]
        restored = self.unet(self.coarsen(fine[0]), encoded.state)
        own, *others = (self._score(*features, restored) for features in zip(fine, encoded.aligned, strict=True))
        trust = relative_logits([4 * x for x in (own[:, :1], own[:, 3:4] - 0.7, *(scores[:, :1] for scores in others))])
        wariness = [300 * (5 * (x / 2.5).tanh()).exp() for x in (own[:, 4:5], *(scores[:, 1:2] for scores in others))]
        # Halfway between two distant warps is neither, so the choice hardens as they part.
        follow = [(s[:, 2:3] * (2 + p.clamp(max=3))).sigmoid() for s, p in zip(others, encoded.parting, strict=True)]
        belief, tint = (2 * own[:, 5:6] + 3 * encoded.unseen[:, 3:] - 1.5).sigmoid(), own[:, 6:]
        lift = (belief * encoded.unseen[:, :3] + tint.mean(1, keepdim=True) + 0.5 * tint).clamp(-0.5, 4).exp() - 1
        return Verdict(trust[0], [torch.cat(pair, 1) for pair in zip(trust[1:], wariness, strict=True)], follow, lift)

    def _extract(self, views: Views, reference: Exposure, scale: Tensor) -> Tensor:
        stops = views.camera.gain.log2()
        setting = torch.cat([(stops / 4).clamp(-2, 2), stops.sign(), views.is_darkest, 1 - 1 / scale], 1)

        def patches_of(tile: Tile) -> Tensor:
            cut = Tile(2 * tile.top, 2 * tile.bottom, 2 * tile.left, 2 * tile.right, halo=0).of
            parts = Views(views.camera.part(cut), views.dense.part(cut), cut(views.parting), views.is_darkest)
            return self.patches(_describe(parts, reference.part(cut))) + self.setting(setting)

        patches = assemble(patches_of, views.parting[:, :, ::2, ::2], halo=0, whole_rows=True)
        return in_tiles(lambda x: x + self.fem(functional.relu(x)), patches, halo=2)

    def _score(self, fine: Tensor, aligned: Tensor, restored: Tensor) -> Tensor:
        context = functional.interpolate(
            self.context(torch.cat([aligned.to(restored.dtype), restored], 1)), scale_factor=2, mode="bilinear"
        )
        return in_tiles(lambda x, y: self.head(x + y), fine, context, halo=1).float().contiguous()


def _halved(maps: Tensor) -> Tensor:
    rows = maps[:, :, ::2] + maps[:, :, 1::2]  # several times faster than avg_pool2d on a CPU
    return (rows[..., ::2] + rows[..., 1::2]) / 4


def relative_logits(scores: Sequence[Tensor]) -> list[Tensor]:
    """Logits whose highest is 0, ready for the softmax over frames in the merge."""
    logits = torch.cat(list(scores), 1)
    return list((logits - logits.amax(1, keepdim=True).detach()).clamp(min=-LOGIT_RANGE).split(1, 1))


@torch.no_grad()
def _describe(views: Views, reference: Exposure) -> Tensor:
    """Sixteen channels: what the frame shows, how each warp differs from the reference, and what is clipped."""
    camera, gain = views.camera, views.camera.gain
    # Differences are in the darker frame's square-root light, where noise is even, up to the lower clipping level.
    to_darker, ceiling = gain.clamp(max=1), 0.9 * torch.minimum(gain, 1 / gain)
    expected = (reference.light * to_darker).minimum(ceiling).sqrt_()
    channels = [(camera.light * (16 / gain)).add_(0.1).log_().mul_(0.4)]
    for warp in (camera, views.dense):
        difference = (warp.light * (to_darker / gain)).minimum(ceiling).sqrt_().sub_(expected)
        size = difference.abs()
        channels += [difference.div_(size / 3 + 0.015), size.sum(1, keepdim=True).mul_(40).add_(1).log_()]
    channels += [frame.level.sqrt().mul_(3).sub_(1.5) for frame in (camera, views.dense, reference)]
    missing = torch.zeros_like(camera.level) if camera.valid is None else 2 - 2 * camera.valid
    return torch.cat([*channels, missing, (1 + views.parting).log_()], 1).contiguous(memory_format=torch.channels_last)

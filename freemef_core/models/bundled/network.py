"""The bundled network: aligned linear frames in, each frame's weight out.

Feature extraction and the head work at half the working size; RSSM and the U-Net at a quarter of it.
The restorer, which works at full size, is in `restorer.py`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...device.channels import strongest, weakest
from ...device.tiles import Tile, assemble, in_tiles
from ..layers.basic import FeatureExtraction, conv
from ..layers.rssm import RSSM
from ..layers.unet import GuidedUNet
from .exposure import NEARLY_CLIPPED, NOISE_FLOOR, Composite, Exposure, ramp
from .merge import Weighting
from .restorer import Restorer
from .unseen import RIM, Inpainter, evidence_of, first_guess, grown, hidden_in, rims

LOGIT_RANGE = 20.0
# The head's nine outputs. Supports use the first three, and the reference the others and the first.
LOGIT, PENALTY, FLOW, SHADOW_LOGIT, BELIEF, TINT = np.s_[:1, 1:2, 2:3, 3:4, 5:6, 6:]
SHADOW_BIAS = 2.8  # logits by which the reference's second logit starts below its first
LOGIT_SCALE = 4  # logits per unit of the head's output, which makes them quick to learn
USUAL_PENALTY, PENALTY_RANGE = 300, 5  # the untrained ghost penalty, and how far its log can move either way
FLOW_DEAD_ZONE = 0.1  # a faint preference for one warp counts as that warp alone, which keeps still scenes sharp
RELIEF_LOGIT = -1  # the least logit of a frame that holds what a clipped or crushed one lost
RELIEF_LEVELS, RELIEF_ERRORS = (0.75, 0.9), (0.14, 0.07)  # over these, a frame comes to be needed, and to agree
CRUSHED_LEVELS, CRUSHED_ERRORS = (0.007, 0.004), (0.07, 0.05)  # the same in shadows, for the weakest channel
HIDDEN_LOGIT = -12  # where something stands before a clipped area in a frame, its most over the reference's
LOG_HIGHLIGHT_GAINS = -0.5, 4


@dataclass(frozen=True, eq=False)
class Views:
    """One frame at working size, under both of its warps. For the reference, the two are the same."""

    camera: Exposure
    dense: Exposure
    flow_length: Tensor  # the distance between the two warps, in pixels
    is_darkest: Tensor  # (b, 1, 1, 1)


@dataclass(frozen=True, eq=False)
class Encoded:
    """What RSSM leaves: the fused state, and each frame's features, the reference's first."""

    state: Tensor
    evidence: Tensor  # see `evidence_of`
    blank: Tensor  # the reference's; see `Composite.blank`
    shadow: Tensor  # the log of how deep in shadow the reference is, from 0 at black
    fine: list[Tensor]
    aligned: list[Tensor]
    flow_length: list[Tensor]
    relief: list[Tensor]  # each support's; see `_relief`
    hidden: list[Tensor]  # each support's; see `hidden_in`
    gaps: list[Tensor]  # each support's; see `_gap`

    def to(self, device: torch.device) -> "Encoded":
        moved: dict[str, Any] = {
            name: [x.to(device) for x in maps] if isinstance(maps, list) else maps.to(device)
            for name, maps in vars(self).items()
        }
        return Encoded(**moved)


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
        self.restorer = Restorer(width)
        self.inpainter = Inpainter(width)
        # Start as the plain merge, with the deformable taps in their places.
        for parameter in (*last.parameters(), *self.rssm.align.offsets[-1].parameters()):
            nn.init.zeros_(parameter)

    def fuse(self, reference: Views, supports: Iterable[Views], scale: Tensor) -> Encoded:
        """Fold the supports in, in `merge_order`. `scale` is full size over working size, (b, 1, 1, 1)."""
        composite = Composite.of(reference.camera)
        fine, flow_length, relief, hidden, gaps = [self._extract(reference, composite, scale)], [], [], [], []
        state = self.coarsen(fine[0])
        aligned, seen = [state], _halved(reference.camera.light)
        darker, blank, level = torch.zeros_like(seen), _halved(composite.blank), _halved(reference.camera.level)
        for views in supports:
            fine.append(self._extract(views, composite, scale))
            features, state = self.rssm(self.coarsen(fine[-1]), state)
            if not torch.is_grad_enabled():  # they wait for the U-Net, and a bracket may have 64 frames
                fine[-1], features = fine[-1].half(), features.half()
            aligned.append(features)
            flow_length.append(_halved(views.flow_length))
            relief.append(_relief(views.dense, composite))
            gaps.append(_gap(views.camera, seen))
            frame, composite = views.dense, composite.filled_from(views.dense)
            valid = 1 if frame.valid is None else _halved(frame.valid)
            radiance = _halved(frame.light) / frame.gain
            darker = torch.maximum(darker, radiance * ((frame.gain < 1) * valid))
            hidden.append(hidden_in(radiance, level, reference.camera.clip) * (frame.gain < 1))
        shadow = (1 - 2 * level).clamp_(min=1e-30).log_()
        return Encoded(
            state,
            evidence_of(seen, level, darker, reference.camera.clip),
            blank,
            shadow,
            fine,
            aligned,
            flow_length,
            relief,
            hidden,
            gaps,
        )

    def weigh(self, encoded: Encoded) -> Weighting:
        """Score each frame from its own features and the U-Net's view of them all."""
        hint = first_guess(encoded.evidence)
        first = encoded.fine[0] + self.hint(hint.contiguous(memory_format=torch.channels_last))
        restored = self.unet(self.coarsen(first), encoded.state)
        features = zip([first, *encoded.fine[1:]], encoded.aligned, strict=True)
        own, *others = (self._score(fine, aligned, restored) for fine, aligned in features)
        # In shadows, where every frame is noisy, a second logit adds to the reference's weight.
        in_shadows = LOGIT_SCALE * own[:, SHADOW_LOGIT] - SHADOW_BIAS + encoded.shadow
        reference = torch.logaddexp(LOGIT_SCALE * own[:, LOGIT], in_shadows)
        supports = (LOGIT_SCALE * scores[:, LOGIT] for scores in others)
        shunned = (
            x - (x - reference - HIDDEN_LOGIT).relu() * at for x, at in zip(supports, encoded.hidden, strict=True)
        )
        logits = relative_logits([reference, *shunned])
        floors = (
            RELIEF_LOGIT - LOGIT_RANGE * (1 - relief + hidden)
            for relief, hidden in zip(encoded.relief, encoded.hidden, strict=True)
        )
        logits[1:] = map(torch.maximum, logits[1:], floors)
        penalties = [USUAL_PENALTY * _bounded(2 * scores[:, PENALTY], PENALTY_RANGE).exp() for scores in others]
        # A crushed reference's own noise would count against a brighter frame pixel by pixel, and stay as specks.
        penalties = [
            x * (1 - relief * encoded.shadow.exp()) for x, relief in zip(penalties, encoded.relief, strict=True)
        ]
        shares = [_flow_share(x[:, FLOW], length) for x, length in zip(others, encoded.flow_length, strict=True)]
        highlight_gain = self._highlight_gain(encoded, hint, own, restored)
        return Weighting(logits, penalties, shares, highlight_gain, self.restorer.guidance(restored))

    def _highlight_gain(self, encoded: Encoded, hint: Tensor, own: Tensor, restored: Tensor) -> Tensor:
        """`Weighting.highlight_gain`, from the first guess, the reference's scores and the U-Net's features."""
        # Untrained, the guess is believed in and around the holes alone. The tint may recolour only what has a colour.
        guess, holes = self.inpainter(encoded.evidence, restored), grown(hint[:, 3:], RIM)
        belief, tint = (2 * own[:, BELIEF] + 3 * (holes - 0.5)).sigmoid(), own[:, TINT]
        log_gain = belief * guess + tint.mean(1, keepdim=True) + tint * (1 - encoded.blank) / 2
        # A guess is a ratio to the reference's light, so beside a hole it is not for a darker frame's.
        rim = rims(encoded.evidence)
        both = torch.cat([torch.lerp(log_gain, hint[:, :3], rim), log_gain * (1 - rim)], 1)
        return both.clamp(*LOG_HIGHLIGHT_GAINS).exp() - 1

    def _extract(self, views: Views, composite: Composite, scale: Tensor) -> Tensor:
        stops = views.camera.gain.log2()
        setting = torch.cat([(stops / 4).clamp(-2, 2), stops.sign(), views.is_darkest, 1 - 1 / scale], 1)

        def patches_of(tile: Tile) -> Tensor:
            cut = Tile(2 * tile.top, 2 * tile.bottom, 2 * tile.left, 2 * tile.right, halo=0).of
            parts = Views(views.camera.part(cut), views.dense.part(cut), cut(views.flow_length), views.is_darkest)
            return self.patches(_describe(parts, composite.part(cut))) + self.setting(setting)

        patches = assemble(patches_of, views.flow_length[:, :, ::2, ::2], halo=0, whole_rows=True)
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
    return list((logits - logits.amax(1, keepdim=True)).clamp(min=-LOGIT_RANGE).split(1, 1))


@torch.no_grad()
def _relief(frame: Exposure, composite: Composite) -> Tensor:
    """1 where the composite clips and this darker frame agrees with all that it still shows, at half size.

    The network may not pass over such a frame. A smooth sky would get a band of false colour where one channel clips.
    Likewise for a brighter frame, where the camera has crushed one of the reference's channels to black.
    """
    limit = frame.clip * (NEARLY_CLIPPED[0] * _halved(composite.ceiling.expand_as(composite.level)))
    own, theirs = (
        _halved(x).minimum(limit).div_(limit).sqrt_() for x in (frame.light / frame.gain, composite.radiance)
    )
    needed = ramp(_halved(composite.level / composite.ceiling), *RELIEF_LEVELS) * (frame.gain < 1)
    error = strongest((own - theirs).abs_())
    crushed = ramp(weakest(theirs).square_(), *CRUSHED_LEVELS) * (frame.gain > 1)
    return needed * ramp(error, *RELIEF_ERRORS) + crushed * ramp(error, *CRUSHED_ERRORS)


@torch.no_grad()
def _gap(frame: Exposure, reference: Tensor) -> Tensor:
    """How much more a frame shows than the reference's light does, at half size, as in `Composite.difference`."""
    own, theirs = frame.to_darker_scale()
    limit = frame.clip * (NEARLY_CLIPPED[0] * own * theirs)
    a, b = (x.minimum(limit).add_(NOISE_FLOOR).sqrt_() for x in (_halved(frame.light) * own, reference * theirs))
    return a.sub_(b).half()


def _bounded(x: Tensor, limit: float) -> Tensor:
    return limit * (x / limit).tanh()


def _flow_share(score: Tensor, length: Tensor) -> Tensor:
    """A blend of two distant warps matches neither, so the further apart they are, the sharper the choice is."""
    soft = (score * (2 + length.clamp(max=3))).sigmoid()
    hard = ((1 + 2 * FLOW_DEAD_ZONE) * soft - FLOW_DEAD_ZONE).clamp(0, 1)
    return hard.detach() + (soft - soft.detach())  # the dead zones would have no gradient


@torch.no_grad()
def _describe(views: Views, composite: Composite) -> Tensor:
    """Sixteen channels: what the frame shows, how each warp differs from the composite, and what is clipped.

    The numbers here only bring each channel to about unit size, and a model's weights depend on them.
    """
    camera = views.camera
    # Differences are in the darker frame's square-root light, where noise is even, up to the lower clipping level.
    own, theirs, ceiling = composite.shared_range(camera)
    expected = (composite.radiance * theirs).minimum(ceiling := 0.9 * ceiling).sqrt_()
    channels = [(camera.light * (16 / camera.gain)).add_(0.1).log_().mul_(0.4)]
    for warp in (camera, views.dense):
        difference = (warp.light * own).minimum(ceiling).sqrt_().sub_(expected)
        size = difference.abs()
        channels += [difference.div_(size / 3 + 0.015), size.sum(1, keepdim=True).mul_(40).add_(1).log_()]
    levels = camera.level, views.dense.level, composite.level / composite.ceiling
    channels += [level.sqrt().mul_(3).sub_(1.5) for level in levels]
    missing = torch.zeros_like(camera.level) if camera.valid is None else 2 - 2 * camera.valid
    channels += [missing, (1 + views.flow_length).log_()]
    return torch.cat(channels, 1).contiguous(memory_format=torch.channels_last)

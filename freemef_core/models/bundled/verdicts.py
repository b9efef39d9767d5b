"""Correct the network's verdict with what it cannot know."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...alignment.aligned import AlignedFrame
from .merge import Exposure, Verdict, difference
from .network import LOGIT_RANGE

NOISE_SPAN = 4  # roughness this many times the noise is texture
BRIGHT, AGREEMENT = 0.4, 0.25  # a level, and a share of it
HANDICAP = 1  # logits

ExposureOf = Callable[[Tensor, Tensor | None], Exposure]


def around_holes(verdict: Verdict, valid: np.ndarray) -> Verdict:
    """Where the reference holds no data, there is nothing to compare with, and the other frames are simply blended."""
    height, width = verdict.reference.shape[2:]
    holes = np.pad(~valid, [(0, 2 * height - len(valid)), (0, 2 * width - valid.shape[1])]).view(np.uint8)
    near = torch.from_numpy(cv2.dilate(holes, np.ones((7, 7), np.uint8))[::2, ::2]).to(verdict.reference)
    keep, (softened, *supports) = 1 - near, verdict.others
    softened = torch.cat([softened[:, :1] - 2 * LOGIT_RANGE * near, softened[:, 1:]], 1)
    others = [softened, *(torch.cat([maps[:, :1] * keep, maps[:, 1:]], 1) for maps in supports)]
    return Verdict(verdict.reference * keep, others, [follow * keep for follow in verdict.follow], verdict.lift * keep)


def handing_down(verdict: Verdict, levels: Sequence[Tensor], stops: Sequence[float]) -> Verdict:
    """Where a dark frame nears clipping and the next darker one agrees with it, trust that one about as much.

    The network compares frames with the reference alone, which is blank there. It may write off a frame that is nearly
    all black, and leave the highlights to clipped ones. `levels` are all the supports', `stops` the darker ones'.
    """
    softened, *supports = verdict.others
    for i in reversed(range(len(stops) - 1)):
        trust, wariness = supports[i].split(1, 1)
        shown, level = (levels[i] * 2 ** (stops[i + 1] - stops[i])).clamp(max=1), levels[i + 1].clamp(max=1)
        agrees = (level > BRIGHT) & ((shown - level).abs() < AGREEMENT * level)
        trust = torch.where(agrees, trust.maximum(supports[i + 1][:, :1] - HANDICAP), trust)
        supports[i] = torch.cat([trust, wariness], 1)
    return replace(verdict, others=[softened, *supports])


def keeping_texture(verdict: Verdict, reference: AlignedFrame, exposure: ExposureOf) -> Verdict:
    """Let the softened reference smooth only what is as faint as this frame's noise, measured where it is flattest."""
    height, width = reference.size
    if min(height, width) < 32:
        return verdict
    blocks = []
    for top in np.linspace(0, height - 8, 12).astype(int).tolist():
        rows = slice(top, top + 8)
        sharp, soft = exposure(reference.pixels.cut(rows), None), exposure(reference.pixels.softened(rows), None)
        blocks.append(functional.avg_pool2d(torch.cat([difference(soft, sharp), soft.level], 1), 8)[0].flatten(1))
    roughness, level = torch.cat(blocks, 1).cpu().numpy()
    shadows = roughness[(level > 0.002) & (level < 0.3)]
    noise = float(np.percentile(shadows, 20)) if len(shadows) else 0
    trust, wariness = verdict.others[0].split(1, 1)
    softened = torch.cat([trust, wariness.clamp(min=1 / (NOISE_SPAN * noise + 1e-7))], 1)
    return replace(verdict, others=[softened, *verdict.others[1:]])

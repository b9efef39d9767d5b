"""Change the network's weighting for what it is not told: the deghosting strength, and holes in the reference."""

from dataclasses import replace

import cv2
import numpy as np
import torch

from .merge import Weighting
from .network import relative_logits

HOLE_MARGIN = np.ones((7, 7), np.uint8)  # at working size; the network's maps blur a hole's edge by about this much


def with_strength(weighting: Weighting, deghost: float) -> Weighting:
    """Above 1, evidence against a frame counts for more. At 0 the network has no say, and every frame is blended."""
    if deghost == 1:
        return weighting
    favour, doubt = min(deghost, 1), deghost**2
    reference, *supports = weighting.logits
    leads = [torch.where(logit < reference, doubt, favour) * (logit - reference) for logit in supports]
    return replace(
        weighting,
        logits=relative_logits([torch.zeros_like(reference), *leads]),
        ghost_penalties=[doubt * penalty for penalty in weighting.ghost_penalties],
        flow_shares=[favour * share for share in weighting.flow_shares],
        highlight_gain=favour * weighting.highlight_gain,
    )


def around_holes(weighting: Weighting, valid: np.ndarray) -> Weighting:
    """Where the reference holds no data, there is nothing to compare with, and the other frames are simply blended.

    `valid` is at working size, and true where it holds data.
    """
    height, width = weighting.highlight_gain.shape[2:]
    holes = np.pad(~valid, [(0, 2 * height - len(valid)), (0, 2 * width - valid.shape[1])]).view(np.uint8)
    keep = 1 - torch.from_numpy(cv2.dilate(holes, HOLE_MARGIN)[::2, ::2]).to(weighting.highlight_gain)
    cleared = weighting.part(lambda maps: maps * keep)
    return replace(cleared, ghost_penalties=weighting.ghost_penalties, noise_gain=weighting.noise_gain)

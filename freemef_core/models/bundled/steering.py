"""Change the network's weighting for smooth changes, the deghosting strength, and holes in the reference."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor

from ...device.channels import strongest
from .exposure import ramp
from .merge import Weighting
from .network import Encoded, relative_logits
from .unseen import clipped_in, grown

HOLE_MARGIN = np.ones((7, 7), np.uint8)  # at working size; the network's maps blur a hole's edge by about this much
# In the network's pixels: the square over which weights are evened out, and the one around an edge that is left alone.
WINDOW, EDGE_MARGIN = (17, 17), 5
EVEN_GAPS = 0.02, 0.01  # as a gap's departure from its surroundings falls over this range, it comes to be no edge
FORGIVEN = 0.75  # the share of the ghost penalty that goes there; the rest keeps stars and specks that moved


def without_mottling(weighting: Weighting, encoded: Encoded) -> Weighting:
    """Where a frame differs from the reference only smoothly, as under drifting clouds, its weight is made smooth too.

    The network wavers there with the noise, and each change of frame would draw a spot that no frame shows.
    """
    reference, *supports = weighting.logits
    unclipped = 1 - grown(clipped_in(encoded.evidence), EDGE_MARGIN)
    leads, penalties = [torch.zeros_like(reference)], []
    for logit, penalty, gap in zip(supports, weighting.ghost_penalties, encoded.gaps, strict=True):
        even = ramp(grown(strongest(_blurred(gap.float()).sub_(gap).abs_()), EDGE_MARGIN), *EVEN_GAPS).mul_(unclipped)
        lead = logit - reference
        leads.append(lead.lerp(_blurred(lead * even) / _blurred(even).add_(1e-6), even))
        penalties.append(penalty * (1 - FORGIVEN * even))
    return replace(weighting, logits=relative_logits(leads), ghost_penalties=penalties)


def _blurred(maps: Tensor) -> Tensor:
    planes = [cv2.blur(cv2.blur(plane, WINDOW), WINDOW) for plane in maps[0].cpu().numpy()]
    return torch.from_numpy(np.stack(planes)).to(maps)[None]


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

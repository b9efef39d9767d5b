"""What training minimises."""

import math

import torch
from torch import Tensor

from ..device.enlarge import enlarge
from ..models.bundled.merge import Exposure, merge
from ..models.bundled.network import WeighingNetwork
from .batches import Batch

MU = 5000
FOLLOW_COST = 2e-4  # the dense warp has to earn its place: it can bend straight lines


def objective(network: WeighingNetwork, batch: Batch, bfloat16: bool) -> tuple[Tensor, Tensor]:
    """The loss, and the crops' mean PSNR-mu."""
    with torch.autocast(batch.scale.device.type, torch.bfloat16, enabled=bfloat16):
        verdict = network.restore(network.fuse(batch.previews[0], batch.previews[1:], batch.scale))
    height, width = batch.radiance.shape[2:]
    rows, others = slice(0, height), [batch.softened]
    for views, follow in zip(batch.details[1:], verdict.follow, strict=True):
        # Fusing blends the two fields. Blending their pixels is close to that, and has a useful gradient.
        light = torch.lerp(views.camera.light, views.dense.light, enlarge(follow, 2, rows, width))
        others.append(Exposure.of(light, batch.clip, views.camera.gain, views.camera.valid))
    radiance, _ = merge(verdict, batch.details[0].camera, others, batch.least_gain, 2, rows)

    error = _mu_law(radiance * batch.least_gain) - _mu_law((batch.radiance * batch.least_gain).clamp(max=1))
    rms = (error.square().mean((1, 2, 3)) + 1e-7).sqrt()
    # A faint ghost and a little noise can have equal error, but only the ghost survives averaging.
    blotches = torch.nn.functional.avg_pool2d(error, 8).abs().mean()
    loss = rms.mean() + 0.3 * error.abs().mean() + 0.7 * blotches + FOLLOW_COST * torch.stack(verdict.follow).mean()
    return loss, -20 * rms.detach().log10().mean()


def _mu_law(light: Tensor) -> Tensor:
    return (1 + MU * light).log() / math.log(1 + MU)

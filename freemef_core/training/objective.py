"""What training minimises."""

import math

import torch
from torch import Tensor

from ..device.enlarge import enlarge
from ..models.bundled.exposure import Exposure
from ..models.bundled.merge import Merged, Weighting, lookup_tables, merge
from ..models.bundled.network import WeighingNetwork
from ..models.bundled.unseen import grown
from .batches import Batch

MU = 5000
CEILING = 1.4  # over the darkest frame's white. Brighter light only has to be guessed to be this bright
FLOW_COST = 2e-4  # the dense warp has to earn its place, since it can bend straight lines
MOTTLING_COST = 0.006  # on the maps' total variation: real frames differ a little, so weights that follow noise show
SEAM_COST, SEAM_SIDE = 1.5, 7  # on edges in the error near guessed pixels: a guess may be off, but must not be outlined
MERGE_SHARE = 0.25  # of the loss is on the plain merge, which is the result when denoising is off
L1_WEIGHT, BLOTCH_WEIGHT, BLOTCH_SIDE = 0.3, 0.7, 8


def objective(network: WeighingNetwork, batch: Batch, bfloat16: bool) -> tuple[Tensor, Tensor]:
    """The loss, and the crops' mean PSNR-mu."""
    with torch.autocast(batch.radiance.device.type, torch.bfloat16, enabled=bfloat16):
        scale = torch.full_like(batch.least_gain, batch.scale)
        weighting = network.weigh(network.fuse(batch.previews[0], batch.previews[1:], scale))
    window = slice(batch.window.start // 2, batch.window.stop // 2)
    weighting = weighting.part(lambda maps: maps[..., window, window])
    merged = merged_batch(weighting, batch)
    truth = batch.radiance.clamp(max=CEILING / batch.least_gain)
    texture = batch.texture * truth
    assert merged.noise is not None
    restored = network.restorer((merged.radiance + texture).clamp(min=0), merged.noise)
    plain_loss = picture_loss(merged.radiance * batch.least_gain, truth * batch.least_gain)[0]
    loss, psnr = picture_loss(restored * batch.least_gain, (truth + texture) * batch.least_gain)
    shares, weights = torch.cat(weighting.flow_shares, 1), torch.cat(weighting.logits, 1).exp()
    mottling = sum(maps.diff(dim=axis).abs().mean() for maps in (shares / 4, weights) for axis in (2, 3))
    seams = _seams(merged.radiance * batch.least_gain, truth * batch.least_gain, merged.guessed)
    costs = FLOW_COST * shares.mean() + MOTTLING_COST * mottling + SEAM_COST * seams
    return torch.lerp(loss, plain_loss, MERGE_SHARE) + costs, psnr


def merged_batch(weighting: Weighting, batch: Batch) -> Merged:
    height, width = batch.radiance.shape[2:]
    box, factor, frames = (slice(0, height), slice(0, width)), 2 * batch.scale, [batch.details[0].camera]
    for views, share in zip(batch.details[1:], weighting.flow_shares, strict=True):
        # Fusing blends the two fields. Blending their pixels is close to that, and has a useful gradient.
        light = torch.lerp(views.camera.light, views.dense.light, enlarge(share, factor, *box))
        frames.append(Exposure.of(light, views.camera.clip, views.camera.gain, views.camera.valid))
    tables = [
        lookup_tables(table, frame.gain, batch.least_gain, frame is frames[0])
        for table, frame in zip(batch.noise, frames, strict=True)
    ]
    return merge(weighting, frames, tables, factor, box, darker=len(frames))


def picture_loss(light: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """The loss on mu-law light (Kalantari and Ramamoorthi 2017) and the mean PSNR-mu, for white at 1."""
    error = _mu_law(light) - _mu_law(truth)
    rms = (error.square().mean((1, 2, 3)) + 1e-7).sqrt()
    # A faint ghost and a little noise can have equal error, but only the ghost survives averaging.
    blotches = torch.nn.functional.avg_pool2d(error, BLOTCH_SIDE).abs().mean()
    return rms.mean() + L1_WEIGHT * error.abs().mean() + BLOTCH_WEIGHT * blotches, -20 * rms.detach().log10().mean()


def _seams(light: Tensor, truth: Tensor, guessed: Tensor) -> Tensor:
    error, near = (_mu_law(light) - _mu_law(truth)).mean(1, keepdim=True), grown(guessed.detach(), SEAM_SIDE)
    return (error.diff(dim=2).abs() * near[:, :, 1:]).mean() + (error.diff(dim=3).abs() * near[..., 1:]).mean()


def _mu_law(light: Tensor) -> Tensor:
    return (1 + MU * light).log() / math.log(1 + MU)

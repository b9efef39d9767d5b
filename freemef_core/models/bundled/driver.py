"""Drive the bundled network: weigh the frames at working size, then merge them at full size."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from ...alignment.aligned import AlignedFrame
from ...alignment.bracket import Alignment
from ...alignment.warp import covered, positions, sample
from ...base.look import Look
from ...base.progress import Progress, part
from ...device.bands import over_bands
from ...device.compute import Compute
from ...device.enlarge import enlarge
from ...device.primaries import recolour
from ...image.frame import ExposureStack
from ...image.result import Result
from .merge import Exposure, merge
from .network import Encoded, Views, WeighingNetwork
from .steering import Steering, with_strength
from .verdicts import ExposureOf, around_holes, handing_down, keeping_texture


def encode(
    network: WeighingNetwork,
    stack: ExposureStack,
    alignments: Sequence[Alignment],
    compute: Compute,
    progress: Progress,
) -> Encoded:
    def supports() -> Iterator[Views]:
        for done, i in enumerate(stack.supports):
            progress(done / len(stack.supports))
            yield frame_views(stack, i, alignments[i], compute)

    reference = frame_views(stack, stack.reference, alignments[stack.reference], compute)
    return network.fuse(reference, supports(), compute.number(stack.scale))


def restore(
    network: WeighingNetwork,
    stack: ExposureStack,
    alignments: Sequence[Alignment],
    encoded: Encoded,
    steering: Steering,
    compute: Compute,
    progress: Progress,
) -> Result:
    reference, device = stack.frames[stack.reference], compute.device
    verdict = handing_down(network.restore(encoded), encoded.levels, stack.stops[: stack.reference])
    verdict = with_strength(verdict, steering.deghost if stack.supports else 0)
    if reference.is_unclipped:
        verdict = replace(verdict, lift=torch.zeros_like(verdict.lift))
    if reference.valid is not None:
        verdict = around_holes(verdict, reference.valid_at(stack.scale))
    follows = dict(zip(stack.supports, verdict.follow, strict=True))
    frames = [
        AlignedFrame(frame, _chosen_field(alignments[i], follows.get(i)), stack.scale, device)
        for i, frame in enumerate(stack.frames)
    ]
    exposures = [_exposure_of(stack, i, compute) for i in range(len(frames))]
    least_gain, mask = compute.number(2 ** stack.stops[0]), None
    if steering.mask is not None:
        mask = compute.tensor(steering.mask)
        # The dense warp would bend the masked frame's moment back into the reference's.
        forced = AlignedFrame(stack.frames[steering.frame], alignments[steering.frame].camera, stack.scale, device)
    verdict = keeping_texture(verdict, frames[stack.reference], exposures[stack.reference])
    linear = np.empty((3, *stack.size), np.float32)

    def merge_band(rows: slice) -> Tensor:
        own = exposures[stack.reference](*frames[stack.reference].read(rows))
        softened = own.softened(exposures[stack.reference](frames[stack.reference].pixels.softened(rows), None))
        others = chain([softened], (exposures[i](*frames[i].read(rows)) for i in stack.supports))
        radiance, weights = merge(verdict, own, others, least_gain, 2 * stack.scale, rows)
        grid = np.s_[0, 0, -rows.start % stack.scale :: stack.scale, :: stack.scale]
        sharp, soft, *rest = (weight[grid] for weight in weights)
        shares = torch.stack([*rest[: stack.reference], sharp + soft, *rest[stack.reference :]])
        shares /= shares.sum(0).clamp(min=1e-30)
        if mask is not None:
            only = exposures[steering.frame](*forced.read(rows))
            force = enlarge(mask, stack.scale, rows, stack.size[1]) * (1 if only.valid is None else only.valid)
            radiance = torch.lerp(radiance, only.light / only.gain, force)
            shares *= 1 - force[grid]
            shares[steering.frame] += force[grid]
        torch.from_numpy(linear[:, rows]).copy_(recolour(radiance, reference.primaries)[0])
        return shares.cpu()

    frame_map = torch.cat(over_bands(merge_band, stack.size, device, part(progress, 0.1, 1)), 1).numpy()
    ceiling = np.inf if reference.is_unclipped else 2 ** -stack.stops[0]
    return Result(
        linear.transpose(1, 2, 0), Look("natural"), stack.stops, frame_map, reference.rendering, ceiling=ceiling
    )


def _exposure_of(stack: ExposureStack, i: int, compute: Compute) -> ExposureOf:
    """What makes frame `i`'s light and validity into an exposure."""
    clip, gain = compute.tensor(stack.frames[i].clip[:, None, None]), compute.number(2 ** stack.stops[i])
    return lambda light, valid: Exposure.of(light, clip, gain, valid)


def frame_views(stack: ExposureStack, i: int, alignment: Alignment, compute: Compute) -> Views:
    preview, has_data = stack.previews[i], stack.frames[i].valid_at(stack.scale)
    extra = [(0, -side % WeighingNetwork.MULTIPLE) for side in preview.shape[:2]]

    def padded(array: np.ndarray) -> np.ndarray:
        return np.pad(array, extra + [(0, 0)] * (array.ndim - 2), mode="reflect")

    def exposure(pixels: np.ndarray, valid: np.ndarray) -> Exposure:
        light = stack.frames[i].light(padded(pixels))
        return _exposure_of(stack, i, compute)(compute.tensor(light), compute.tensor(padded(valid)))

    if i == stack.reference:
        camera = dense = exposure(preview, has_data)
    else:
        places = positions(alignment.camera), positions(alignment.dense)
        valid = np.logical_and(*(covered(preview.shape, where, has_data) for where in places))
        camera, dense = (exposure(sample(preview, where), valid) for where in places)
    return Views(camera, dense, compute.tensor(padded(alignment.parting())), compute.number(i == 0))


def _chosen_field(alignment: Alignment, follow: Tensor | None) -> np.ndarray:
    """The two warps as one. A faint preference for the dense warp counts as none, which keeps still scenes sharp."""
    if follow is None:
        return alignment.camera
    height, width = alignment.camera.shape[:2]
    share = (1.2 * enlarge(follow, 2, slice(0, height), width) - 0.1).clamp(0, 1)[0, 0, ..., None].cpu().numpy()
    return alignment.camera + share * (alignment.dense - alignment.camera)

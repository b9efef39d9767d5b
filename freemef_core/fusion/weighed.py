"""Drive the bundled network: weigh the frames at working size, then merge them at full size."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from ..alignment.bracket import Alignment
from ..alignment.warp import covered, positions, sample
from ..compute import Compute
from ..enlarge import bands, enlarge
from ..frame import ExposureStack
from ..merge import SOFTEN_HALO, Exposure, Verdict, merge, soften
from ..network.weighing import Encoded, Views, WeighingNetwork
from ..photometry.primaries import recolour
from ..progress import Progress, part
from ..result import Result
from .aligned import AlignedFrame
from .steering import Steering, with_strength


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
            yield _views(stack, i, alignments[i], compute)

    reference = _views(stack, stack.reference, alignments[stack.reference], compute)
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
    verdict = with_strength(network.restore(encoded), steering.deghost)
    fields = {i: _chosen_field(alignments[i], follow) for i, follow in zip(stack.supports, verdict.follow, strict=True)}
    frames = [
        AlignedFrame(frame, fields.get(i, alignments[i].camera), stack.scale) for i, frame in enumerate(stack.frames)
    ]
    # The dense warp would bend the masked frame's moment back into the reference's.
    forced = AlignedFrame(stack.frames[steering.frame], alignments[steering.frame].camera, stack.scale)
    mask = None if steering.mask is None else compute.tensor(steering.mask)
    reference = stack.frames[stack.reference]

    linear, frame_map = torch.empty(3, *stack.size), []
    for rows in bands(stack.size, compute.device, part(progress, 0.1, 1)):
        radiance, weights = _merge_band(stack, frames, verdict, rows, compute)
        grid = np.s_[0, 0, -rows.start % stack.scale :: stack.scale, :: stack.scale]
        own, softened, *others = (weight[grid] for weight in weights)
        shares = torch.stack([*others[: stack.reference], own + softened, *others[stack.reference :]])
        shares /= shares.sum(0).clamp(min=1e-30)
        if mask is not None:
            only = _exposure(stack, steering.frame, *forced.read(rows), compute)
            force = enlarge(mask, stack.scale, rows, stack.size[1]) * (1 if only.valid is None else only.valid)
            radiance = torch.lerp(radiance, only.light / only.gain, force)
            shares *= 1 - force[grid]
            shares[steering.frame] += force[grid]
        linear[:, rows] = recolour(radiance, reference.primaries)[0]
        frame_map.append(shares.cpu())
    return Result(
        linear.permute(1, 2, 0).numpy(), "natural", stack.stops, torch.cat(frame_map, 1).numpy(), reference.table[1]
    )


def _exposure(stack: ExposureStack, i: int, pixels: np.ndarray, valid: np.ndarray | None, compute: Compute) -> Exposure:
    """Frame `i`'s pixels as light with the reference's primaries."""
    frame, primaries = stack.frames[i], stack.frames[stack.reference].primaries
    light, gain = compute.tensor(frame.light(pixels)), compute.number(2 ** stack.stops[i])
    exposure = Exposure.of(
        light, compute.tensor(frame.clip[:, None, None]), gain, None if valid is None else compute.tensor(valid)
    )
    if np.array_equal(frame.primaries, primaries):
        return exposure
    converted = recolour(light, np.linalg.solve(primaries, frame.primaries)).clamp_(min=0)
    return Exposure(converted, exposure.level, gain, exposure.valid)


def _views(stack: ExposureStack, i: int, alignment: Alignment, compute: Compute) -> Views:
    preview, has_data = stack.previews[i], stack.frames[i].valid_at(stack.scale)
    extra = [(0, -side % WeighingNetwork.MULTIPLE) for side in preview.shape[:2]]

    def padded(array: np.ndarray) -> np.ndarray:
        return np.pad(array, extra + [(0, 0)] * (array.ndim - 2), mode="reflect")

    if i == stack.reference:
        camera = dense = _exposure(stack, i, padded(preview), padded(has_data), compute)
    else:
        places = positions(alignment.camera), positions(alignment.dense)
        valid = padded(np.logical_and(*(covered(preview.shape, where, has_data) for where in places)))
        camera, dense = (_exposure(stack, i, padded(sample(preview, where)), valid, compute) for where in places)
    return Views(camera, dense, compute.tensor(padded(alignment.parting())), compute.number(i == 0))


def _chosen_field(alignment: Alignment, follow: Tensor) -> np.ndarray:
    """The two warps as one. A faint preference for the dense warp counts as none, which keeps still scenes sharp."""
    height, width = alignment.camera.shape[:2]
    share = (1.2 * enlarge(follow, 2, slice(0, height), width) - 0.1).clamp(0, 1)[0, 0, ..., None].cpu().numpy()
    return alignment.camera + share * (alignment.dense - alignment.camera)


def _merge_band(
    stack: ExposureStack, frames: Sequence[AlignedFrame], verdict: Verdict, rows: slice, compute: Compute
) -> tuple[Tensor, list[Tensor]]:
    reference = _exposure(stack, stack.reference, *frames[stack.reference].read(rows), compute)

    def others() -> Iterator[Exposure]:
        top, pixels = max(rows.start - SOFTEN_HALO, 0), stack.frames[stack.reference].pixels
        blurred = soften(pixels[top : rows.stop + SOFTEN_HALO])[rows.start - top : rows.stop - top]
        yield reference.softened(_exposure(stack, stack.reference, blurred, None, compute))
        for i in stack.supports:
            yield _exposure(stack, i, *frames[i].read(rows), compute)

    return merge(verdict, reference, others(), compute.number(2 ** stack.stops[0]), 2 * stack.scale, rows)

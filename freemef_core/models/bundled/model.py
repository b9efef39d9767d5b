"""Take a bracket through the bundled network: weigh it at working size, then merge and restore it at full size."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ...alignment.aligned import AlignedFrame
from ...alignment.bracket import Alignment, aligned_previews
from ...alignment.warp import covered, positions, sample
from ...base.look import Look
from ...base.progress import Progress, part
from ...device.bands import over_bands
from ...device.compute import Compute
from ...device.enlarge import enlarge
from ...device.primaries import recolour
from ...image.frame import ExposureStack, shrink
from ...image.result import Result
from ...photometry.calibrate import recalibrated
from ...photometry.noise import measure_noise
from ..interface import Controls, Model
from .exposure import Exposure
from .merge import Weighting, merge, merge_order, noise_tables
from .network import Encoded, Views, WeighingNetwork
from .restoration import restore_in_place
from .steering import around_holes, with_strength
from .unseen import guess_hidden

WEIGHED, MERGED = 0.1, 0.6  # the shares of the decoding's time that have passed by then

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class _Planes:
    """The merge's outputs, on the CPU."""

    radiance: np.ndarray  # (3, height, width), in the frames' primaries
    noise: np.ndarray  # see `Merged.noise`
    shares: np.ndarray  # (frames + 1, h, w) at working size: each frame's share, and then the share that is guessed
    valid: np.ndarray | None


class BundledModel(WeighingNetwork, Model):
    def memory_needed(self, pixels: int) -> int:
        """The working size and the bands are bounded, so the frames' size is moot."""
        return 2**30

    def calibrate(self, stack: ExposureStack, alignments: Sequence[Alignment]) -> ExposureStack:
        return recalibrated(stack, *aligned_previews(stack, alignments))

    def encode(
        self, stack: ExposureStack, alignments: Sequence[Alignment], compute: Compute, progress: Progress
    ) -> Encoded:
        def views() -> Iterator[Views]:
            for done, i in enumerate(merge_order(len(stack.frames), stack.reference)):
                progress(done / len(stack.frames))
                yield frame_views(stack, i, alignments[i], compute)

        return self.fuse(next(frames := views()), frames, compute.number(stack.scale))

    def decode(
        self,
        stack: ExposureStack,
        alignments: Sequence[Alignment],
        state: Encoded,
        controls: Controls,
        compute: Compute,
        progress: Progress,
    ) -> Result:
        reference = stack.frames[stack.reference]
        weighting = with_strength(self.weigh(state), controls.deghost if stack.supports else 0)
        weighting = replace(weighting, noise_gain=weighting.noise_gain * controls.denoise**2)
        if reference.is_unclipped:
            weighting = replace(weighting, highlight_gain=torch.zeros_like(weighting.highlight_gain))
        if reference.valid is not None:
            weighting = around_holes(weighting, reference.valid_at(stack.scale))
        planes = _merged(stack, alignments, weighting, compute, part(progress, WEIGHED, MERGED))
        if controls.mask is not None:
            _take_area(planes, stack, controls.mask_frame, alignments[controls.mask_frame], controls.mask, compute)
        if controls.denoise and stack.supports:  # in a frame on its own, noise cannot be told from texture
            restore_in_place(self.restorer, planes.radiance, planes.noise, part(progress, MERGED, 1))
        is_grey = all(np.ptp(pixels[::4, ::4], axis=2).max() == 0 for pixels in stack.previews)
        _recolour_in_place(planes.radiance, np.full((3, 3), 1 / 3) if is_grey else reference.primaries)
        return Result(
            planes.radiance.transpose(1, 2, 0),
            Look("natural"),
            stack.stops,
            planes.shares[:-1],
            reference.rendering,
            ceiling=np.inf if reference.is_unclipped else float(stack.frames[0].clip.min()) * 2 ** -stack.stops[0],
            valid=planes.valid,
            guessed=planes.shares[-1] * np.float32(not reference.is_unclipped),
        )


def _merged(
    stack: ExposureStack,
    alignments: Sequence[Alignment],
    weighting: Weighting,
    compute: Compute,
    progress: Progress,
) -> _Planes:
    order, scale, (height, width) = merge_order(len(stack.frames), stack.reference), stack.scale, stack.size
    noises = measure_noise(stack.frames, [alignment.camera for alignment in alignments], scale)
    log.info("Noise of the reference: %s", noises[stack.reference])
    tables = torch.from_numpy(noise_tables(stack.frames, noises)[order, None]).to(compute.device).unbind()
    fields = [_blended_field(alignments[i], share) for i, share in zip(order[1:], weighting.flow_shares, strict=True)]
    frames = [
        _Reader(stack, i, field, compute)
        for i, field in zip(order, [alignments[order[0]].camera, *fields], strict=True)
    ]
    least_gain = compute.number(2 ** stack.stops[0])
    radiance, noise = np.empty((3, height, width), np.float32), np.empty((-(-height // 2), -(-width // 2)), np.float32)
    valid = None if stack.frames[stack.reference].valid is None else np.empty((height, width), np.uint8)

    def merge_band(rows: slice) -> Tensor:
        merged = merge(weighting, (f.read(rows) for f in frames), tables, least_gain, 2 * scale, rows, stack.reference)
        grid = np.s_[0, 0, -rows.start % scale :: scale, ::scale]
        shares = torch.stack([merged.weights[order.index(i)][grid] for i in range(len(order))])
        shares = torch.cat([shares / merged.total[grid].clamp(min=1e-30), merged.guessed[grid][None]])
        torch.from_numpy(radiance[:, rows]).copy_(merged.radiance[0])
        torch.from_numpy(noise[(rows.start + 1) // 2 : (rows.stop + 1) // 2]).copy_(merged.noise[0, 0])
        if valid is not None:
            torch.from_numpy(valid[rows]).copy_(merged.total[0, 0] > 0)
        return shares.cpu()

    shares = torch.cat(over_bands(merge_band, stack.size, compute.device, progress), 1).numpy()
    return _Planes(radiance, noise, shares, None if valid is None or valid.all() else valid)


def _take_area(
    planes: _Planes, stack: ExposureStack, i: int, alignment: Alignment, mask: np.ndarray, compute: Compute
) -> None:
    """Show frame `i` alone where the mask is 1, in place.

    What it clips is left to the merge. Where the merge is darker than that, it shows another moment, no frame saw this
    one, and the surroundings are spread inwards.
    """
    scale, width = stack.scale, stack.size[1]
    # The dense warp would bend the masked frame's moment back into the reference's.
    chosen = _Reader(stack, i, alignment.camera, compute)
    small = frame_views(stack, i, alignment, compute).camera.part(lambda maps: maps[..., : len(mask), : mask.shape[1]])
    merged = compute.tensor(np.stack([shrink(plane, scale) for plane in planes.radiance]))
    maps = torch.cat([compute.tensor(mask), *guess_hidden(small, merged)], 1)

    def take_band(rows: slice) -> None:
        only, band = chosen.read(rows), torch.from_numpy(planes.radiance[None, :, rows])
        area, hidden, guess = enlarge(maps, scale, rows, width).split([1, 1, 3], 1)
        area = area * (1 if only.valid is None else only.valid)
        own, clipped = only.light / only.gain, only.clipping() * (i > 0)
        taken, guessed = area * (1 - clipped), area * clipped * hidden
        light = band.to(compute.device)
        band.copy_(light + taken * (own - light) + guessed * (guess.maximum(own) - light))
        grid = np.s_[0, 0, -rows.start % scale :: scale, ::scale]
        shares = torch.from_numpy(planes.shares[:, -(-rows.start // scale) : -(-rows.stop // scale)])
        replaced = (taken + guessed)[grid].cpu()
        shares *= 1 - replaced
        shares[i] += replaced
        shares[-1] += guessed[grid].cpu()

    over_bands(take_band, stack.size, compute.device)


def _recolour_in_place(radiance: np.ndarray, primaries: np.ndarray) -> None:
    def recolour_band(rows: slice) -> None:
        band = torch.from_numpy(radiance[None, :, rows])
        band.copy_(recolour(band, primaries))

    if not np.array_equal(primaries, np.eye(3)):
        over_bands(recolour_band, radiance.shape[1:], torch.device("cpu"))


class _Reader:
    """One frame of a stack at full size, under a field that is at working size."""

    def __init__(self, stack: ExposureStack, i: int, field: np.ndarray, compute: Compute) -> None:
        self.frame = AlignedFrame(stack.frames[i], field, stack.scale, compute.device)
        self.clip, self.gain = _clip_and_gain(stack, i, compute)

    def read(self, rows: slice) -> Exposure:
        light, valid = self.frame.read(rows)
        return Exposure.of(light, self.clip, self.gain, valid)


def _clip_and_gain(stack: ExposureStack, i: int, compute: Compute) -> tuple[Tensor, Tensor]:
    return compute.tensor(stack.frames[i].clip[:, None, None]), compute.number(2 ** stack.stops[i])


def frame_views(stack: ExposureStack, i: int, alignment: Alignment, compute: Compute) -> Views:
    """Frame `i` at working size under both of its warps, padded to the network's multiple."""
    preview, has_data = stack.previews[i], stack.frames[i].valid_at(stack.scale)
    extra = [(0, -side % WeighingNetwork.MULTIPLE) for side in preview.shape[:2]]

    def padded(array: np.ndarray) -> np.ndarray:
        return np.pad(array, extra + [(0, 0)] * (array.ndim - 2), mode="reflect")

    def exposure(pixels: np.ndarray, valid: np.ndarray) -> Exposure:
        light = compute.tensor(stack.frames[i].light(padded(pixels)))
        return Exposure.of(light, *_clip_and_gain(stack, i, compute), compute.tensor(padded(valid)))

    if i == stack.reference:
        camera = dense = exposure(preview, has_data)
    else:
        places = positions(alignment.camera), positions(alignment.dense)
        valid = np.logical_and(*(covered(preview.shape, where, has_data) for where in places))
        camera, dense = (exposure(sample(preview, where), valid) for where in places)
    return Views(camera, dense, compute.tensor(padded(alignment.flow_length())), compute.number(i == 0))


def _blended_field(alignment: Alignment, flow_share: Tensor) -> np.ndarray:
    height, width = alignment.camera.shape[:2]
    share = enlarge(flow_share, 2, slice(0, height), width)[0, 0, ..., None].cpu().numpy()
    return alignment.camera + share * (alignment.dense - alignment.camera)

"""Take a bracket through the bundled network: weigh it at working size, then merge and restore it at full size."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from ...alignment.bracket import Alignment, aligned_previews
from ...alignment.warp import covered, positions, sample
from ...base.look import Look
from ...base.progress import Progress, part, silent
from ...device.bands import over_bands
from ...device.channels import recolour
from ...device.compute import Compute
from ...image.frame import ExposureStack
from ...image.result import Result
from ...photometry.calibrate import recalibrated
from ..interface import Controls, Model
from .exposure import Exposure
from .masked_area import take_area
from .merge import Weighting, merge_order
from .merging import merged_bracket
from .network import Encoded, Views, WeighingNetwork
from .restoration import remove_noise
from .steering import around_holes, with_strength, without_mottling

WEIGHED, MERGED = 0.1, 0.6  # the shares of the decoding's time that have passed by then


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
        weighting = with_strength(without_mottling(self.weigh(state), state), controls.deghost if stack.supports else 0)
        if not controls.denoise or not stack.supports:  # in a frame on its own, noise cannot be told from texture
            weighting = replace(weighting, noise_gain=None)
        if reference.is_unclipped:
            weighting = replace(weighting, highlight_gain=torch.zeros_like(weighting.highlight_gain))
        if reference.valid is not None:
            weighting = around_holes(weighting, reference.valid_at(stack.scale))
        if controls.on_draft is not None and stack.scale > 1:
            draft = replace(weighting, noise_gain=None)
            controls.on_draft(self._result(stack.at_working_size(), alignments, draft, controls, compute, silent))
        return self._result(stack, alignments, weighting, controls, compute, progress)

    def _result(
        self,
        stack: ExposureStack,
        alignments: Sequence[Alignment],
        weighting: Weighting,
        controls: Controls,
        compute: Compute,
        progress: Progress,
    ) -> Result:
        reference = stack.frames[stack.reference]
        planes = merged_bracket(stack, alignments, weighting, compute, part(progress, WEIGHED, MERGED))
        if controls.mask is not None:
            take_area(planes, stack, controls.mask_frame, alignments[controls.mask_frame], controls.mask, compute)
        if planes.noise is not None:
            remove_noise(
                self.restorer,
                planes.radiance,
                planes.noise,
                controls.denoise,
                stack.scale > 1,
                part(progress, MERGED, 1),
            )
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


def _recolour_in_place(radiance: np.ndarray, primaries: np.ndarray) -> None:
    def recolour_band(rows: slice) -> None:
        band = torch.from_numpy(radiance[None, :, rows])
        band.copy_(recolour(band, primaries))

    if not np.array_equal(primaries, np.eye(3)):
        over_bands(recolour_band, radiance.shape[1:], torch.device("cpu"))


def frame_views(stack: ExposureStack, i: int, alignment: Alignment, compute: Compute) -> Views:
    """Frame `i` at working size under both of its warps, padded to the network's multiple."""
    preview, has_data = stack.previews[i], stack.frames[i].valid_at(stack.scale)
    extra = [(0, -side % WeighingNetwork.MULTIPLE) for side in preview.shape[:2]]

    def padded(array: np.ndarray) -> np.ndarray:
        return np.pad(array, extra + [(0, 0)] * (array.ndim - 2), mode="reflect")

    def exposure(pixels: np.ndarray, valid: np.ndarray) -> Exposure:
        light = compute.tensor(stack.frames[i].light(padded(pixels)))
        clip, gain = compute.tensor(stack.frames[i].clip[:, None, None]), compute.number(2 ** stack.stops[i])
        return Exposure.of(light, clip, gain, compute.tensor(padded(valid)))

    if i == stack.reference:
        camera = dense = exposure(preview, has_data)
    else:
        places = positions(alignment.camera), positions(alignment.dense)
        valid = np.logical_and(*(covered(preview.shape, where, has_data) for where in places))
        camera, dense = (exposure(sample(preview, where), valid) for where in places)
    return Views(camera, dense, compute.tensor(padded(alignment.flow_length())), compute.number(i == 0))

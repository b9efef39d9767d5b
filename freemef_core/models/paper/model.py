"""Take a bracket through the paper's network, which turns the frames' own pixels into a finished picture."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ...alignment.aligned import AlignedFrame
from ...alignment.bracket import Alignment
from ...base.errors import FreeMEFError
from ...base.look import Look
from ...base.progress import Progress
from ...device.bands import over_bands
from ...device.channels import recolour
from ...device.compute import Compute
from ...image import srgb
from ...image.frame import ExposureStack
from ...image.result import Result
from ...photometry.encoding import as_srgb
from ..interface import Controls, Model
from .network import PictureNetwork

_STILL = np.zeros((1, 1, 2), np.float32)


class PaperModel(PictureNetwork, Model):
    def memory_needed(self, pixels: int) -> int:
        """The last stages keep about 250 full-size channels."""
        return 2**31 + 250 * 4 * pixels

    def encode(
        self, stack: ExposureStack, alignments: Sequence[Alignment], compute: Compute, progress: Progress
    ) -> Tensor:
        def supports() -> Iterator[Tensor]:
            for done, i in enumerate(stack.supports):
                progress(done / len(stack.supports))
                yield _input(stack, i, alignments[i].camera, compute)

        return self.fuse(_input(stack, stack.reference, _STILL, compute), supports())

    def decode(
        self,
        stack: ExposureStack,
        alignments: Sequence[Alignment],
        state: Tensor,
        controls: Controls,
        compute: Compute,
        progress: Progress,
    ) -> Result:
        if controls.deghost != 1 or controls.denoise != 1 or controls.mask is not None:
            raise FreeMEFError("This model has no frame weights for a mask or strength to steer. Use the bundled one.")
        reference, (height, width) = stack.frames[stack.reference], stack.size
        picture = self.restore(_input(stack, stack.reference, _STILL, compute), state, progress)
        linear = torch.from_numpy(srgb.decode(picture[..., :height, :width].clamp(0, 1).contiguous().cpu().numpy()))
        if not reference.is_calibrated:
            linear = recolour(linear, reference.primaries)
        return Result(linear[0].permute(1, 2, 0).numpy(), Look("none"), stack.stops)


def _input(stack: ExposureStack, i: int, field: np.ndarray, compute: Compute) -> Tensor:
    """A frame's values in 0..1, aligned, and padded by reflection."""
    frame = as_srgb(stack.frames[i]) if stack.frames[i].is_calibrated else stack.frames[i]
    values = np.tile(np.linspace(0, 1, frame.table.shape[1], dtype=np.float32), (3, 1))
    aligned = AlignedFrame(replace(frame, table=values), field, stack.scale, compute.device)
    whole = torch.cat(
        over_bands(lambda rows: aligned.read((rows, slice(0, stack.size[1])))[0], stack.size, compute.device), 2
    )
    for axis, side in enumerate(stack.size, 2):
        places = np.pad(np.arange(side), (0, -side % PictureNetwork.MULTIPLE), mode="reflect")
        whole = whole.index_select(axis, torch.from_numpy(places).to(compute.device))
    return whole.contiguous(memory_format=torch.channels_last)

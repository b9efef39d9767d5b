"""Drive the authors' network, which takes the frames' pixels as they are and gives a finished picture."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from ..alignment.bracket import Alignment
from ..compute import Compute
from ..frame import ExposureStack
from ..network.picture import PictureNetwork
from ..photometry import srgb
from ..photometry.matches import unit_values
from ..photometry.primaries import recolour
from ..progress import Progress
from ..result import Result
from .aligned import AlignedFrame


def encode(
    network: PictureNetwork, stack: ExposureStack, alignments: Sequence[Alignment], compute: Compute, progress: Progress
) -> Tensor:
    def supports() -> Iterator[Tensor]:
        for done, i in enumerate(stack.supports):
            progress(done / len(stack.supports))
            pixels, _ = AlignedFrame(stack.frames[i], alignments[i].camera, stack.scale).read(slice(0, stack.size[0]))
            yield _padded(pixels, compute)

    return network.fuse(_padded(stack.frames[stack.reference].pixels, compute), supports())


def restore(
    network: PictureNetwork, stack: ExposureStack, state: Tensor, compute: Compute, progress: Progress
) -> Result:
    reference, (height, width) = stack.frames[stack.reference], stack.size
    picture = network.restore(_padded(reference.pixels, compute), state, progress)[..., :height, :width].clamp(0, 1)
    linear = recolour(torch.from_numpy(srgb.decode(picture.cpu().numpy())), reference.primaries)
    return Result(linear[0].permute(1, 2, 0).numpy(), "none", stack.stops)


def _padded(pixels: np.ndarray, compute: Compute) -> Tensor:
    extra = [(0, -side % PictureNetwork.MULTIPLE) for side in pixels.shape[:2]]
    return compute.tensor(unit_values(np.pad(pixels, [*extra, (0, 0)], mode="reflect"))).permute(0, 3, 1, 2)

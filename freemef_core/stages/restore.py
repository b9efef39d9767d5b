"""Stage 3: the guided U-Net, and the full-size result."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from ..base.errors import FreeMEFError
from ..base.progress import Progress, silent
from ..device.memory import retrying
from ..files.formats import StrPath
from ..image.result import Result
from ..models.bundled import driver as weighed
from ..models.bundled.network import Encoded
from ..models.bundled.steering import steering
from ..models.paper import driver as direct
from ..models.paper.network import PictureNetwork
from .align import Fused


def guided_restore(
    fused: Fused,
    *,
    deghost: float = 1,
    mask: StrPath | np.ndarray | None = None,
    mask_frame: StrPath | None = None,
    progress: Progress = silent,
) -> Result:
    """Restore the reference under the fused state's guidance, on the device that made that state.

    `deghost` runs from 0, which blends every frame, to 2, which keeps to the reference at the least doubt.
    Where `mask` is white, only the file named by `mask_frame` is used, or else the reference. The mask is a
    picture file or a (height, width) array, at any size with the frames' shape.
    """
    stack, compute = fused.stack, fused.compute
    model, state = fused.model.to(compute.device), fused.state.to(compute.device)
    with compute.running():
        if isinstance(model, PictureNetwork):
            if deghost != 1 or mask is not None or mask_frame is not None:
                raise FreeMEFError(
                    "This model has no frame weights for a mask or strength to steer. Use the bundled one."
                )
            assert isinstance(state, Tensor)
            result = retrying(lambda: direct.restore(model, stack, state, compute, progress))
        else:
            assert isinstance(state, Encoded)
            controls = steering(stack, deghost, mask, mask_frame)
            result = retrying(
                lambda: weighed.restore(model, stack, fused.alignments, state, controls, compute, progress)
            )
    reference = stack.frames[stack.reference]
    return replace(
        result,
        metadata=reference.metadata,
        notices=stack.notices,
        profile=reference.profile,
        reference=stack.reference,
        sources=stack.sources,
    )

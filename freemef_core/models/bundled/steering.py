"""The user's say over the bundled network's weights, for the rare miss."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch

from ...base.errors import FreeMEFError
from ...files.read import read_frames
from ...image.frame import ExposureStack, unit_values
from .merge import Verdict
from .network import relative_logits


@dataclass(frozen=True, eq=False)
class Steering:
    deghost: float = 1
    mask: np.ndarray | None = None  # at working size, 1 where only one frame is to be used
    frame: int = 0  # that frame


def steering(
    stack: ExposureStack,
    deghost: float,
    mask: str | os.PathLike[str] | np.ndarray | None,
    frame: str | os.PathLike[str] | None,
) -> Steering:
    """Check the controls, and bring the mask to working size."""
    if not 0 <= deghost <= 2:
        raise FreeMEFError(f"The deghosting strength cannot be {deghost}. Use 0 to 2.")
    if mask is None:
        if frame is not None:
            raise FreeMEFError("A frame is named for the mask, but there is no mask. Give one.")
        return Steering(deghost)
    names = [f.name for f in stack.frames]
    if frame is not None and names.count(Path(frame).name) != 1:
        raise FreeMEFError(f"The mask's frame {frame} does not name one of the frames. Use one of: {', '.join(names)}.")
    values = _mask_values(mask)
    height, width = stack.previews[0].shape[:2]
    if (
        values.ndim != 2
        or abs(values.shape[0] * width - values.shape[1] * height) > 0.02 * values.shape[0] * width + width
    ):
        raise FreeMEFError(
            f"The mask is not shaped like the frames, {stack.size[1]} x {stack.size[0]}. Paint it on one of them."
        )
    small = cv2.resize(values, (width, height), interpolation=cv2.INTER_AREA)
    return Steering(deghost, small, stack.reference if frame is None else names.index(Path(frame).name))


def _mask_values(mask: str | os.PathLike[str] | np.ndarray) -> np.ndarray:
    if isinstance(mask, np.ndarray):
        return unit_values(mask) if mask.dtype.kind == "u" else np.nan_to_num(mask.astype(np.float32)).clip(0, 1)
    painted = read_frames([Path(mask)])[0]
    return unit_values(painted.pixels[..., 1]) * np.float32(1 if painted.valid is None else painted.valid)


def with_strength(verdict: Verdict, deghost: float) -> Verdict:
    """Above 1, doubts about a frame count for more. At 0 the network has no say, and every frame is blended."""
    if deghost == 1:
        return verdict
    mild, stern = min(deghost, 1), deghost**2
    softened, *supports = verdict.others
    advantages = [maps[:, :1] - verdict.reference for maps in supports]
    scaled = [torch.where(advantage < 0, stern * advantage, mild * advantage) for advantage in advantages]
    unsoftened = softened[:, :1] - verdict.reference - 20 * (1 - mild)
    reference, *trust = relative_logits([torch.zeros_like(verdict.reference), unsoftened, *scaled])
    wariness = [softened[:, 1:], *(maps[:, 1:] * stern for maps in supports)]
    others = [torch.cat(pair, 1) for pair in zip(trust, wariness, strict=True)]
    return replace(
        verdict, reference=reference, others=others, follow=[mild * f for f in verdict.follow], lift=mild * verdict.lift
    )

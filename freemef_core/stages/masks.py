"""Masks of what moved, what is extreme and what no frame saw. They are float32 in 0..1, at the frames' full size."""

from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np
import torch

from ..base.errors import FreeMEFError
from ..device.compute import Compute
from ..files.orientation import upright
from ..image.result import Result
from ..models.bundled.exposure import Composite, Exposure
from ..models.bundled.merging import Reader
from ..models.bundled.model import frame_views
from .align import Fused

MOTION = 0.02, 0.04  # the differences, in square roots of level, over which the motion mask rises
BRIGHT, DARK = (0.8, 1.0), (0.012, 0.004)  # the levels over which the extreme mask rises
_GLANCE = 32, 32  # the size at which two pictures are compared to tell which way up one is
_CPU = Compute(torch.device("cpu"))


def motion_mask(fused: Fused) -> np.ndarray:
    """Where any frame still differs from the reference once the camera's own motion is undone."""
    stack = fused.stack.at_working_size()
    whole = slice(0, stack.size[0]), slice(0, stack.size[1])

    def aligned(i: int) -> Exposure:
        return Reader(stack.frames[i], stack.stops[i], fused.alignments[i].camera, 1, _CPU).read(whole)

    reference, strongest = Composite.of(aligned(stack.reference), is_clipped=False), np.zeros(stack.size, np.float32)
    for frame in map(aligned, stack.supports):
        gap = reference.difference(frame).sqrt_() * (1 if frame.valid is None else frame.valid)
        strongest = np.maximum(strongest, cv2.GaussianBlur(gap[0, 0].numpy(), (0, 0), 2))
    return _full_size(fused, _between(strongest, *MOTION))


def extreme_mask(fused: Fused) -> np.ndarray:
    """The paper's extreme regions: where the reference is clipped or nearly black, and the other frames must guide."""
    stack = fused.stack
    level = frame_views(stack, stack.reference, fused.alignments[stack.reference], _CPU).camera.level[0, 0].numpy()
    return _full_size(fused, np.maximum(_between(level, *BRIGHT), _between(level, *DARK)))


def guessed_mask(result: Result) -> np.ndarray:
    """Where no frame saw the scene: each one is clipped there, or was not used, or holds no data."""
    small = np.zeros((1, 1), np.float32) if result.guessed is None else result.guessed.clip(0, 1)
    guessed = cv2.resize(small, result.size[::-1], interpolation=cv2.INTER_LINEAR)
    return guessed if result.valid is None else np.maximum(guessed, result.valid == 0)


def laid_over(under: Result, top: Result, mask: np.ndarray) -> Result:
    """Two results of one bracket, with `top` showing where the mask is 1. The mask is float32, at any size."""
    if (under.size, under.stops) != (top.size, top.stops) or under.frame_map is None:
        raise FreeMEFError("The earlier result is of other frames or settings. Make both from one Align + RSSM.")

    def mixed(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray:
        assert first is not None
        assert second is not None
        share, out = cv2.resize(mask, first.shape[:-3:-1], interpolation=cv2.INTER_LINEAR), np.empty_like(first)
        start, end, weight = map(torch.from_numpy, (first, second, share))
        return torch.lerp(start, end, weight, out=torch.from_numpy(out)).numpy()

    return replace(
        under,
        linear=mixed(under.linear.transpose(2, 0, 1), top.linear.transpose(2, 0, 1)).transpose(1, 2, 0),
        frame_map=mixed(under.frame_map, top.frame_map),
        guessed=mixed(under.guessed, top.guessed),
    )


def turned_to_fit(mask: np.ndarray, ground: np.ndarray, scene: np.ndarray, orientations: Iterable[int]) -> np.ndarray:
    """Turn a mask that may have been painted in an editor that ignores EXIF orientation.

    `ground` is the RGBA picture that it was painted on, and `scene` is an upright RGB picture at any exposure. The
    mask gets whichever of these orientations, or none, makes the two most alike by Spearman's correlation.
    """
    target = cv2.resize(scene, _GLANCE, interpolation=cv2.INTER_AREA).mean(2)

    def fit(orientation: int) -> tuple[bool, float]:
        turned = upright(ground, orientation)
        glance = cv2.resize(turned, _GLANCE, interpolation=cv2.INTER_AREA)
        seen = glance[..., 3] == glance[..., 3].max()  # what is under the paint may have been blacked out
        own, other = (np.searchsorted(np.sort(v), v) for v in (glance[..., :3].mean(2)[seen], target[seen]))
        has_shape = np.sign(turned.shape[0] - turned.shape[1]) == np.sign(scene.shape[0] - scene.shape[1])
        return bool(has_shape), float(np.corrcoef(own, other)[0, 1]) if own.any() and other.any() else 0

    return upright(mask, max(sorted({1, *orientations}), key=fit))


def _between(x: np.ndarray, start: float, end: float) -> np.ndarray:
    return (x - start) / (end - start)


def _full_size(fused: Fused, padded: np.ndarray) -> np.ndarray:
    height, width = fused.stack.previews[0].shape[:2]
    return cv2.resize(padded[:height, :width].clip(0, 1), fused.stack.size[::-1], interpolation=cv2.INTER_LINEAR)

"""Choose the frame whose moment and geometry the result keeps."""

from itertools import pairwise

import cv2
import numpy as np

from ..image.frame import ExposureStack

# Costs are relative to that of a frame that is all noise. A clipped area costs more than its share as it grows,
# since wide ones leave alignment nothing to hold on to, and hide whole things that moved.
CLIPPED_COST, WIDELY_CLIPPED_COST, MISSING_COST, OFF_CENTRE_COST, SHARPNESS_GAIN = 1.2, 4, 2, 0.35, 0.5
NOISY_LEVEL = 0.025  # a pixel at this share of the clipping level counts as half noise
EQUALLY_SHARP = 0.2  # log ratios of edge strength up to this come from noise and the curve


def best_reference(stack: ExposureStack) -> int:
    """A sharp frame that loses little to clipping and noise."""
    step = max(1, max(stack.previews[0].shape) // 500)
    levels = [
        (frame.light(np.ascontiguousarray(pixels[::step, ::step])) / frame.clip[:, None, None]).max(0)
        for frame, pixels in zip(stack.frames, stack.previews, strict=True)
    ]
    # Where things move, clipping in the reference is lost for good, while noise is only ugly.
    clipped = np.array([(level >= 1).mean() for level in levels])
    noisy = np.array([(NOISY_LEVEL / (NOISY_LEVEL + level)).mean() for level in levels])
    missing = np.array([0 if frame.valid is None else (frame.valid == 0).mean() for frame in stack.frames])
    pairs = zip(pairwise(levels), np.diff(stack.stops), strict=True)
    sharpness = np.cumsum([0, *(_sharpness_gain(dark, bright, step) for (dark, bright), step in pairs)])
    # From the middle of the bracket, every other frame is near enough to be compared and aligned.
    off_centre = np.abs(np.subtract(stack.stops, (stack.stops[0] + stack.stops[-1]) / 2)) / max(np.ptp(stack.stops), 4)
    lost = CLIPPED_COST * clipped + WIDELY_CLIPPED_COST * clipped**2 + MISSING_COST * missing
    return int(np.argmin(lost + noisy + OFF_CENTRE_COST * off_centre - SHARPNESS_GAIN * sharpness))


def _sharpness_gain(dark: np.ndarray, bright: np.ndarray, stops: float) -> float:
    """Log ratio of the two frames' strongest edges, in the range that they share. Small ratios count as none."""
    strengths = []
    for level in (dark * np.float32(2**stops), bright):
        smooth = cv2.GaussianBlur(np.sqrt(level.clip(0.05, 1)), (3, 3), 0)
        strengths.append(np.sqrt(np.mean(cv2.Laplacian(smooth, cv2.CV_32F) ** 4)) ** 0.5 + 0.005)
    ratio = np.log(strengths[1] / strengths[0])
    return float(ratio - np.clip(ratio, -EQUALLY_SHARP, EQUALLY_SHARP))

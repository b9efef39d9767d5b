"""Align every frame of a bracket to the reference, at working size."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..base.progress import Progress, silent
from ..base.threads import in_threads
from ..image.frame import ExposureStack, Frame, unit_values
from .camera import camera_field
from .flow import residual_flow
from .warp import covered, positions, sample

MIN_SIDE = 32  # optical flow needs a few patches each way
NOISE_FLOOR = 0.004  # of a frame's white
NEAR_WHITE = 0.95
BLANK_BELOW, BLANK_ABOVE = 0.06, 0.8  # below this value and above this level, a frame shows flow too little


@dataclass(frozen=True, eq=False)
class Alignment:
    """Two answers to where a frame's content lies, as fields at working size."""

    camera: np.ndarray  # follows the camera alone, so it holds where the reference is clipped
    dense: np.ndarray  # follows parallax and moving things too, and can be wrong where they hide each other

    def flow_length(self) -> np.ndarray:
        """The distance between the two, in pixels."""
        x, y = cv2.split(self.dense - self.camera)
        return np.sqrt(x * x + y * y)  # cv2.magnitude rounds differently from run to run


def no_alignment(stack: ExposureStack) -> list[Alignment]:
    still = np.zeros((*stack.previews[0].shape[:2], 2), np.float32)
    return [Alignment(still, still)] * len(stack.frames)


def align_bracket(stack: ExposureStack, progress: Progress = silent) -> list[Alignment]:
    """Work outwards from the reference, each way.

    Far exposures share little with the reference, so each frame is matched against an anchor: the
    reference, with what it lost to clipping or noise filled in from the frames already aligned.
    """
    alignments = no_alignment(stack)
    if min(stack.previews[0].shape[:2]) < MIN_SIDE:
        return alignments
    whites = [float(frame.clip.min()) * 2**-stop for frame, stop in zip(stack.frames, stack.stops, strict=True)]

    def radiance(i: int) -> np.ndarray:
        return stack.frames[i].light(stack.previews[i]) * np.float32(2 ** -stack.stops[i])

    reference = radiance(stack.reference)
    level = (reference / stack.frames[stack.reference].clip[:, None, None]).max(0)
    value = cv2.blur(unit_values(stack.previews[stack.reference][..., 1]), (5, 5))
    blanks = {-1: level > BLANK_ABOVE, 1: value < BLANK_BELOW}
    ends, anchors = {-1: -1, 1: len(whites)}, {-1: reference, 1: reference}

    def align(i: int) -> None:
        direction = 1 if i > stack.reference else -1
        previous, current, anchor = i - direction, radiance(i), anchors[direction]
        shared = NOISE_FLOOR * max(whites[i], whites[previous]), min(whites[i], whites[previous])
        target, moving = _comparable(anchor, current, *shared)
        alignments[i] = _align_pair(target, moving, alignments[previous].camera, blanks[direction])
        if i + direction != ends[direction]:
            where = positions(alignments[i].camera)
            warped = np.stack([sample(plane, where, cv2.INTER_LINEAR) for plane in current])
            if direction < 0:
                anchors[-1] = np.where(anchor > NEAR_WHITE * whites[previous], np.maximum(anchor, warped), anchor)
            else:
                anchors[1] = np.where(np.maximum(anchor, warped) < 2 * shared[0], warped, anchor)

    farthest = max(stack.reference, len(whites) - 1 - stack.reference)
    for distance in range(1, farthest + 1):
        in_threads(align, [i for i in stack.supports if abs(i - stack.reference) == distance])
        progress(distance / farthest)
    return alignments


def _comparable(anchor: np.ndarray, current: np.ndarray, floor: float, ceiling: float) -> tuple[np.ndarray, np.ndarray]:
    """Both as grey uint8 on one logarithmic scale, cut to the range that both recorded."""
    target, moving = (
        cv2.log(np.minimum(image, ceiling).sum(0) / np.float32(3 * floor) + 1) for image in (anchor, current)
    )
    gain = 255 / max(float(target.max()), 0.5)
    return cv2.convertScaleAbs(target, alpha=gain), cv2.convertScaleAbs(moving, alpha=gain)


def _align_pair(target: np.ndarray, moving: np.ndarray, start: np.ndarray, blank: np.ndarray) -> Alignment:
    camera = camera_field(target, moving, start)
    flow = residual_flow(target, sample(moving, positions(camera), cv2.INTER_LINEAR), blank)
    dense = flow + sample(camera, positions(flow), cv2.INTER_LINEAR)
    # Flow that leaves the frame has matched nothing, and would make the frame count as missing in patches.
    np.copyto(dense, camera, where=~covered(target.shape, positions(dense))[..., None])
    return Alignment(camera, dense)


def aligned_previews(stack: ExposureStack, alignments: Sequence[Alignment]) -> tuple[list[np.ndarray], ...]:
    """Each preview under its dense warp, and where each then holds data."""

    def aligned(frame: Frame, preview: np.ndarray, alignment: Alignment) -> tuple[np.ndarray, np.ndarray]:
        if not alignment.dense.any():
            return preview, frame.valid_at(stack.scale)
        where = positions(alignment.dense)
        return sample(preview, where), covered(preview.shape, where, frame.valid_at(stack.scale))

    return tuple(map(list, zip(*in_threads(aligned, stack.frames, stack.previews, alignments), strict=True)))

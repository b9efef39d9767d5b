"""Turn pictures as their orientation tags say, and the frames of a bracket all one way."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ..image.frame import Frame, unit_values

_GLANCE_SIDE = 32  # so coarse that neither noise nor a shaken camera shows


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Turn and mirror stored pixels as an EXIF orientation (1 to 8) says."""
    if orientation in (5, 6, 7, 8):
        pixels = cv2.transpose(pixels)
    flip = {2: 1, 6: 1, 3: -1, 7: -1, 4: 0, 8: 0}.get(orientation)
    return pixels if flip is None else cv2.flip(pixels, flip)


def as_stored(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undo `upright`. Each orientation but the two quarter turns undoes itself."""
    return upright(pixels, {6: 8, 8: 6}.get(orientation, orientation))


def facing_one_way(frames: Sequence[Frame], orientations: Sequence[int], reference: int | None) -> list[Frame]:
    """Upright frames with these tags, turned to match the reference: by default the one of middle brightness.

    Tags differ for two reasons. A camera that points up or down guesses, and then the stored pixels line up. Or a
    program has turned some of the files and reset their tags, and then the upright ones do. The pixels decide.
    """
    if len(set(orientations)) == 1:
        return list(frames)
    glances = [_glance(frame) for frame in frames]
    if reference is None:
        reference = sorted(range(len(frames)), key=lambda i: (glances[i].mean(), orientations[i]))[len(frames) // 2]
    wanted, size, target = orientations[reference], frames[reference].size, _ranks(glances[reference])

    def matched(frame: Frame, own: int, glance: np.ndarray) -> Frame:
        def turned(pixels: np.ndarray) -> np.ndarray:
            return upright(as_stored(pixels, own), wanted)

        turned_size = frame.size[::-1] if (own > 4) != (wanted > 4) else frame.size
        if own == wanted or turned_size != size:
            return frame
        if frame.size == size and np.vdot(_ranks(glance), target) > np.vdot(_ranks(turned(glance)), target):
            return frame
        return replace(frame, pixels=turned(frame.pixels), valid=None if frame.valid is None else turned(frame.valid))

    return list(map(matched, frames, orientations, glances))


def _glance(frame: Frame) -> np.ndarray:
    return unit_values(cv2.resize(frame.pixels, (_GLANCE_SIDE,) * 2, interpolation=cv2.INTER_AREA)).mean(2)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Ranks are the same at any exposure, and their dot product is Spearman's correlation but for a scale."""
    return np.searchsorted(np.sort(values, None), values)

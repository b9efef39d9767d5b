"""A RAW frame's white balance, colour matrix and clipping levels. `raw` is an unpacked `rawpy.RawPy`.

Levels are shares of the range from the file's black to its stated white.
"""

from typing import Any

import cv2
import numpy as np

from ...image import srgb

BINS = 256
MIN_CLIP = 0.6  # no sensor clips lower in its stated range
MIN_PILE = 24  # photosites; fewer may be the flat top of a small highlight
_MIN_DETERMINANT = 1e-4  # below this, a matrix is LibRaw's placeholder for a camera that it does not know


def white_balance(raw: Any) -> np.ndarray:
    """The multipliers for red, green and blue, with green's at 1: as shot, or else for daylight."""
    for stated in (raw.camera_whitebalance[:3], raw.daylight_whitebalance[:3]):
        if raw.num_colors == 3 and min(stated) > 0:
            return np.array(stated) / stated[1]
    return np.ones(3)


def primaries(raw: Any) -> np.ndarray:
    """The matrix from white-balanced sensor colours to Rec.709: the file's own, or else LibRaw's for the camera."""
    own, from_rec709 = raw.color_matrix[:, :3].astype(float), raw.rgb_xyz_matrix[:3] @ srgb.TO_XYZ
    if raw.num_colors == 3 and np.linalg.det(own) > _MIN_DETERMINANT:
        return np.array(own)
    if raw.num_colors == 3 and abs(np.linalg.det(from_rec709)) > _MIN_DETERMINANT:
        return np.linalg.inv(from_rec709 / from_rec709.sum(1, keepdims=True))
    return np.eye(3)


def site_colours(raw: Any) -> np.ndarray:
    """The colour (0 to 2) of each photosite in the mosaic's repeating cell, from the visible area's corner."""
    cell = np.roll(raw.raw_pattern, (-raw.sizes.top_margin, -raw.sizes.left_margin), (0, 1))
    return np.where(cell > 2, 1, cell)  # LibRaw numbers the second green 3


def stated_limits(raw: Any) -> np.ndarray:
    """Where the camera says that each colour stops being linear."""
    black, span = _range(raw)
    stated = (np.array((raw.camera_white_level_per_channel or [0] * 3)[:3]) - black) / span
    return np.where(stated > MIN_CLIP, stated, 1).clip(max=1)


def histograms(raw: Any) -> np.ndarray:
    """Each colour's counts, shaped (3, BINS + 1). The last bin holds all that is at or above the stated white."""
    (black, span), sites = _range(raw), raw.raw_image_visible
    if sites.ndim == 3:
        planes = [(colour, sites[..., colour]) for colour in range(raw.num_colors)]
    else:
        cell = site_colours(raw)
        planes = [(colour, sites[y :: len(cell), x :: len(cell)]) for (y, x), colour in np.ndenumerate(cell)]
    counts = np.zeros((3, BINS + 1))
    for colour, plane in planes:
        # Twice the range, since a sensor may also go beyond its stated white.
        found = cv2.calcHist([np.ascontiguousarray(plane)], [0], None, [2 * BINS], [black, black + 2 * span]).ravel()
        counts[colour if raw.num_colors == 3 else slice(None)] += np.append(found[:BINS], found[BINS:].sum())
    return counts


def measured_limit(counts: np.ndarray) -> float:
    """Many sensors clip below the stated white. That shows as a pile, narrower than noise, with nothing above it."""
    for low in range(BINS - 1, int(MIN_CLIP * BINS), -1):
        below, pile, above = counts[low - 2 : low].sum(), counts[low : low + 2].sum(), counts[low + 2 :].sum()
        if pile > MIN_PILE + 3 * below and 50 * above < pile:
            return low / BINS
    return 1


def _range(raw: Any) -> tuple[int, int]:
    black = min(raw.black_level_per_channel)
    return black, max(raw.white_level - black, 1)

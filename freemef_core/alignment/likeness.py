"""Whether two exposures show one scene, and under the same light.

The scene is judged by detail and the light by brightness, and the second only where the first agrees. So people and
traffic, who bring their own detail, count neither as another scene nor as other lighting.
"""

from enum import Enum

import cv2
import numpy as np

from ..image.frame import unit_values
from .camera import match_features

SIDE = 256  # pixels along the longer side of the copies that are compared
BLOCK = 24  # pixels along the side of a block of detail
MAX_BLOCKS = 48
REACH = 48  # how many pixels a handheld camera may have moved
BLACK, WHITE = 0.03, 0.95  # the values between which a frame holds detail
DIM, MIN_SHARED = 0.05, 0.1  # to be called another scene, this share of a frame must lie between this value and white
MIN_CORRELATION = 0.6  # of two blocks that show the same thing
MAX_CHANCE_MATCHES, MIN_MATCHES = 3, 6  # blocks that agree on one motion
MIN_COARSENESS = 0.6  # a block's band-pass over its finest detail; for noise it is about 0.3, and for a scene about 1
FAINT_EDGE = 4 / 255
MIN_TEXTURE = 0.3  # the root mean square of a block's edges, which run from -1 to 1
MIN_TEXTURED = 12  # blocks; with fewer, finding none of them again proves nothing
RICH_TEXTURE = 0.5  # of all blocks; two pictures this rich that share no detail need differ only a little in layout
RELIT_ERROR = 0.1  # in log values, about 0.4 stops
FLARE = 0.15  # added to values before they are compared, since flare and noise change the shadows from frame to frame
RELIT_SHARE = 0.3  # of the matched blocks
SAME_LAYOUT, RICH_LAYOUT, OTHER_LAYOUT = 0.1, 0.1, 0.2  # see `_layout_difference`
FLAT = 0.04  # pictures whose values differ by less than this from place to place have no layout


class Likeness(Enum):
    SAME = "one tone curve takes one to the other"
    RELIT = "the same detail under other light"
    UNRELATED = "plenty of detail, and none in common"
    UNKNOWN = "they share too little to tell"


def glance(pixels: np.ndarray) -> np.ndarray:
    """A small copy of RGB integers as (h, w) floats in 0..1.

    It is the green channel, which one tone curve takes from frame to frame even where red or blue clips.
    """
    zoom = min(1, SIDE / max(pixels.shape[:2]))
    size = [max(1, round(side * zoom)) for side in pixels.shape[1::-1]]
    return unit_values(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)[..., 1])


def likeness(dark: np.ndarray, bright: np.ndarray, has_data: np.ndarray) -> Likeness:
    """How two glances of one size compare. `has_data` is true where both hold data."""
    if min(dark.shape) < 2 * BLOCK or has_data.mean() < 0.25:
        return Likeness.UNKNOWN
    ranks = np.linspace(0, has_data.sum() - 1, 129).astype(int)
    dark_values, bright_values = (np.sort(grey[has_data])[ranks] for grey in (dark, bright))
    shared = (dark_values > BLACK) & (bright_values < WHITE)
    if shared.mean() < 0.1:
        return Likeness.UNKNOWN
    # Both pictures on the brighter one's scale, cut to the range that both recorded.
    low, high = bright_values[shared][[0, -1]]
    expected = np.interp(dark, dark_values[shared], bright_values[shared]).astype(np.float32)
    found = bright.clip(low, high).astype(np.float32)

    edges = [_edges(grey) * has_data for grey in (expected, found)]
    textured = [_textured_blocks(grey, each) for grey, each in zip((expected, found), edges, strict=True)]
    here, there = _matching_blocks(edges[0], edges[1], textured[0][:MAX_BLOCKS])
    if len(here) >= MIN_MATCHES:
        return Likeness.RELIT if _is_relit(dark, bright, here, there) else Likeness.SAME
    (fewer, more), difference = sorted(map(len, textured)), _layout_difference(expected, found, has_data)
    are_rich = fewer >= max(RICH_TEXTURE * dark.size / BLOCK**2, MIN_TEXTURED)
    differ = more >= MIN_TEXTURED and difference > (RICH_LAYOUT if are_rich else OTHER_LAYOUT)
    if not differ or len(here) > MAX_CHANCE_MATCHES or (shared & (dark_values > DIM)).mean() < MIN_SHARED:
        return Likeness.SAME if difference < SAME_LAYOUT and more < MIN_TEXTURED else Likeness.UNKNOWN
    # Before blaming the scene, rule out that the camera leapt or turned further than blocks can follow.
    homography = match_features(*(cv2.convertScaleAbs(grey, alpha=255) for grey in (expected, found)))
    if homography is not None:
        turned = cv2.warpPerspective(edges[1], np.linalg.inv(homography), dark.shape[::-1])
        if len(_matching_blocks(edges[0], turned, textured[0][:MAX_BLOCKS])[0]) >= MIN_MATCHES:
            return Likeness.SAME
    return Likeness.UNRELATED


def _band_pass(grey: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(grey, (0, 0), 1) - cv2.GaussianBlur(grey, (0, 0), 3)


def _edges(grey: np.ndarray) -> np.ndarray:
    """A band-pass that saturates at a few codes, so that faint detail counts as much as strong."""
    return np.tanh(_band_pass(grey) / FAINT_EDGE)


def _textured_blocks(grey: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The x and y of the corner of each block that holds more than noise, the most textured first."""
    rows, columns = (side // BLOCK for side in edges.shape)
    texture, band, finest = (
        picture[: rows * BLOCK, : columns * BLOCK].reshape(rows, BLOCK, columns, BLOCK).std((1, 3))
        for picture in (edges, _band_pass(grey), grey - cv2.GaussianBlur(grey, (0, 0), 1))
    )
    chosen = (texture > MIN_TEXTURE) & (band > MIN_COARSENESS * finest)
    return np.argwhere(chosen)[np.argsort(-texture[chosen], kind="stable"), ::-1] * BLOCK


def _matching_blocks(first: np.ndarray, second: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The corners, in each picture, of the blocks that one shift and turn of the camera takes onto each other."""
    pairs = []
    for x, y in corners.tolist():
        left, top = max(x - REACH, 0), max(y - REACH, 0)
        around = second[top : y + BLOCK + REACH, left : x + BLOCK + REACH]
        scores = cv2.matchTemplate(around, first[y : y + BLOCK, x : x + BLOCK], cv2.TM_CCORR_NORMED)
        _, best, _, (dx, dy) = cv2.minMaxLoc(scores)
        if best > MIN_CORRELATION:
            pairs.append([(x, y), (left + dx, top + dy)])
    here, there = np.array(pairs, np.float32).reshape(-1, 2, 2).swapaxes(0, 1).copy()
    if len(pairs) <= MAX_CHANCE_MATCHES:
        return here[:0], there[:0]
    motion, inliers = cv2.estimateAffinePartial2D(here, there, ransacReprojThreshold=2)
    agree = inliers[:, 0].astype(bool) & (motion is not None and abs(np.linalg.det(motion[:, :2]) - 1) < 0.25)
    return here[agree].astype(int), there[agree].astype(int)


def _is_relit(dark: np.ndarray, bright: np.ndarray, here: np.ndarray, there: np.ndarray) -> bool:
    """Whether the matched blocks disagree on which value in one picture goes with which in the other."""
    a, b = (
        np.stack([grey[y : y + BLOCK, x : x + BLOCK].ravel() for x, y in corners])
        for grey, corners in ((dark, here), (bright, there))
    )
    expected = np.interp(a, np.sort(a, None), np.sort(b, None))
    usable = (a > BLACK) & (np.maximum(b, expected) < WHITE)
    errors = np.log((b + FLARE) / (expected + FLARE))
    judged = [abs(np.median(error[kept])) for error, kept in zip(errors, usable, strict=True) if kept.mean() > 0.25]
    return len(judged) > MIN_MATCHES and np.mean(np.greater(judged, RELIT_ERROR)).item() > RELIT_SHARE


def _layout_difference(expected: np.ndarray, found: np.ndarray, has_data: np.ndarray) -> float:
    """0 when light and dark lie in the same places, and about 1 when they lie at random.

    The third of the picture that differs most is left out, since something may have moved there.
    """
    a, b = (cv2.GaussianBlur(grey, (0, 0), 4)[has_data][::7] for grey in (expected, found))
    shuffled = np.random.default_rng(0).permutation(b)
    own, chance = (np.quantile(np.abs(a - other), 2 / 3) for other in (b, shuffled))
    return float(own / (chance + FLAT))

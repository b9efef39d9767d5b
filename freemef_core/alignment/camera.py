"""The camera's own motion between two pictures: a homography, plus smooth parallax and lens distortion.

Corners (Shi and Tomasi) are tracked by pyramidal Lucas-Kanade, and the homography is fitted by RANSAC.
`direct.py` adds the rest.
"""

import cv2
import numpy as np

from .direct import refined
from .warp import positions, sample

MIN_POINTS = 12
NODE_STEP = 8  # the field is computed on a grid this many pixels apart
MAX_CORNERS, CORNERS_ACROSS = 1000, 55  # in all, and along the longer side
CORNER_QUALITY = 0.0005  # of the best corner's; faint ones count, so that a plain wall outvotes a patterned coat
MIN_AGREEING = 0.3  # of the corners; with fewer, tracking has probably lost the camera
MAX_TRACKING_ERROR = 2.5  # times the median's
TRACK_TOLERANCE, MATCH_TOLERANCE = 1.5, 4.0  # RANSAC's, in pixels, for tracked corners and for matched features
MAX_DISTORTION = 0.25  # the zoom or perspective that a hand can cause between two frames


def camera_field(target: np.ndarray, moving: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The field from `target` to `moving`, two grey uint8 pictures of equal exposure.

    `start` is the best guess so far, and the answer when the pictures show too little.
    """
    spacing = max(5, max(target.shape) // CORNERS_ACROSS)
    corners = cv2.goodFeaturesToTrack(
        cv2.GaussianBlur(target, (3, 3), 0), MAX_CORNERS, CORNER_QUALITY, spacing, blockSize=5
    )
    if corners is None or len(corners) < MIN_POINTS:
        return start
    points = corners[:, 0]
    homography, agreeing = _homography(*_track(target, moving, points, start, levels=4))
    if agreeing < MIN_AGREEING * len(points) and (leap := match_features(target, moving)) is not None:
        retry = _homography(*_track(target, moving, points, _field(leap, target.shape), levels=2))
        homography, agreeing = max((homography, agreeing), retry, key=lambda fit: fit[1])
    return refined(target, moving, start if homography is None else _field(homography, target.shape))


def _track(
    target: np.ndarray, moving: np.ndarray, points: np.ndarray, guess: np.ndarray, levels: int
) -> tuple[np.ndarray, np.ndarray]:
    """The points that could be followed, and where they are in `moving`."""
    warped = sample(moving, positions(guess)) if guess.any() else moving
    moved, tracked, error = cv2.calcOpticalFlowPyrLK(
        target, warped, points, points.copy(), winSize=(15, 15), maxLevel=levels
    )
    found = moved + sample(guess, moved[None], cv2.INTER_LINEAR)[0]
    kept = (tracked[:, 0] == 1) & ((found > 3) & (found < np.array(target.shape[::-1]) - 4)).all(1)
    if kept.any():
        kept &= error[:, 0] < MAX_TRACKING_ERROR * np.median(error[kept]) + 1
    return points[kept], found[kept]


def _homography(
    source: np.ndarray, found: np.ndarray, tolerance: float = TRACK_TOLERANCE
) -> tuple[np.ndarray | None, int]:
    """The homography that most points agree on, if a handheld camera could have made it, and how many do."""
    if len(source) < MIN_POINTS:
        return None, 0
    homography, inliers = cv2.findHomography(source, found, cv2.RANSAC, tolerance)
    if homography is None or inliers.sum() < MIN_POINTS:
        return None, 0
    stretch = np.linalg.svd(homography[:2, :2], compute_uv=False)
    if np.abs(stretch - 1).max() > MAX_DISTORTION or np.abs(homography[2, :2]).sum() * source.max() > MAX_DISTORTION:
        return None, 0
    return homography, int(inliers.sum())


def match_features(target: np.ndarray, moving: np.ndarray) -> np.ndarray | None:
    """A rough homography for leaps and turns that are too large to track."""
    orb = cv2.ORB.create(MAX_CORNERS, nlevels=3, fastThreshold=10)
    (here, ours), (there, theirs) = orb.detectAndCompute(target, None), orb.detectAndCompute(moving, None)
    if not here or not there:
        return None
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(ours, theirs)
    source = np.array([here[pair.queryIdx].pt for pair in pairs])
    return _homography(source, np.array([there[pair.trainIdx].pt for pair in pairs]), tolerance=MATCH_TOLERANCE)[0]


def _field(homography: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    y, x = ((np.arange(-1, side // NODE_STEP + 2) + 0.5) * NODE_STEP - 0.5 for side in size)
    nodes = np.dstack(np.meshgrid(x, y))
    small = (cv2.perspectiveTransform(nodes, homography) - nodes).astype(np.float32)
    field = cv2.resize(small, None, fx=NODE_STEP, fy=NODE_STEP, interpolation=cv2.INTER_LINEAR)
    return np.ascontiguousarray(field[NODE_STEP : NODE_STEP + size[0], NODE_STEP : NODE_STEP + size[1]])

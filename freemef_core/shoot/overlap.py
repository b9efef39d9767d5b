"""Compare the brightness of two results where they show the same things."""

import cv2
import numpy as np

MIN_MATCHES = 20  # unrelated pictures give fewer that agree with one homography
MAX_ERROR = 3  # in pixels, for RANSAC
MAX_FEATURES = 2000
MAX_DISTANCE_RATIO = 0.8  # to the second best match (Lowe 2004)
PATCH = 9  # pixels are averaged over this side, so that small misalignments do not count
BLACK = 1e-4  # light below this is noise
CODES_PER_STOP = 64  # of the detail in which features are found


def gain_between(first: np.ndarray, second: np.ndarray) -> float | None:
    """The factor that makes `second` as bright as `first`, or None if they do not overlap.

    Both are small linear pictures shaped (height, width, 3). The overlap is found from ORB features.
    """
    logs = [np.log2(np.maximum(picture.mean(2), BLACK)) for picture in (first, second)]
    details = [(128 + CODES_PER_STOP * (log - cv2.blur(log, (PATCH, PATCH)))).clip(0, 255) for log in logs]
    orb = cv2.ORB.create(MAX_FEATURES, edgeThreshold=2 * PATCH)
    (points, codes), (others, other_codes) = (orb.detectAndCompute(d.astype(np.uint8), None) for d in details)  # type: ignore[call-overload]
    if min(len(points), len(others)) < MIN_MATCHES:
        return None
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(codes, other_codes, k=2)
    matches = [best for best, next_best in pairs if best.distance < MAX_DISTANCE_RATIO * next_best.distance]
    if len(matches) < MIN_MATCHES:
        return None
    places = np.array([[points[m.queryIdx].pt, others[m.trainIdx].pt] for m in matches], np.float32)
    inliers = cv2.findHomography(places[:, 0], places[:, 1], cv2.RANSAC, MAX_ERROR)[1]
    if inliers is None or inliers.sum() < MIN_MATCHES:
        return None
    x, y = places[inliers.ravel() > 0].round().astype(int).transpose(2, 1, 0)
    means = [cv2.blur(log, (PATCH, PATCH))[y[i], x[i]] for i, log in enumerate(logs)]
    return float(2 ** np.median(means[0] - means[1]))

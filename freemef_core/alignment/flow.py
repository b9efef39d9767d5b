"""Dense optical flow, kept only where the reference gives evidence for it.

Where the reference is clipped or black, flow has nothing to match and makes up a field that melts whatever the other
frame shows there. Each such region therefore moves as one piece: by the shift that its outline agrees on, if any.
"""

import cv2
import numpy as np

from .warp import positions, sample

MIN_REGION = np.ones((3, 3), np.uint8)  # smaller specks are carried along by the flow around them
MAX_GAP = np.ones((7, 7), np.uint8)  # window bars and twigs up to this wide do not divide a region
RIM = np.ones((7, 7), np.uint8)  # a region is grown by this, to take in its outline
MIN_GRADIENT = 3  # codes per pixel; flatter pixels say nothing about motion
MAX_EDGE_PIXELS = 30_000
TOLERANCES, REFINEMENTS = (2, 1), 3  # in pixels, for each round of the fit to the flow; and rounds on the pictures
DAMPING = 0.5  # in pixels of outline; it holds a region still along a straight edge
MAX_ERROR = 30  # codes; a pixel that differs by more is simply wrong
MAX_ERROR_LEFT = 0.6  # a shift is kept if it leaves at most this share of the region's error


def residual_flow(target: np.ndarray, moving: np.ndarray, blank: np.ndarray) -> np.ndarray:
    """The field from `target` to `moving`: grey uint8 pictures of equal exposure, with the camera's motion undone.

    `blank` is true where the reference shows nothing. The flow is DIS (Kroeger et al. 2016).
    """
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    dis.setPatchStride(4)
    dis.setGradientDescentIterations(16)
    flow = dis.calc(target, moving, None)  # type: ignore[call-overload]
    regions = cv2.morphologyEx(blank.view(np.uint8), cv2.MORPH_CLOSE, MAX_GAP)
    count, labels = cv2.connectedComponents(cv2.dilate(cv2.morphologyEx(regions, cv2.MORPH_OPEN, MIN_REGION), RIM))
    places = np.flatnonzero(labels)
    if len(places):
        region, vectors = labels.ravel()[places].astype(np.intp), flow.reshape(-1, 2)
        vectors[places] = _region_shifts(target, moving, places, region, vectors[places], count)[region]
        still, shifted = (
            np.bincount(region, cv2.absdiff(target, picture).ravel()[places].clip(max=MAX_ERROR), count)
            for picture in (moving, sample(moving, positions(flow), cv2.INTER_LINEAR))
        )
        vectors[places[(shifted >= MAX_ERROR_LEFT * still)[region]]] = 0
    return flow


def _region_shifts(
    target: np.ndarray, moving: np.ndarray, places: np.ndarray, region: np.ndarray, flow: np.ndarray, count: int
) -> np.ndarray:
    """Each region's shift, (count, 2). `places` are flat indices into the pictures, with a region and a flow for each.

    It is a robust fit to the flow across the region's edges, refined on the pictures by Lucas and Kanade's method.
    """
    gradient = np.stack([derivative.ravel()[places] for derivative in cv2.spatialGradient(target)], 1) / np.float32(8)
    strength = np.hypot(*gradient.T)
    edge = np.flatnonzero(strength > MIN_GRADIENT)
    edge = edge[:: len(edge) // MAX_EDGE_PIXELS + 1]
    if not len(edge):
        return np.zeros((count, 2))
    normal, region, strength, places = gradient[edge] / strength[edge, None], region[edge], strength[edge], places[edge]

    def fitted(across: np.ndarray, miss: np.ndarray) -> np.ndarray:
        """The shifts whose components across the edges are nearest to `across`, with Cauchy's weights for `miss`."""
        weighted = normal.T * strength.clip(max=MAX_ERROR) / (MAX_ERROR * (1 + np.square(miss)))
        sums = np.array([[np.bincount(region, a * b, count) for b in (*normal.T, across)] for a in weighted])
        sums = sums.transpose(2, 0, 1)
        return np.linalg.solve(sums[..., :2] + DAMPING * np.eye(2), sums[..., 2:])[..., 0]

    across = (normal * flow[edge]).sum(1)
    shifts = fitted(across, np.zeros(len(edge)))
    for tolerance in TOLERANCES:
        shifts = fitted(across, (across - (normal * shifts[region]).sum(1)) / tolerance)
    points = np.stack(np.divmod(places, target.shape[1])[::-1], 1)
    for _ in range(REFINEMENTS):
        found = sample(moving, (points + shifts[region]).astype(np.float32)[None], cv2.INTER_LINEAR)[0]
        miss = (target.ravel()[places].astype(np.float32) - found) / strength
        shifts = fitted((normal * shifts[region]).sum(1) + miss, miss / TOLERANCES[0])
    return shifts

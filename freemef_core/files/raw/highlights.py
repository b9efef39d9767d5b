"""Estimate the channels that a sensor clipped from those that it did not."""

import cv2
import numpy as np

_ROWS = 16  # worked on at a time, which keeps the floats in cache
_RAMP = 0.007  # the share of a clipping code above it, over which a channel goes from true to wholly clipped
_FADE = 0.15  # the share below it, over which the last true channel gives way to white


def reconstruct(pixels: np.ndarray, clip: np.ndarray) -> None:
    """Raise the clipped channels of white-balanced (height, width, 3) codes, in place. `clip` is a code for each.

    White balance leaves each channel clipping at another level, and green first, which turns highlights magenta.
    Daylight, lamps, skies and greys all lie near the line from blue to amber, where green is the geometric mean of red
    and blue. So clipped green becomes that mean, which keeps a sky's hue. Clipped red or blue rises to the brightest
    channel, so that a pixel with nothing left is white. Codes must follow a power of the light, or nearly.
    """
    if np.ptp(clip) < _RAMP * clip.min():
        return
    for top in range(0, len(pixels), _ROWS):
        rows = pixels[top : top + _ROWS]
        hits = np.flatnonzero(cv2.inRange(rows, np.zeros(3), clip.astype(float)) == 0)
        if not len(hits):
            continue
        places = 3 * hits + np.arange(3)[:, None]
        found = rows.take(places).astype(np.float32)
        over = found * (1 / clip.astype(np.float32))[:, None] - 1
        clipping = (over * (1 / _RAMP)).clip(0, 1)
        fading = ((over[::2] + _FADE) * (1 / (_FADE + _RAMP))).clip(0, 1) * clipping.max(0)
        found[::2] += fading * (found.max(0) - found[::2])
        found[1] += clipping[1] * (np.sqrt(found[0] * found[2]) - found[1]).clip(0)
        rows.put(places, (found + 0.5).astype(rows.dtype))

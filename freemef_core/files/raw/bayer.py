"""Take false colour out of a demosaiced Bayer picture.

Colour changes more slowly than brightness, so the differences of red and blue from green are put through a median, and
each pixel's two missing colours are worked out again from the one that was measured (Freeman 1988). A second pass
would gain little, and would pale small coloured lights.
"""

import cv2
import numpy as np

from . import highlights

_SIDE = 3  # the side of the median's square
_ROWS, _HALO = 64, 2  # worked on at a time, which keeps them in cache. Both are even, so all bands have one pattern.


def refine(pixels: np.ndarray, cell: np.ndarray, clip: np.ndarray) -> None:
    """Change (height, width, 3) uint16 codes in place. `cell` has the colours of the first 2 x 2 photosites.

    The codes should follow a power of the light, so that an edge's bright side does not outweigh its dark one.
    A pixel with a code above its channel's `clip` is left as it is, and its neighbours see its estimated colour.
    """
    sites = np.tile(cell, (_ROWS // 2 + _HALO, pixels.shape[1] // 2 + 1))[:, : pixels.shape[1]]
    red_and_blue, above = [(sites == colour).view(np.uint8) for colour in (0, 2)], pixels[:0]
    for top in range(0, len(pixels), _ROWS):
        band, own = np.vstack([above, pixels[top : top + _ROWS + _HALO]]), slice(len(above), len(above) + _ROWS)
        above = band[own][-_HALO:]
        is_clear = cv2.inRange(band, np.zeros(3), clip.astype(float))
        if not is_clear.all():
            band = cv2.copyTo(band, cv2.dilate(is_clear, np.ones((_SIDE, _SIDE), np.uint8)))  # the rest has no say
            highlights.reconstruct(band, clip)
        red, green, blue = cv2.split(np.right_shift(band, 1).view(np.int16))  # so differences fit in int16
        others = [
            (plane, at[: len(band)], cv2.medianBlur(plane - green, _SIDE))
            for plane, at in zip((red, blue), red_and_blue, strict=True)
        ]
        for plane, at, difference in others:
            cv2.copyTo(cv2.subtract(plane, difference), at, green)
        red, blue = (cv2.copyTo(plane, at, cv2.add(green, difference)) for plane, at, difference in others)
        refined = cv2.merge([cv2.threshold(plane[own], 0, 0, cv2.THRESH_TOZERO)[1] for plane in (red, green, blue)])
        cv2.copyTo(refined.view(np.uint16) * np.uint16(2), is_clear[own], pixels[top : top + _ROWS])

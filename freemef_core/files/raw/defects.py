"""Find and repair single bad photosites, before demosaicing spreads them.

A mosaic is uint16 shaped (height, width), and `cell` holds the colours of its repeating square. A lens spreads even a
star over neighbouring photosites. So one that stands far above its surroundings while those beside it do not is hot.
"""

import cv2
import numpy as np

_RADIUS = 3  # of the window around a photosite; enough for every colour of an X-Trans mosaic to be in it
_OFFSETS = np.argwhere(np.ones((2 * _RADIUS + 1,) * 2)) - _RADIUS
_DISTANCES = (_OFFSETS**2).sum(1)  # squared
_SIDES, _CORNERS, _AROUND = _DISTANCES == 1, _DISTANCES == 2, _DISTANCES > 2

MIN_CONTRAST = 1.25  # of a hot photosite, over the brightest of its own colour nearby
MIN_SIGMAS = 10  # above its surroundings; noise never gets there, and fine texture hardly ever
MAX_SPILL = 0.04  # the share of its excess that the neighbours may have; the sharpest lenses give them over 0.1
_SPILL_SIGMAS = 1.0  # allowed on top of that share: twice the noise in a mean of four
_MAD_TO_SIGMA = 1.4826
_CHUNK = 4000  # photosites whose windows are held at once


def find_hot(mosaic: np.ndarray, cell: np.ndarray, black: float, balance: np.ndarray) -> np.ndarray:
    """The rows and columns of hot photosites, shaped (n, 2). `balance` has a multiplier for each colour."""
    found = [np.empty((0, 2), np.intp)]
    for places in _chunks(_peaks(mosaic, max(len(cell), 2), black)):
        values, colours = _windows(mosaic, cell, places)
        excess = (values - _backgrounds(values, colours)) * balance.astype(np.float32)[colours]
        own, noise = excess[:, len(_OFFSETS) // 2], _MAD_TO_SIGMA * np.median(np.abs(excess[:, _AROUND]), 1)
        # The corners count too, since a light of one pure colour shows only on that colour's photosites.
        spill = np.maximum(excess[:, _SIDES].mean(1), excess[:, _CORNERS].mean(1))
        found.append(places[(own > MIN_SIGMAS * noise) & (spill < MAX_SPILL * own + _SPILL_SIGMAS * noise)])
    return np.concatenate(found)


def repair(mosaic: np.ndarray, cell: np.ndarray, places: np.ndarray) -> None:
    """Give each of the (n, 2) places the median of its own colour around it, in place."""
    for chunk in _chunks(places[((places >= 0) & (places < mosaic.shape)).all(1)]):
        mosaic[tuple(chunk.T)] = _backgrounds(*_windows(mosaic, cell, chunk))[:, len(_OFFSETS) // 2]


def _peaks(mosaic: np.ndarray, period: int, black: float) -> np.ndarray:
    """A quick first pass: the photosites that are clearly above all eight of their like in the cells around."""
    ring = np.zeros((2 * period + 1,) * 2, np.uint8)
    ring[::period, ::period], ring[period, period] = 1, 0
    # The shadows' noise sets a floor, without which every ninth photosite of a black frame would be a peak.
    # The steps are primes, so that the sample meets every colour.
    first, second = (mosaic[::37, shift : mosaic.shape[1] - period + shift : 7].astype(int) for shift in (0, period))
    is_dark = first + second <= np.quantile(first + second, 0.25)
    floor = 2 + 2 * np.median(np.abs(first - second)[is_dark])
    limit = cv2.dilate(mosaic, ring)
    cv2.addWeighted(limit, MIN_CONTRAST, limit, 0, floor - (MIN_CONTRAST - 1) * black, limit)
    return np.column_stack(np.unravel_index(np.flatnonzero(mosaic > limit), mosaic.shape))


def _windows(mosaic: np.ndarray, cell: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values and colours around each place, mirrored at the borders. Both are shaped (n, offsets)."""
    last = np.array(mosaic.shape)[:, None] - 1
    lines = last - np.abs(last - np.abs(places[..., None] + np.arange(-_RADIUS, _RADIUS + 1)))
    rows, columns = lines[:, 0, :, None], lines[:, 1, None, :]
    values, colours = mosaic[rows, columns], cell.take(rows % len(cell) * len(cell) + columns % len(cell))
    return values.reshape(len(places), -1).astype(np.float32), colours.reshape(len(places), -1)


def _backgrounds(values: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """For each photosite of each window, the median of its colour there, leaving out the central nine."""
    medians = np.empty((len(values), 3), np.float32)
    for colour in range(3):
        chosen = colours[:, _AROUND] == colour
        ordered = np.sort(np.where(chosen, values[:, _AROUND], np.inf))
        medians[:, colour] = ordered[np.arange(len(values)), chosen.sum(1) // 2]
    return np.take_along_axis(medians, colours, 1)


def _chunks(places: np.ndarray) -> list[np.ndarray]:
    return [places[start : start + _CHUNK] for start in range(0, len(places), _CHUNK)]

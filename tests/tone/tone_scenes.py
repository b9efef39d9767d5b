"""Scenes of linear light for the tests of looks, and ways to measure the pictures."""

import cv2
import numpy as np

from freemef_core import Result

STOPS = (-4, 0, 2)
WINDOW, VIEW, WALL = np.s_[60:180, 120:260], np.s_[75:165, 135:245], np.s_[220:, 300:]


def texture(size, stops, grain=3, seed=0):
    """Grey light around 1, with this standard deviation in stops."""
    noise = cv2.GaussianBlur(np.random.default_rng(seed).standard_normal(size, np.float32), (0, 0), grain)
    return np.repeat(np.exp2(stops * noise / noise.std())[..., None], 3, 2)


def room(cast=(1, 1, 1), outside=3):
    """Walls, some dark furniture, and a window with a view."""
    light = 0.1 * texture((320, 480), 0.03) * np.float32(cast)
    light[240:, :150] *= 0.1 * texture((80, 150), 0.7)
    light[WINDOW] = outside * texture((120, 140), 0.5, seed=1)
    return light


def result_of(light, **fields):
    return Result(np.asarray(light, np.float32), **{"stops": STOPS} | fields)


def lightness(picture):
    return cv2.cvtColor(picture, cv2.COLOR_RGB2Lab)[..., 0]


def chroma(picture):
    return np.linalg.norm(cv2.cvtColor(picture, cv2.COLOR_RGB2Lab)[..., 1:], axis=2)

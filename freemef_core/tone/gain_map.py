"""How much brighter each pixel of a finished picture should be on an HDR screen."""

import cv2
import numpy as np
import torch

from ..device.bands import over_bands
from ..image import srgb
from ..image.frame import look_up
from ..image.gain_map import OFFSET, GainMap
from ..image.metadata import Profile
from ..image.result import Result

MAX_STOPS = 4  # about the headroom of the brightest screens
MIN_STOPS = 0.1  # a map's range cannot be empty
SAMPLE_SIDE = 600  # pixels along the longer side of the sample that the exposure is matched on
MIDDLE_GREY = 0.2  # the shown light at which the two pictures are matched


def gain_map(result: Result, picture: np.ndarray, profile: Profile | None) -> GainMap:
    """The gain that gives highlights back their true brightness. Midtones and shadows stay as the look left them.

    `picture` is the finished (height, width, 3) uint8 one, in the colours of `profile`; None is sRGB.
    """
    values, weights = np.linspace(0, 1, 256), np.array(srgb.LUMINANCE, np.float32)
    shown_weights = weights
    if profile is not None:
        values = np.interp(values, np.linspace(0, 1, len(profile.curve)), profile.curve)
        shown_weights = (weights @ profile.primaries).astype(np.float32)
    table = np.tile(srgb.decode(values).astype(np.float32), (3, 1))

    def luminances(where: tuple[slice, slice]) -> tuple[np.ndarray, np.ndarray]:
        shown = np.einsum("c,chw->hw", shown_weights, look_up(table, np.ascontiguousarray(picture[where])))
        return shown, np.einsum("c,chw->hw", weights, result.linear[where].transpose(2, 0, 1)).clip(0)

    step = max(1, max(result.size) // SAMPLE_SIDE)
    shown, true = (np.sort(luminance.ravel()) for luminance in luminances(np.s_[::step, ::step]))
    grey = min(int(np.searchsorted(shown, MIDDLE_GREY)), len(shown) - 1)
    exposure = float(shown[grey] / max(true[grey], 1e-6))

    def gain(shown: np.ndarray, true: np.ndarray) -> np.ndarray:
        return MAX_STOPS * np.tanh(np.log2((exposure * true + OFFSET) / (shown + OFFSET)).clip(0) / MAX_STOPS)

    stops = max(float(gain(shown, true).max()), MIN_STOPS)
    bands = over_bands(
        lambda rows: cv2.convertScaleAbs(gain(*luminances(np.s_[rows, :])), alpha=255 / stops),
        result.size,
        torch.device("cpu"),
    )
    return GainMap(np.vstack(bands), stops)

"""How much brighter each pixel of a finished picture should be on an HDR screen."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch

from ..device.bands import over_bands
from ..image import srgb
from ..image.frame import look_up
from ..image.result import Result

MOST_STOPS = 4
OFFSET = 1 / 64  # added to both pictures, so that black has a gain too


@dataclass(frozen=True, eq=False)
class GainMap:
    codes: np.ndarray  # (height, width) uint8, from no gain to `stops`
    stops: float


def gain_map(result: Result, picture: np.ndarray) -> GainMap:
    """The gain that gives highlights back their true brightness. Midtones and shadows stay as the look left them."""
    values, weights = np.linspace(0, 1, 256), np.array(srgb.LUMINANCE, np.float32)
    shown_weights = weights
    if result.profile is not None:
        values, shown_weights = result.profile.curve[::257], (weights @ result.profile.primaries).astype(np.float32)
    table = np.tile(srgb.decode(values).astype(np.float32), (3, 1))

    def luminances(where: tuple[slice, slice]) -> tuple[np.ndarray, np.ndarray]:
        shown = np.einsum("c,chw->hw", shown_weights, look_up(table, np.ascontiguousarray(picture[where])))
        return shown, np.einsum("c,chw->hw", weights, result.linear[where].transpose(2, 0, 1)).clip(0)

    step = max(1, max(result.size) // 600)
    shown, true = (np.sort(luminance.ravel()) for luminance in luminances(np.s_[::step, ::step]))
    grey = min(int(np.searchsorted(shown, 0.2)), len(shown) - 1)
    exposure = float(shown[grey] / max(true[grey], 1e-6))

    def gain(shown: np.ndarray, true: np.ndarray) -> np.ndarray:
        return MOST_STOPS * np.tanh(np.log2((exposure * true + OFFSET) / (shown + OFFSET)).clip(0) / MOST_STOPS)

    stops = max(float(gain(shown, true).max()), 0.1)
    bands = over_bands(
        lambda rows: cv2.convertScaleAbs(gain(*luminances(np.s_[rows, :])), alpha=255 / stops),
        result.size,
        torch.device("cpu"),
    )
    return GainMap(np.vstack(bands), stops)

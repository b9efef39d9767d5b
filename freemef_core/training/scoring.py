"""Score fusion on rendered brackets. `benchmarks/quality.py` and the tests' picture gate both come through here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from ..models.interface import Model
from ..stages.align import align_rssm
from ..stages.load import stack_images
from ..stages.restore import guided_restore
from .camera import random_camera
from .figures import random_figure
from .objective import MU
from .render import Rendered, Shot, render
from .scene import Scene, random_view

KINDS = "tripod", "handheld", "moving"
BRACKETS = (-2, 0, 2), (-3, 0), (-3, 0, 3), (-4, -2, 0, 2, 4), (-3, -2, -1, 0, 1, 2, 3)
MIDTONES = 0.03, 0.6  # the radiance over which the result's unit of light is matched to the truth's
BLOTCH_STOPS, BLOTCH_BLUR = 0.25, 2  # an error of this many stops that survives a blur of this many pixels


@dataclass(frozen=True)
class Score:
    psnr: float  # PSNR-mu in dB, with 1 at the darkest frame's white
    where_moved: float  # the same where any figure was; NaN if nothing moved
    blotches: float  # the share of the picture, in per cent, whose colour or brightness is plainly wrong


def bracket_of_kind(
    rng: Generator, maps: Sequence[np.ndarray], kind: str, stops: Sequence[float], size: tuple[int, int]
) -> Rendered:
    """A view of the first of the HDR maps through a random camera. Figures take their patterns from any of them."""
    margin = size[1] // 16
    backdrop = random_view(rng, maps[:1], (size[0] + 2 * margin, size[1] + 2 * margin))
    backdrop /= np.float32(np.percentile(backdrop.max(2), rng.uniform(75, 97)))
    count = rng.integers(2, 5) if kind == "moving" else 0
    figures = [random_figure(rng, backdrop, random_view(rng, maps, (192, 192))) for _ in range(count)]
    shots = [
        Shot(stop, i - stops.index(0), shake=float(kind != "tripod" and stop != 0)) for i, stop in enumerate(stops)
    ]
    return render(rng, Scene(backdrop, figures), random_camera(rng), shots, margin)


def fused_light(rendered: Rendered, model: Model, **controls: Any) -> np.ndarray:
    """The bracket fused as a user's would be, with its stops known and its curve not, on the truth's scale."""
    stack = stack_images(rendered.frames, reference=rendered.stops.index(0), ev=rendered.stops)
    light = guided_restore(align_rssm(stack, model), **controls).linear
    midtones = (rendered.radiance > MIDTONES[0]) & (rendered.radiance < MIDTONES[1])
    return light * np.median(rendered.radiance[midtones] / light[midtones].clip(1e-9))


def score(light: np.ndarray, rendered: Rendered) -> Score:
    """For (height, width, 3) light on the truth's scale. What even the darkest frame clipped counts as white."""
    white = 2.0 ** -rendered.stops[0]
    found, true = (x.clip(0, white).astype(np.float32) for x in (light, rendered.radiance))
    error = np.square((np.log1p(MU * found / white) - np.log1p(MU * true / white)) / np.log1p(MU)).mean(2)
    psnr, where_moved = (-10 * np.log10(e.mean()) if e.size else np.nan for e in (error, error[rendered.moved]))

    found, true = (cv2.GaussianBlur(x, (0, 0), BLOTCH_BLUR).astype(np.float32) for x in (found, true))
    unnoticed = 0.01 + true.max(2, keepdims=True) / 10  # errors in deep shadow, or in a weak channel, do not show
    wrong = np.abs(np.log2((found + unnoticed) / (true + unnoticed))).max(2) > BLOTCH_STOPS
    # A shaken frame may not cover the rim, and no frame recorded what is near white.
    rim = max(true.shape) // 12
    judged = (cv2.dilate(rendered.radiance.max(2), np.ones((9, 9))) < 0.6 * white)[rim:-rim, rim:-rim]
    return Score(float(psnr), float(where_moved), 100 * float((wrong[rim:-rim, rim:-rim] & judged).mean()))

"""Fit the camera's response curve and the frames' stops to matched values, after Debevec and Malik (1997).

A value stands for the light that sRGB gives to a smooth, rising function of it, whose log slope is a spline. The knots
lie over the values, not over the light, so each has matches near it however flat the camera's shoulder is.
Pixels alone fix curve and stops only up to a common exponent; without stated stops, the curve is given a usual
overall contrast.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..device.matrices import product
from ..image import srgb
from .matches import Matches

KNOTS = 16
GRID = np.linspace(0, 1, 257)
# Knots crowd towards black and white, where a camera's toe and shoulder bend.
_POSITION = np.arccos(1 - (GRID[1:] + GRID[:-1])) / np.pi
_BASIS = np.exp(-0.5 * ((_POSITION[:, None] * (KNOTS - 1) - np.arange(KNOTS)) / 0.8) ** 2)
_BASIS /= _BASIS.sum(1, keepdims=True)

# The light at each of `GRID`'s values for a typical camera, with some contrast and a shoulder. RAW is shown with it.
_EASED = srgb.decode(np.interp(GRID, GRID + 0.45 * (GRID * GRID * (3 - 2 * GRID) - GRID), GRID))
STANDARD_RENDERING = _EASED / (2 - _EASED)

# Equal steps cannot see a ripple in the curve whose period is one step, so the priors must rule it out.
SMOOTHNESS = 4.0  # weighs the third differences of the log slope
STIFFNESS = 1.0  # weighs its second differences, which bounds the curve where nothing was matched
PULL_TO_SRGB = 0.5
BLACK_ERROR = 0.002  # how far from 0 the value of no light may be
STATED_STOP_ERROR = 0.02  # stated stops are followed closely, since they alone fix the exponent
FREE_STOP_ERROR = 10.0
CONTRAST_VALUES = np.array([0.15, 0.95])
CAMERA_SPAN = 0.86  # between those values, the cameras of eight real brackets spanned 0.81 to 0.88 of sRGB's stops
NEAR_SRGB = 0.02  # a fitted curve that stays this close to sRGB is sRGB
CONTRAST_ERROR = 0.01
# A match that is this many standard errors off counts as an outlier. A strict fit from afar would write off the whole
# shoulder, so a lenient one goes first (graduated non-convexity).
TOLERANCES = 16, 2
MAX_ITERATIONS, MIN_GAIN = 40, 2e-4


@dataclass(frozen=True, eq=False)
class Response:
    """The sRGB value of the light at each of `GRID`'s camera values, and each frame's stops above the darkest."""

    curve: np.ndarray
    stops: np.ndarray

    @property
    def distance_from_srgb(self) -> float:
        return float(np.abs(self.curve - GRID).max())

    def light(self, values: np.ndarray) -> np.ndarray:
        """Linear light, 0..1, for camera values in 0..1."""
        return _light(values, self.curve).clip(0)


def fit_response(matches: Sequence[Matches], stated: Sequence[float] | None = None, span: float = 1) -> Response:
    """Fit to the matches between each frame and the next. `stated` stops are followed closely, not exactly.

    Without them, the values of `CONTRAST_VALUES` are put `span` times as many stops apart as they are in sRGB.
    """
    pair = np.repeat(np.arange(len(matches)), [len(m.dark) for m in matches])
    dark, bright, error = np.hstack([np.empty((3, 0)), *([m.dark, m.bright, m.error] for m in matches)])
    guess = np.array([_step_under_srgb(m) for m in matches]) if stated is None else np.diff(stated)
    step_error = FREE_STOP_ERROR if stated is None else STATED_STOP_ERROR

    def residuals(parameters: np.ndarray, tolerance: float) -> np.ndarray:
        """A row for each row of parameters."""
        shape, black, steps = np.split(parameters, [KNOTS, KNOTS + 1], 1)
        curves = _curve(shape, black)
        darker = srgb.encode(_light(bright, curves) * np.exp2(-steps)[:, pair])
        predicted = np.array([np.interp(values, curve, GRID) for values, curve in zip(darker, curves, strict=True)])
        robust = np.arcsinh((predicted - dark) / (tolerance * error)) * tolerance / TOLERANCES[-1]
        priors = SMOOTHNESS * np.diff(shape, 3), STIFFNESS * np.diff(shape, 2), PULL_TO_SRGB * shape
        contrast = np.diff(
            np.log(_light(CONTRAST_VALUES, curves).clip(1e-9)) - span * np.log(srgb.decode(CONTRAST_VALUES))
        )
        gauge = (steps - guess) / step_error, contrast * (stated is None) / CONTRAST_ERROR
        return np.hstack([robust, *priors, black / BLACK_ERROR, *gauge])

    fitted = np.concatenate([np.zeros(KNOTS + 1), guess])
    for tolerance in TOLERANCES:
        fitted = _least_squares(partial(residuals, tolerance=tolerance), fitted)
    return Response(_curve(fitted[:KNOTS], fitted[KNOTS]), np.cumsum([0, *fitted[KNOTS + 1 :].clip(0)]))


def estimate_response(matches: Sequence[Matches]) -> Response:
    """Fit with no stated stops. A curve that is plainly not sRGB is a camera's, and is given a camera's contrast."""
    response = fit_response(matches)
    span = np.interp(response.distance_from_srgb, [NEAR_SRGB, 2 * NEAR_SRGB], [1, CAMERA_SPAN])
    return response if span == 1 else fit_response(matches, span=float(span))


def _light(values: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """The light of the values under one curve, or under each row of several."""
    places = np.clip(values, 0, 1) * (len(GRID) - 1)
    below = np.minimum(places.astype(int), len(GRID) - 2)
    return srgb.decode(curves[..., below] + (places - below) * np.diff(curves)[..., below])


def _curve(shape: np.ndarray, black: np.ndarray) -> np.ndarray:
    rise = np.insert(np.exp(shape.clip(-6, 6) @ _BASIS.T).cumsum(-1), 0, 0, axis=-1)
    return np.asarray((rise / rise[..., -1:] - black) / (1 - black))


def _step_under_srgb(matches: Matches) -> float:
    if not len(matches.dark):
        return 0.0
    return float(np.median(np.log2(srgb.decode(matches.bright + 1e-6) / srgb.decode(matches.dark))))


def _least_squares(residuals: Callable[[np.ndarray], np.ndarray], start: np.ndarray) -> np.ndarray:
    """Levenberg-Marquardt. SciPy's takes longer to import than this takes to run."""
    best, error, damping, nudge = start, residuals(start[None])[0], 1e-3, 1e-5
    for _ in range(MAX_ITERATIONS):
        jacobian = (residuals(best + nudge * np.eye(len(best))) - error).T / nudge
        normal, gradient, cost = product(jacobian.T, jacobian), jacobian.T @ error, error @ error
        while damping < 1e4:
            trial = best - np.linalg.solve(normal + damping * np.diag(normal.diagonal()), gradient)
            if (trial_error := residuals(trial[None])[0]) @ trial_error < cost:
                best, error, damping = trial, trial_error, damping / 10
                break
            damping *= 10
        if error @ error >= (1 - MIN_GAIN) * cost:
            break
    return best

"""Fit the camera's curve and the frames' stops to matched values.

The curve is sRGB encoding followed by a smooth, rising tone curve, whose log slope is a spline.
Pixels alone fix curve and stops only up to a common exponent; a weak pull towards plain sRGB settles it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..image import srgb
from .matches import Matches

KNOTS = 14
GRID = np.linspace(0, 1, 257)
# Knots crowd towards black and white, where a camera's toe and shoulder bend.
_POSITION = np.arccos(1 - (GRID[1:] + GRID[:-1])) / np.pi
_BASIS = np.exp(-0.5 * ((_POSITION[:, None] * (KNOTS - 1) - np.arange(KNOTS)) / 0.8) ** 2)
_BASIS /= _BASIS.sum(1, keepdims=True)

# The light at each of `GRID`'s values for a typical camera, with some contrast and a shoulder. RAW is shown with it.
_EASED = srgb.decode(np.interp(GRID, GRID + 0.45 * (GRID * GRID * (3 - 2 * GRID) - GRID), GRID))
STANDARD_RENDERING = _EASED / (2 - _EASED)

SMOOTHNESS = 6.0
PULL_TO_SRGB = 0.5
BLACK_ERROR = 0.002
STATED_STOP_ERROR = 0.02


@dataclass(frozen=True, eq=False)
class Response:
    """The camera's value at each sRGB value of `GRID`, and each frame's stops above the darkest."""

    curve: np.ndarray
    stops: np.ndarray

    def light(self, values: np.ndarray) -> np.ndarray:
        """Linear light for camera values in 0..1."""
        return _light(values, self.curve)


def fit_response(matches: Sequence[Matches], stated: Sequence[float] | None = None) -> Response:
    """Fit to the matches between each frame and the next. `stated` stops are followed closely, not exactly."""
    pair = np.repeat(np.arange(len(matches)), [len(m.dark) for m in matches])
    dark, bright, error = np.hstack([np.empty((3, 0)), *([m.dark, m.bright, m.error] for m in matches)])
    guess = np.array([_step_under_srgb(m) for m in matches]) if stated is None else np.diff(stated)
    step_error = 10.0 if stated is None else STATED_STOP_ERROR

    def residuals(parameters: np.ndarray) -> np.ndarray:
        shape, black, steps = np.split(parameters, [KNOTS, KNOTS + 1])
        curve = _curve(shape, black[0])
        predicted = srgb.encode(_light(dark, curve) * 2 ** steps[pair])
        beyond_white = np.maximum(predicted - 1, 0)  # keeps a gradient where the curve has ended
        misfit = (np.interp(predicted, GRID, curve) + beyond_white - bright) / (2 * error)
        priors = SMOOTHNESS * np.diff(shape, 3), PULL_TO_SRGB * shape, black / BLACK_ERROR, (steps - guess) / step_error
        return np.concatenate([np.arcsinh(misfit), *priors])

    fitted = _least_squares(residuals, np.concatenate([np.zeros(KNOTS + 1), guess]))
    return Response(_curve(fitted[:KNOTS], fitted[KNOTS]), np.cumsum([0, *fitted[KNOTS + 1 :].clip(0)]))


def _light(values: np.ndarray, curve: np.ndarray) -> np.ndarray:
    return srgb.decode(np.asarray(np.interp(values, curve, GRID)))


def _curve(shape: np.ndarray, black: float) -> np.ndarray:
    rise = np.concatenate([[0], np.exp(_BASIS @ shape.clip(-6, 6)).cumsum()])
    return black + (1 - black) * rise / rise[-1]


def _step_under_srgb(matches: Matches) -> float:
    if not len(matches.dark):
        return 0.0
    return float(np.median(np.log2(srgb.decode(matches.bright + 1e-6) / srgb.decode(matches.dark))))


def _least_squares(residuals: Callable[[np.ndarray], np.ndarray], start: np.ndarray) -> np.ndarray:
    """Levenberg-Marquardt. SciPy's takes longer to import than this takes to run."""
    best, misfit = start, residuals(start)
    for _ in range(30):
        jacobian = np.stack([residuals(best + nudge) - misfit for nudge in 1e-5 * np.eye(len(best))], 1) / 1e-5
        normal, gradient, cost = jacobian.T @ jacobian, jacobian.T @ misfit, misfit @ misfit
        for damping in (1e-6, 1e-4, 1e-2, 1, 100):
            trial = best - np.linalg.solve(normal + damping * np.diag(normal.diagonal()), gradient)
            trial_misfit = residuals(trial)
            if trial_misfit @ trial_misfit < cost:
                best, misfit = trial, trial_misfit
                break
        if misfit @ misfit >= 0.999 * cost:
            break
    return best

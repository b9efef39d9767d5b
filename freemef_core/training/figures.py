"""Things that cross a scene: people, vehicles, branches, and the shadows that they cast."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

# A walker's strokes, in body heights: root x and y, length, thickness, resting angle, and swing per frame.
_WALKER = np.array(
    [
        [0.00, -0.43, 0.03, 0.13, 1.57, 0.0],
        [0.00, -0.25, 0.25, 0.22, 1.57, 0.05],
        [-0.10, -0.30, 0.36, 0.06, 1.90, 0.7],
        [0.10, -0.30, 0.36, 0.06, 1.20, -0.7],
        [-0.05, 0.05, 0.45, 0.10, 1.65, -0.35],
        [0.05, 0.05, 0.45, 0.10, 1.50, 0.35],
    ]
)
_SUBPIXEL_BITS = 4


@dataclass(frozen=True, eq=False)
class Figure:
    """Round-ended strokes filled with a texture. With no texture it is a shadow."""

    strokes: np.ndarray
    height: float
    centre: np.ndarray
    velocity: np.ndarray  # pixels per frame
    spin: float  # degrees per frame
    growth: float  # log size per frame
    texture: np.ndarray | None
    softness: float = 0.5

    def draw(self, radiance: np.ndarray, moving: np.ndarray, time: float, shutter: float) -> None:
        """Paint the figure as it is at `time` onto both pictures."""
        centre, height = self.centre + self.velocity * time, self.height * np.exp(self.growth * time)
        low, high = (np.clip(centre + side * height, 0, moving.shape[::-1]).astype(int) for side in (-1, 1))
        if (high - low).min() < 2:
            return
        box, size = np.s_[low[1] : high[1], low[0] : high[0]], tuple((high - low).tolist())
        pose = cv2.getRotationMatrix2D((0, 0), self.spin * time, height)
        pose[:, 2] = centre - low
        alpha = cv2.GaussianBlur(self._silhouette(pose, height, time, size), (0, 0), self.softness)[..., None]
        if self.texture is None:
            radiance[box] *= 1 - 0.7 * alpha
        else:
            texels = len(self.texture)
            placing = pose @ np.array([[1.4 / texels, 0, -0.7], [0, 1.4 / texels, -0.7], [0, 0, 1]])
            paint = cv2.warpAffine(self.texture, placing, size, borderMode=cv2.BORDER_REFLECT) * alpha
            if np.abs(self.velocity * shutter).max() > 1:
                kernel = streak(self.velocity * shutter)
                paint, alpha = (
                    cv2.filter2D(paint, -1, kernel).clip(0),
                    cv2.filter2D(alpha, -1, kernel)[..., None].clip(0, 1),
                )
            radiance[box] = radiance[box] * (1 - alpha) + paint
        moving[box] = np.maximum(moving[box], alpha[..., 0])

    def _silhouette(self, pose: np.ndarray, height: float, time: float, size: tuple[int, ...]) -> np.ndarray:
        mask = np.zeros(size[::-1], np.uint8)
        for x, y, length, thickness, rest, swing in self.strokes:
            angle = rest + swing * np.sin(1.3 * time)
            ends = pose @ [[x, x + length * np.cos(angle)], [y, y + length * np.sin(angle)], [1, 1]]
            start, end = (ends.T * 2**_SUBPIXEL_BITS).round().astype(int).tolist()
            cv2.line(mask, start, end, 255, max(1, round(thickness * height)), cv2.LINE_AA, _SUBPIXEL_BITS)
        return mask / np.float32(255)


def _walker(rng: Generator) -> np.ndarray:
    """A person's strokes, in a random build and stride."""
    strokes = _WALKER * [1, 1, 1, rng.uniform(0.9, 1.7), 1, rng.uniform(-1, 1)]
    strokes[2:4, 4] += rng.normal(0, 0.6, 2)
    return strokes


def thicket(rng: Generator) -> np.ndarray:
    """The strokes of twigs, wires or railings, which may be thinner than one of the network's pixels."""
    low, high = [-0.45, -0.45, 0.15, 0.002, 0, -0.05], [0.45, 0.45, 0.5, 0.02, 1, 0.05]
    strokes = rng.uniform(low, high, (rng.integers(4, 20), 6))
    strokes[:, 4] = rng.uniform(0, 6.3) + strokes[:, 4] * rng.choice([0.1, 1, 6.3])
    return strokes


def random_figure(rng: Generator, backdrop: np.ndarray, pattern: np.ndarray) -> Figure:
    rows, columns = backdrop.shape[:2]
    if rng.random() < 0.5:
        strokes = _walker(rng)
    else:
        strokes = rng.uniform([-0.2, -0.2, 0.1, 0, 0, -0.4], [0.2, 0.2, 0.45, 1, 6.3, 0.4], (rng.integers(2, 7), 6))
        strokes[:, 3] = 0.02 + 0.45 * strokes[:, 3] ** 2
        strokes[0, 2:4] = rng.uniform(0.1, 0.3), rng.uniform(0.2, 0.55)
    # The hard case is a figure in front of something clipped, so they are drawn to the light.
    light = backdrop[::8, ::8].max(2).clip(0, 1).astype(np.float64) ** 2 + 0.06
    place = np.unravel_index(rng.choice(light.size, p=light.ravel() / light.sum()), light.shape)
    pace = 2 ** rng.uniform(-4.5, 0) if rng.random() < 0.45 else rng.uniform(0.2, 1)
    strokes[:, 5] *= min(1, 3 * pace)
    shadow = rng.random() < 0.07
    return Figure(
        strokes,
        height=rows * 2 ** rng.uniform(-2.7, 0.2),
        centre=8.0 * np.array(place[::-1]),
        velocity=pace * columns * rng.normal(0, [0.07, 0.025]),
        spin=pace * rng.normal(0, 6) * rng.integers(2),
        growth=pace * rng.normal(0, 0.05) * rng.integers(2),
        texture=None if shadow else _clothing(rng, pattern),
        softness=rng.uniform(1, 5) if shadow else rng.uniform(0.4, 0.8),
    )


def streak(motion: np.ndarray) -> np.ndarray:
    """The kernel that blurs along `motion`, given in pixels."""
    motion = motion * min(1, 24 / np.abs(motion).max())
    reach = int(np.abs(motion).max() / 2) + 1
    path = np.linspace(-0.5, 0.5, 64)[:, None] * motion
    across, down = ((1 - np.abs(np.arange(-reach, reach + 1) - path[:, i, None])).clip(0) for i in (0, 1))
    return (down.T @ across / len(path)).astype(np.float32)


def _clothing(rng: Generator, pattern: np.ndarray) -> np.ndarray:
    """Mostly darker than the light behind it, sometimes sunlit and clipped itself."""
    stops = rng.uniform(-6.5, -0.7) if rng.random() < 0.85 else rng.uniform(-1, 2)
    colour = 2 ** (stops + rng.normal(0, rng.choice([0.2, 0.7]), 3))
    return ((pattern ** rng.uniform(0.1, 0.9)).clip(0, 4) * colour).astype(np.float32)

"""Render a bracket whose true radiance is known."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from ..alignment.warp import sample
from .camera import Camera, random_camera, shaken_view
from .figures import streak
from .scene import Scene, random_scene

FRAME_COUNTS = {2: 0.19, 3: 0.46, 4: 0.08, 5: 0.16, 6: 0.02, 7: 0.07, 9: 0.02}


@dataclass(frozen=True)
class Shot:
    """One frame of a bracket. The reference has 0 stops and time 0."""

    stops: float
    time: float
    shake: float = 0
    shutter: float = 0  # the exposure's length, in frames
    blur: float = 0  # by camera shake, in pixels
    drift: float = 0  # how far this frame's colours stray from the camera's curve, in stops
    veil: float = 0  # how far its blacks do, in light


@dataclass(frozen=True, eq=False)
class Rendered:
    """Frames are dark to bright. `radiance` is what the reference saw, and `moved` is where any figure was."""

    frames: list[np.ndarray]
    stops: list[float]
    radiance: np.ndarray
    moved: np.ndarray
    camera: Camera


def render(rng: Generator, scene: Scene, camera: Camera, shots: Sequence[Shot], margin: int) -> Rendered:
    """Photograph the scene, less `margin` pixels all round. One of the shots must have time 0."""
    inside = np.s_[margin:-margin, margin:-margin]
    height, width = scene.backdrop[inside].shape[:2]
    moved = np.zeros((height, width), bool)
    lens_blur = rng.uniform(0.25, 0.9)
    frames, views = [], {}
    for shot in shots:
        staged, moving = scene.at(shot.time, shot.shutter)
        moved |= moving[inside] > 0.1
        where = shaken_view(rng, (height, width), margin, shot.shake)
        where += np.float32(0.25)  # so that a steady frame is resampled like the others
        view = views[shot.time] = sample(cv2.GaussianBlur(staged, (0, 0), lens_blur), where, cv2.INTER_LINEAR)
        if shot.blur:
            view = cv2.filter2D(view, -1, streak(rng.normal(0, shot.blur, 2)))
        light = view * np.float32(2**shot.stops)
        if shot.veil:
            light += (shot.veil * (rng.normal() + rng.normal(0, 0.6, 3))).astype(np.float32)
        frames.append(camera.record(rng, _drifted(rng, light, shot.drift) if shot.drift else light))
    return Rendered(frames, [shot.stops for shot in shots], views[0], moved, camera)


def render_random(rng: Generator, maps: Sequence[np.ndarray], size: tuple[int, int]) -> Rendered:
    margin = size[1] // 16
    scene = random_scene(rng, maps, (size[0] + 2 * margin, size[1] + 2 * margin))
    return render(rng, scene, random_camera(rng), _random_shots(rng, size[0] / 256), margin)


def _random_shots(rng: Generator, unit: float) -> list[Shot]:
    count = int(rng.choice(list(FRAME_COUNTS), p=list(FRAME_COUNTS.values())))
    step = rng.uniform(0.7, 2.6) if count > 4 else rng.uniform(1.2, 3.5)
    stops = np.cumsum(step * (rng.uniform(0.3, 1.4, count) if rng.random() < 0.25 else np.ones(count)))
    reference = count // 2 if rng.random() < 0.7 else int(rng.integers(count))
    stops -= stops[reference]
    # Cameras shoot dark to bright, or the metered frame first and then outwards.
    times = np.arange(count) if rng.random() < 0.4 else np.argsort(np.argsort(np.abs(stops + 0.01)))
    shake = 0 if rng.random() < 0.25 else 2 ** rng.uniform(-2.5, 0.3)
    shutter = 2 ** rng.uniform(-5, -1) if rng.random() < 0.3 else 0
    drift = rng.uniform(0.01, 0.14) if rng.random() < 0.45 else 0
    veil = 2 ** rng.uniform(-11.5, -8.3) if rng.random() < 0.35 else 0
    shots = []
    for i, (stop, time) in enumerate(zip(stops.tolist(), (times - times[reference]).tolist(), strict=True)):
        length, support = shutter * 2 ** (stop - stops[-1]), i != reference
        blur = 8 * unit * length if shake and stop > 0 else 0
        shots.append(Shot(stop, time, shake * support, length, blur, drift * support, veil))
    return shots


def _drifted(rng: Generator, light: np.ndarray, drift: float) -> np.ndarray:
    """What one shared curve cannot undo: flicker, white balance, and contrast and saturation that follow exposure."""
    saturation = 1 + drift * rng.normal()
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * 2 ** (drift * rng.normal(0, 0.4, (3, 1)))
    mixed = cv2.transform(light, mixing).clip(1e-6)
    return 0.2 * 2 ** (drift * rng.normal(0, 0.6)) * (mixed / 0.2) ** (1 + drift * rng.normal(0, 0.3))

"""Render the sample bracket that ships in the package.

    python scripts/render_sample.py /usr/share/blender/datafiles/studiolights/world/courtyard.exr

The scene is by Greg Zaal (CC0), and comes with Debian's blender-data.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import IFDRational

import freemef_core.sample
from freemef_core.files.exr import read_exr
from freemef_core.training.camera import Camera, tone_curve
from freemef_core.training.figures import Figure
from freemef_core.training.render import Shot, render
from freemef_core.training.scene import Scene

MARGIN = 24
SHUTTERS = {-3: IFDRational(1, 500), 0: IFDRational(1, 60), 2: IFDRational(1, 15)}


def beach_ball() -> np.ndarray:
    """A striped, lit sphere, on the square of side 1.4 that a figure's texture covers."""
    x, y = np.meshgrid(*[np.linspace(-1.4, 1.4, 200)] * 2)
    z = np.sqrt((1 - x * x - y * y).clip(0))
    colours = np.array([[0.7, 0.03, 0.02], [0.75, 0.72, 0.68], [0.02, 0.12, 0.6], [0.75, 0.72, 0.68]])
    longitude = np.arctan2(0.8 * x + 0.6 * y, 0.6 * z - 0.48 * x + 0.64 * y)
    stripes = colours[np.floor(longitude * 4 / np.pi).astype(int) % 4]
    shading = 0.06 + 0.4 * (0.55 * z - 0.55 * x - 0.6 * y).clip(0, 1)
    return cv2.GaussianBlur(stripes * shading[..., None], (0, 0), 1.5).astype(np.float32)


def main(source: Path) -> None:
    rng = np.random.default_rng(3)
    light = read_exr(source)[60:410, 330:890].clip(1e-3)
    light = np.maximum(light, 0.08 * cv2.dilate(light, np.ones((3, 3))))  # the file rings beside the sky
    backdrop = np.exp2(cv2.resize(np.log2(light), (1008, 630), interpolation=cv2.INTER_CUBIC))
    backdrop /= np.percentile(backdrop.max(2), 84).astype(np.float32)
    disc = np.array([[0, 0, 0, 1, 0, 0]])
    shadow = Figure(np.array([[-0.25, 0, 0.5, 0.16, 0, 0]]), 90, np.array([400, 560]), np.array([62, 0]), 0, 0, None, 6)
    ball = Figure(disc, 84, np.array([400, 450]), np.array([62, -26]), 0, 0, beach_ball(), softness=0.9)
    shots = [Shot(stops, time, shake=0.8 * abs(time)) for time, stops in enumerate(SHUTTERS, -1)]
    camera = Camera(tone_curve(shoulder=1, toe=1.3), shot_noise=1e-4, read_noise=2e-4, quality=None)
    rendered = render(rng, Scene(backdrop, [shadow, ball]), camera, shots, MARGIN)
    for name, pixels, shutter in zip(("dark", "middle", "bright"), rendered.frames, SHUTTERS.values(), strict=True):
        exif = Image.Exif()
        exif[Base.ImageDescription] = "Rendered for FreeMEF from a CC0 HDR scene by Greg Zaal"
        exif[IFD.Exif] = {Base.ExposureTime: shutter, Base.FNumber: IFDRational(8), Base.ISOSpeedRatings: 100}
        Image.fromarray(pixels).save(Path(freemef_core.sample.__file__).with_name(f"{name}.jpg"), quality=92, exif=exif)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

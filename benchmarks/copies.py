"""The benchmark's bracket in other formats and sizes."""

import runpy
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import tifffile
from PIL import Image

from freemef_core.files.exr import write_exr
from freemef_core.image import srgb
from freemef_core.image.metadata import Metadata

_LIGHT = srgb.decode(np.linspace(0, 1, 256)).astype(np.float32)
_write_raw = runpy.run_path(str(Path(__file__).parent.parent / "tests" / "scenes.py"))["write_raw"]

WRITERS: dict[str, Callable[[Path, np.ndarray], object]] = {
    "PNG": lambda path, pixels: path.write_bytes(imagecodecs.png_encode(pixels, 1)),
    "16-bit TIFF": lambda path, pixels: tifffile.imwrite(path, pixels * np.uint16(257), photometric="rgb"),
    "WebP": lambda path, pixels: Image.fromarray(pixels).save(path, "WEBP", method=0),
    "AVIF": lambda path, pixels: Image.fromarray(pixels).save(path, "AVIF", speed=10),
    "HEIC": lambda path, pixels: pillow_heif.from_pillow(Image.fromarray(pixels)).save(
        path, enc_params={"preset": "ultrafast"}
    ),
    "EXR": lambda path, pixels: write_exr(path, _LIGHT[pixels], Metadata()),
    "Bayer DNG": lambda path, pixels: _write_raw(path, _LIGHT[pixels], 0),
}


def resaved(files: list[Path], folder: Path) -> Iterator[tuple[str, list[Path]]]:
    return ((name, in_format(files, folder, name)) for name in WRITERS)


def in_format(files: list[Path], folder: Path, name: str) -> list[Path]:
    copies = [folder / f"copy{i}" for i in range(len(files))]
    for path, file in zip(copies, files, strict=True):
        WRITERS[name](path, _read(file))
    return copies


def resized(files: list[Path], folder: Path, count: int, megapixels: float, deep: bool) -> list[Path]:
    """`count` frames, which repeat the bracket's."""
    copies = [folder / f"copy{i}.{'tif' if deep else 'jpg'}" for i in range(len(files))]
    for path, pixels in zip(copies, map(_read, files), strict=True):
        zoom = (megapixels * 1e6 / pixels[..., 0].size) ** 0.5
        pixels = cv2.resize(
            pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
        )
        if deep:
            WRITERS["16-bit TIFF"](path, pixels)
        else:
            Image.fromarray(pixels).save(path, quality=95)
    return [copies[i % len(copies)] for i in range(count)]


def _read(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        return np.array(image.convert("RGB"))

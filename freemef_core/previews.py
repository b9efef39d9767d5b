"""Pictures that show what the stages did. All are uint8 sRGB, shaped (height, width, 3)."""

import math
import textwrap
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw

from .alignment.bracket import Alignment
from .alignment.warp import positions, sample
from .image import srgb
from .image.frame import ExposureStack, Frame
from .image.result import Result

PAPER, INK, ACCENT = (32, 32, 32), (224, 224, 224), (255, 176, 46)
_CELL, _LINE = 240, 22


def as_shot(frame: Frame, pixels: np.ndarray) -> np.ndarray:
    """Pixels from a frame, as its camera would show them."""
    response = frame.table[1] if frame.rendering is None else frame.rendering
    codes = np.interp(srgb.decode(np.linspace(0, 1, 4096)), response, np.linspace(0.5, 255.5, len(response)))
    light = cv2.transform(cv2.merge(list(frame.light(np.ascontiguousarray(pixels)))), frame.primaries)
    return codes.astype(np.uint8)[(srgb.encode(light.clip(0, 1)) * 4095 + 0.5).astype(np.intp)]


def thumbnail_strip(stack: ExposureStack) -> np.ndarray:
    """Each frame with its stops and name, the reference marked, and the notices beneath."""
    count = len(stack.frames)
    columns = max(2, min(count, 4 if count < 17 else 8))
    size = fitted(stack.size, _CELL - 12)
    height = size[1] + 12 + 2 * _LINE
    notes = ["Stops are estimated from the pixels."] * (stack.stated_stops is None and count > 1) + list(stack.notices)
    lines = [line for note in notes for line in textwrap.wrap(note, columns * _CELL // 9)]
    bottom = math.ceil(count / columns) * height
    sheet = Image.new("RGB", (columns * _CELL, bottom + len(lines) * _LINE + 4), PAPER)
    draw = ImageDraw.Draw(sheet)
    for i, (frame, preview, stop) in enumerate(zip(stack.frames, stack.previews, stack.stops, strict=True)):
        left, top, is_reference = i % columns * _CELL + 6, i // columns * height + 6, i == stack.reference
        if is_reference:
            draw.rectangle((left - 4, top - 4, left + size[0] + 3, top + size[1] + 3), ACCENT)
        sheet.paste(
            Image.fromarray(as_shot(frame, cv2.resize(preview, size, interpolation=cv2.INTER_AREA))), (left, top)
        )
        heading = "reference" if is_reference else f"{stop:+.1f} stops"
        draw.text((left, top + size[1] + 5), heading, ACCENT if is_reference else INK, font_size=19)
        draw.text((left, top + size[1] + 8 + _LINE), " ".join(frame.name.split())[-26:], INK, font_size=15)
    draw.multiline_text((6, bottom), "\n".join(lines), ACCENT, font_size=16)
    return np.array(sheet)


def alignment_overlay(stack: ExposureStack, alignments: Sequence[Alignment]) -> np.ndarray:
    """The darker neighbour, the reference and the brighter one as red, green and blue: as shot, and then aligned.

    What lines up is grey.
    """
    chosen = [max(stack.reference - 1, 0), stack.reference, min(stack.reference + 1, len(stack.frames) - 1)]
    ceiling = 2 ** -stack.stops[chosen[-1]]
    size, halves = fitted(stack.size, 640), []
    for label in ("as shot", "aligned"):
        planes = []
        for i in chosen:
            pixels = (
                stack.previews[i] if label == "as shot" else sample(stack.previews[i], positions(alignments[i].dense))
            )
            light = (
                stack.frames[i].light(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))[1] / 2 ** stack.stops[i]
            )
            planes.append(cv2.convertScaleAbs(srgb.encode((light / ceiling).clip(0, 1)), alpha=220))
        halves.append(_captioned(cv2.merge(planes), [(label, INK)]))
    return np.hstack(halves)


def frame_map_picture(result: Result) -> np.ndarray:
    """Which frame went where: blues for darker frames, grey for the reference, oranges for brighter ones."""
    assert result.frame_map is not None
    stops = np.array(result.stops)
    reach = np.where(stops < 0, -stops / min(stops.min(), -1e-6), stops / max(stops.max(), 1e-6))
    ramp = np.array([(50, 110, 255), (90, 200, 255), (170, 170, 170), (255, 210, 70), (235, 80, 10)])
    colours = np.stack([np.interp(reach, [-1, -0.4, 0, 0.4, 1], channel) for channel in ramp.T], 1).astype(np.float32)
    picture = np.einsum("fhw,fc->hwc", result.frame_map, colours).clip(0, 255).astype(np.uint8)
    labels = ["reference" if i == result.reference else f"{stop:+.1f}" for i, stop in enumerate(stops)]
    return _captioned(picture, list(zip(labels, map(tuple, colours.astype(int).tolist()), strict=True)))


def histogram(picture: np.ndarray, height: int = 160) -> np.ndarray:
    """Of a uint8 picture, with the channels overlaid. A spike at either end is clipping."""
    counts = np.hstack([cv2.calcHist([picture], [c], None, [256], [0, 256]).reshape(-1, 1) for c in range(3)])
    bars = np.repeat(counts / max(np.percentile(counts, 99), 1) * 0.9 * height, 3, 0)
    return np.where(np.arange(height, 0, -1)[:, None, None] <= np.ceil(bars), 215, PAPER[0]).astype(np.uint8)


def fitted(size: tuple[int, ...], side: int) -> tuple[int, int]:
    """The width and height that a picture of this height and width has with its longer side at `side`."""
    return max(1, round(size[1] * side / max(size[:2]))), max(1, round(size[0] * side / max(size[:2])))


def _captioned(picture: np.ndarray, words: Sequence[tuple[str, tuple[int, ...]]]) -> np.ndarray:
    caption = Image.new("RGB", (picture.shape[1], 32), PAPER)
    for i, (word, colour) in enumerate(words):
        ImageDraw.Draw(caption).text((8 + i * min(110, caption.width // len(words)), 4), word, colour, font_size=20)
    return np.vstack([picture, np.asarray(caption)])

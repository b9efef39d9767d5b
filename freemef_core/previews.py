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
from .image.frame import ExposureStack, Frame, look_up
from .image.lettering import write
from .image.result import Result

PAPER, INK, ACCENT = (32, 32, 32), (224, 224, 224), (255, 176, 46)
_CELL, _LINE, _MARGIN = 240, 22, 6  # in pixels: a thumbnail's column, a line of text, and the space around a thumbnail
_LETTER = 9  # the usual width of a letter in a notice, in pixels
_COLUMNS = 4  # twice as many once they would fill more rows than that
_LEVELS = 4096  # of the table from light to 8-bit codes: enough that no code is skipped
_OVERLAY_SIDE, _OVERLAY_WHITE = 640, 220  # white is dimmed, so that colour fringes show in it
_MIN_SPAN = 1e-6  # in stops; a bracket may have no darker or no brighter frames
# The frame map's colours, by a frame's share of the way from the reference to the darkest or the brightest frame.
_RAMP = {-1: (50, 110, 255), -0.4: (90, 200, 255), 0: (170, 170, 170), 0.4: (255, 210, 70), 1: (235, 80, 10)}
_BAR_WIDTH, _BAR_COLOUR = 3, 215
_TALL_BAR, _TALL_BAR_HEIGHT = 99, 0.9  # the histogram is scaled by this percentile, so that spikes do not flatten it
_CAPTION_HEIGHT, _WORD_WIDTH = 32, 110
_DARKEST_SHADE = 0.2  # of a frame's colour, so that it still shows where the picture is black


def as_shot(frame: Frame, pixels: np.ndarray) -> np.ndarray:
    """`pixels`, shaped (height, width, 3) and encoded as the frame's are, as its camera would show them."""
    response = frame.table[1] if frame.rendering is None else frame.rendering
    codes = np.interp(srgb.decode(np.linspace(0, 1, _LEVELS)), response, np.linspace(0.5, 255.5, len(response)))

    def shown(light: np.ndarray) -> np.ndarray:
        return codes.astype(np.uint8)[(srgb.encode(light.clip(0, 1)) * (_LEVELS - 1) + 0.5).astype(np.intp)]

    pixels = np.ascontiguousarray(pixels)
    if np.array_equal(frame.primaries, np.eye(3)):  # then each channel's codes can go through one table
        return cv2.merge(list(look_up(shown(frame.table), pixels)))
    return shown(cv2.transform(cv2.merge(list(frame.light(pixels))), frame.primaries))


def notices_of(stack: ExposureStack) -> list[str]:
    """What to say beside a bracket's stops."""
    is_estimated = stack.stated_stops is None and len(stack.frames) > 1
    return ["Stops are estimated from the pixels."] * is_estimated + list(stack.notices)


def thumbnail_strip(stack: ExposureStack) -> np.ndarray:
    """Each frame with its stops and name, the reference marked, and the notices beneath."""
    count = len(stack.frames)
    columns = max(2, min(count, _COLUMNS if count <= _COLUMNS**2 else 2 * _COLUMNS))
    size = fitted(stack.size, _CELL - 2 * _MARGIN)
    height = size[1] + 2 * _MARGIN + 2 * _LINE
    notes = ["These stops are from before alignment, which refines them."] * (count > 1) + notices_of(stack)
    lines = [line for note in notes for line in textwrap.wrap(note, columns * _CELL // _LETTER)]
    bottom = math.ceil(count / columns) * height
    sheet = Image.new("RGB", (columns * _CELL, bottom + len(lines) * _LINE + 4), PAPER)
    draw = ImageDraw.Draw(sheet)
    for i, (frame, preview, stop) in enumerate(zip(stack.frames, stack.previews, stack.stops, strict=True)):
        left, top, is_reference = i % columns * _CELL + _MARGIN, i // columns * height + _MARGIN, i == stack.reference
        if is_reference:
            draw.rectangle((left - 4, top - 4, left + size[0] + 3, top + size[1] + 3), ACCENT)
        sheet.paste(
            Image.fromarray(as_shot(frame, cv2.resize(preview, size, interpolation=cv2.INTER_AREA))), (left, top)
        )
        heading = "reference" if is_reference else f"{stop:+.1f} stops"
        draw.text((left, top + size[1] + 5), heading, ACCENT if is_reference else INK, font_size=19)
        write(draw, (left, top + size[1] + 8 + _LINE), " ".join(frame.name.split()), INK, 15, _CELL - 2 * _MARGIN)
    for i, line in enumerate(lines):
        write(draw, (_MARGIN, bottom + i * _LINE), line, ACCENT, 16)
    return np.array(sheet)


def alignment_overlay(stack: ExposureStack, alignments: Sequence[Alignment]) -> np.ndarray:
    """The darker neighbour, the reference and the brighter one as red, green and blue: as shot, and then aligned.

    What lines up is grey.
    """
    chosen = [max(stack.reference - 1, 0), stack.reference, min(stack.reference + 1, len(stack.frames) - 1)]
    ceiling = 2 ** -stack.stops[chosen[-1]]
    size, halves = fitted(stack.size, _OVERLAY_SIDE), []
    for label in ("as shot", "aligned"):
        planes = []
        for i in chosen:
            pixels = (
                stack.previews[i] if label == "as shot" else sample(stack.previews[i], positions(alignments[i].dense))
            )
            light = (
                stack.frames[i].light(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))[1] / 2 ** stack.stops[i]
            )
            planes.append(cv2.convertScaleAbs(srgb.encode((light / ceiling).clip(0, 1)), alpha=_OVERLAY_WHITE))
        halves.append(_captioned(cv2.merge(planes), [(label, INK)]))
    return np.hstack(halves)


def frame_colours(result: Result) -> np.ndarray:
    """Shaped (frames, 3): blues for darker frames, grey for the reference, and oranges for brighter frames."""
    stops = np.array(result.stops)
    reach = np.where(stops < 0, -stops / min(stops.min(), -_MIN_SPAN), stops / max(stops.max(), _MIN_SPAN))
    ramp = np.array(list(_RAMP.values()))
    return np.stack([np.interp(reach, list(_RAMP), channel) for channel in ramp.T], 1).astype(np.uint8)


def frame_map_picture(result: Result) -> np.ndarray:
    """Which frame went where, with a legend of their stops."""
    labels = ["reference" if i == result.reference else f"{stop:+.1f}" for i, stop in enumerate(result.stops)]
    legend = list(zip(labels, map(tuple, frame_colours(result).tolist()), strict=True))
    return _captioned(_frame_map(result).astype(np.uint8), legend)


def painting_ground(result: Result, picture: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """The finished uint8 `picture` in the colours of the frames that made it, with the mask outlined.

    It has the picture's size and no caption, so that a mask can be painted on it.
    """
    if result.frame_map is None:
        return picture
    size = picture.shape[1::-1]
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)[..., None] / np.float32(255)
    ground = (cv2.resize(_frame_map(result), size) * (_DARKEST_SHADE + grey)).clip(0, 255).astype(np.uint8)
    if mask is not None:
        inside = (cv2.resize(mask, size) > 0.5).astype(np.uint8)
        cv2.drawContours(ground, cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0], -1, (255,) * 3, 2)
    return ground


def _frame_map(result: Result) -> np.ndarray:
    assert result.frame_map is not None
    return np.einsum("fhw,fc->hwc", result.frame_map, frame_colours(result).astype(np.float32)).clip(0, 255)


def histogram(picture: np.ndarray, height: int = 160) -> np.ndarray:
    """Of a uint8 picture, with the channels overlaid. A spike at either end is clipping."""
    counts = np.hstack([cv2.calcHist([picture], [c], None, [256], [0, 256]).reshape(-1, 1) for c in range(3)])
    bars = np.repeat(counts / max(np.percentile(counts, _TALL_BAR), 1) * _TALL_BAR_HEIGHT * height, _BAR_WIDTH, 0)
    return np.where(np.arange(height, 0, -1)[:, None, None] <= np.ceil(bars), _BAR_COLOUR, PAPER[0]).astype(np.uint8)


def fitted(size: tuple[int, ...], side: int) -> tuple[int, int]:
    """The width and height that a picture of this height and width has with its longer side at `side`."""
    return max(1, round(size[1] * side / max(size[:2]))), max(1, round(size[0] * side / max(size[:2])))


def _captioned(picture: np.ndarray, words: Sequence[tuple[str, tuple[int, ...]]]) -> np.ndarray:
    """The picture over its words, in as many rows as they need. One that is narrower than a word is padded."""
    width = max(picture.shape[1], _WORD_WIDTH)
    columns = width // _WORD_WIDTH
    sheet = Image.new("RGB", (width, len(picture) + math.ceil(len(words) / columns) * _CAPTION_HEIGHT), PAPER)
    sheet.paste(Image.fromarray(picture))
    for i, (word, colour) in enumerate(words):
        place = 8 + i % columns * _WORD_WIDTH, len(picture) + 4 + i // columns * _CAPTION_HEIGHT
        write(ImageDraw.Draw(sheet), place, word, colour, 20)
    return np.array(sheet)

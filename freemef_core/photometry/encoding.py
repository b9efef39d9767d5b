"""Make frames from pixels. Whatever the source, codes follow sRGB's curve or one like it, and fit in 16 bits."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..image import srgb
from ..image.frame import Frame, look_up
from .response import STANDARD_RENDERING

_ROWS = 64  # converted at a time, which keeps the floats in cache
_UNIT = np.linspace(0, 1, 65_536)
_SAME_CURVE = 1e-3  # a quarter of an 8-bit code
_MAX_CLIPPED_PEAK = 1.01  # a picture that was clipped at 1 may be rounded or resampled to a little more
_UNCLIPPED_LIMIT = 0.97  # just below white, where a float frame that was clipped after all has its pile


@dataclass(frozen=True, eq=False)
class Coding:
    """A curve between light in 0..1 and 16-bit codes."""

    curve: Callable[[np.ndarray], np.ndarray]  # light to values in 0..1
    table: np.ndarray  # (65536,) float32: each code's light

    def codes(self, light: np.ndarray) -> np.ndarray:
        """The uint16 codes for light of any shape."""
        return _quantised(self.curve(light))

    def light(self, pixels: np.ndarray) -> np.ndarray:
        """The float32 light of (height, width, 3) codes, shaped (3, height, width)."""
        return look_up(np.broadcast_to(self.table, (3, len(self.table))), pixels)

    def encode(self, image: np.ndarray, light_of: Callable[[np.ndarray], np.ndarray] = np.asarray) -> np.ndarray:
        """The codes for a whole picture. `light_of` turns some of its rows into light."""
        return _by_rows(image, lambda rows: self.codes(light_of(rows)))


SRGB = Coding(srgb.encode, srgb.decode(_UNIT).astype(np.float32))
# This keeps steps under 1 % for 29 stops below the peak, which is enough for a merged picture with the sun in it.
FOURTH_ROOT = Coding(lambda light: np.sqrt(np.sqrt(light.clip(0))), (_UNIT**4).astype(np.float32))


def frame_of_picture(name: str, pixels: np.ndarray, curve: np.ndarray | None = None) -> Frame:
    """From RGB integers, or floats in 0..1. `curve` gives the sRGB value at evenly spaced values of the pixels'."""
    if pixels.dtype.kind == "f":
        pixels = _by_rows(pixels, lambda rows: _quantised(np.nan_to_num(rows)))
    values = np.linspace(0, 1, np.iinfo(pixels.dtype).max + 1)
    wanted = values if curve is None else np.interp(values, np.linspace(0, 1, len(curve)), curve)
    if np.abs(wanted - values).max() > _SAME_CURVE:
        codes = (wanted * (len(values) - 1)).round().astype(pixels.dtype)
        pixels = cv2.LUT(pixels, codes) if pixels.dtype == np.uint8 else codes[pixels]
    return Frame(name, pixels, np.tile(srgb.decode(values).astype(np.float32), (3, 1)), np.ones(3, np.float32))


def frame_of_light(name: str, light: np.ndarray) -> Frame:
    """From linear float32. If it stops at 1 it is a picture like any other; if it goes on, nothing in it clipped."""
    peak = finite_peak(light)
    if peak < _MAX_CLIPPED_PEAK:
        return frame_of_picture(name, SRGB.encode(light))
    return unclipped_frame(name, FOURTH_ROOT.encode(light, lambda rows: rows / peak), peak)


def finite_peak(light: np.ndarray) -> float:
    """The highest finite value. In place, NaN becomes 0, and infinity becomes that value or at least 1."""
    finite = np.isfinite(light)
    if finite.all():
        return float(light.max(initial=0))
    peak = float(np.max(light, where=finite, initial=0))
    np.nan_to_num(light, copy=False, posinf=max(peak, 1), neginf=0)
    return peak


def unclipped_frame(name: str, pixels: np.ndarray, peak: float) -> Frame:
    """From `FOURTH_ROOT` codes whose top stands for `peak`.

    Above 1 the frame still counts as clipped, so that the darkest one supplies those parts, with their true values.
    """
    table, clip = np.tile(np.float32(peak) * FOURTH_ROOT.table, (3, 1)), np.full(3, _UNCLIPPED_LIMIT, np.float32)
    return Frame(name, pixels, table, clip, rendering=STANDARD_RENDERING, is_unclipped=True)


def recoded(frame: Frame, peak: float) -> Frame:
    """The frame with the codes of an unclipped one that reaches `peak`, so that a bracket's codes compare."""
    if frame.is_unclipped and frame.table.max() == peak:
        return frame
    new = unclipped_frame(frame.name, FOURTH_ROOT.codes(frame.table[1] / peak)[frame.pixels], peak)
    return replace(frame, pixels=new.pixels, table=new.table, clip=new.clip, rendering=new.rendering, is_unclipped=True)


def as_srgb(frame: Frame) -> Frame:
    """The frame as if it had been exported as a 16-bit sRGB picture."""
    if np.array_equal(frame.primaries, np.eye(3)) and not frame.is_calibrated:
        return frame
    pixels = SRGB.encode(frame.pixels, lambda rows: cv2.transform(cv2.merge(list(frame.light(rows))), frame.primaries))
    return replace(frame_of_picture(frame.name, pixels), valid=frame.valid, metadata=frame.metadata, path=frame.path)


def _quantised(values: np.ndarray) -> np.ndarray:
    return (values.clip(0, 1) * 65535 + 0.5).astype(np.uint16)


def _by_rows(image: np.ndarray, codes_of: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    codes = np.empty(image.shape, np.uint16)
    for top in range(0, len(image), _ROWS):
        codes[top : top + _ROWS] = codes_of(image[top : top + _ROWS])
    return codes

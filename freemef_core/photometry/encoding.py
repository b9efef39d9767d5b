"""Make frames from pixels. Whatever the source, codes follow sRGB's curve or one like it, and fit in 16 bits."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from ..image import srgb
from ..image.frame import Frame
from .response import STANDARD_RENDERING

_ROWS = 64  # converted at a time, which keeps the floats in cache


def frame_of_picture(name: str, pixels: np.ndarray, curve: np.ndarray | None = None) -> Frame:
    """From RGB integers, or floats in 0..1. `curve` gives the sRGB value at evenly spaced values of the pixels'."""
    if pixels.dtype.kind == "f":
        pixels = _coded(pixels, np.nan_to_num)
    values = np.linspace(0, 1, np.iinfo(pixels.dtype).max + 1)
    if (
        curve is not None
        and np.abs((wanted := np.interp(values, np.linspace(0, 1, len(curve)), curve)) - values).max() > 1e-3
    ):
        codes = (wanted * (len(values) - 1)).round().astype(pixels.dtype)
        pixels = cv2.LUT(pixels, codes) if pixels.dtype == np.uint8 else codes[pixels]
    return Frame(name, pixels, np.tile(srgb.decode(values).astype(np.float32), (3, 1)), np.ones(3, np.float32))


def frame_of_light(name: str, light: np.ndarray) -> Frame:
    """From linear float32. If it stops at 1 it is a picture like any other; if it goes on, nothing in it clipped."""
    finite = np.isfinite(light)
    peak = float(np.max(light, where=finite, initial=0))
    light = light if finite.all() else np.nan_to_num(light, posinf=max(peak, 1))
    if peak < 1.01:
        return frame_of_picture(name, _coded(light, srgb.encode))
    return _unclipped(frame_of_picture(name, _coded(light, lambda rows: _fourth_root(rows / peak))), peak)


def recoded(frame: Frame, peak: float) -> Frame:
    """The frame with the codes of an unclipped one that reaches `peak`, so that a bracket's codes compare."""
    codes = (_fourth_root(frame.table[1] / peak) * 65535).round().astype(np.uint16)
    return _unclipped(replace(frame, pixels=codes[frame.pixels]), peak)


def as_srgb(frame: Frame) -> Frame:
    """The frame as if it had been exported as a 16-bit sRGB picture."""
    if np.array_equal(frame.primaries, np.eye(3)) and not frame.is_calibrated:
        return frame
    pixels = _coded(
        frame.pixels, lambda rows: srgb.encode(cv2.transform(cv2.merge(list(frame.light(rows))), frame.primaries))
    )
    return replace(frame_of_picture(frame.name, pixels), valid=frame.valid, metadata=frame.metadata, path=frame.path)


def _unclipped(frame: Frame, peak: float) -> Frame:
    """Above 1 it still counts as clipped, so that the darkest frame supplies those parts, with their true values."""
    table = np.tile(peak * np.linspace(0, 1, 65_536, dtype=np.float32) ** 4, (3, 1))
    return replace(
        frame, table=table, clip=np.full(3, 0.97, np.float32), rendering=STANDARD_RENDERING, is_unclipped=True
    )


def _fourth_root(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.sqrt(values.clip(0)))


def _coded(image: np.ndarray, values_of: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    codes = np.empty(image.shape, np.uint16)
    for top in range(0, len(image), _ROWS):
        codes[top : top + _ROWS] = values_of(image[top : top + _ROWS]).clip(0, 1) * 65535 + 0.5
    return codes

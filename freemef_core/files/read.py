"""Read the files of a bracket into frames that share one size and one colour space."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ..base.errors import FreeMEFError
from ..image.frame import Frame, opaque_of
from ..photometry.encoding import as_srgb, frame_of_light, frame_of_picture, recoded
from . import colour
from .decode import decode
from .header import Header, explained, read_header
from .orientation import facing_one_way, upright
from .raw.develop import develop
from .raw.lens import NOT_RAW

THREADS = min(8, 2 * (os.cpu_count() or 1))
_SAME_PRIMARIES = 0.02  # how far two profiles of one colour space may be apart


def read_frames(paths: Sequence[Path], reference: Path | None = None, correct_lens: bool = False) -> list[Frame]:
    """The files' frames, in their order. A RAW file that holds a whole bracket gives several.

    They are turned as `reference` is, or else as the frame of middle brightness. Every header is checked before any
    pixels are decoded. `correct_lens` applies Lensfun's profiles to RAW files, and says so in the frames' notices.
    """
    headers = list(map(read_header, paths))
    with ThreadPoolExecutor(THREADS) as pool:
        by_file = develop([header for header in headers if header.kind == "RAW"], pool, correct_lens)
        others = [header for header in headers if header.kind != "RAW"]
        for header, frame in zip(others, pool.map(_read_picture, others), strict=True):
            by_file[header] = [replace(frame, notices=(NOT_RAW,) if correct_lens else ())]
    frames = [replace(frame, path=header.path) for header in headers for frame in by_file[header]]
    orientations = [header.orientation for header in headers for _ in by_file[header]]
    chosen = next((i for i, frame in enumerate(frames) if frame.path == reference), None)
    converted = in_one_space(facing_one_way(frames, orientations, chosen))
    return [replace(new, notices=old.notices) for new, old in zip(converted, frames, strict=True)]


def in_one_space(frames: list[Frame]) -> list[Frame]:
    """Frames of different kinds or gamuts all become sRGB pictures, in which whatever was clipped stays clipped."""
    first = frames[0]
    for frame in frames:
        if frame.valid is not None and not frame.valid.any():
            raise FreeMEFError(f"{frame.name} is transparent all over. Export it without its alpha channel.")
        if frame.size != first.size:
            raise FreeMEFError(
                f"{frame.name} is {frame.size[1]} x {frame.size[0]} but {first.name} is "
                f"{first.size[1]} x {first.size[0]}. Export every frame at the same size."
            )
    if not all(np.allclose(frame.primaries, first.primaries, atol=_SAME_PRIMARIES) for frame in frames):
        return list(map(as_srgb, frames))
    if any(frame.is_unclipped for frame in frames):
        peak = max(float(frame.table.max()) for frame in frames)
        return [recoded(frame, peak) for frame in frames]
    return frames if len({frame.is_calibrated for frame in frames}) == 1 else list(map(as_srgb, frames))


def _read_picture(header: Header) -> Frame:
    with explained(header.path):
        decoded = decode(header)
        frame = _frame(header.path.name, decoded.colours, header.icc)
    valid = None
    if decoded.alpha is not None:
        opaque = opaque_of(decoded.alpha)
        valid = None if opaque.all() else upright(opaque.astype(np.uint8), header.orientation)
    return replace(frame, pixels=upright(frame.pixels, header.orientation), valid=valid, metadata=header.metadata)


def _frame(name: str, pixels: np.ndarray, icc: bytes) -> Frame:
    if pixels.shape[2] == 4:
        with_profile = icc[16:20] == b"CMYK"
        white = np.iinfo(pixels.dtype).max
        plain = (
            None if with_profile else ((white - pixels[..., :3]) * (1 - pixels[..., 3:] / white)).astype(pixels.dtype)
        )
        return frame_of_picture(name, colour.to_srgb(pixels, icc) if plain is None else plain)
    pixels = np.ascontiguousarray(pixels, np.float32 if pixels.dtype.kind == "f" else None)
    if pixels.shape[2] == 1:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    profile = None
    if icc[16:20] in (b"RGB ", b"GRAY") and (profile := colour.simple_profile(icc)) is None:
        return frame_of_picture(name, colour.to_srgb(pixels, icc))
    if pixels.dtype.kind == "f" and (profile is None or profile.is_linear):
        frame = frame_of_light(name, pixels)
    else:
        frame = frame_of_picture(name, pixels, None if profile is None else profile.curve)
    return (
        frame if profile is None else replace(frame, primaries=profile.primaries, profile=colour.for_delivery(profile))
    )

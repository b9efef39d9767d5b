"""Read and write linear light in OpenEXR files. OpenCV's wheels have no dependable EXR codec."""

import os
from pathlib import Path
from typing import IO, Any, NamedTuple

import cv2
import numpy as np
import OpenEXR
from PIL.ExifTags import GPS, Base

from ..base.errors import FreeMEFError
from ..image.metadata import Metadata
from . import colour
from .decode import Decoded
from .exif import text
from .header import Header
from .output import Output

_ATTRIBUTES = {
    "capDate": Base.DateTimeOriginal,
    "owner": Base.Copyright,
    "cameraMake": Base.Make,
    "cameraModel": Base.Model,
    "lensModel": Base.LensModel,
    "software": Base.Software,
}
# For each choice of `Delivery.exr_space`: its primaries, its white, and its name in the Color Interop Forum's list.
_SPACES = {
    "rec709": (colour.REC709, colour.D65, "lin_rec709_scene"),
    "acescg": (colour.AP1, colour.ACES_WHITE, "lin_ap1_scene"),
}
_SPELLINGS = ("R", "G", "B", "A"), ("r", "g", "b", "a"), ("red", "green", "blue", "alpha")
# What renderers call the pass that holds the whole picture, the likeliest first. The main layer has no name.
_PICTURE_PASSES = "", "composite", "combined", "beauty", "rgba", "rgb", "finalimage", "image", "main", "color"


class _Layer(NamedTuple):
    part: int
    name: str
    channels: list[str]  # red, green and blue, then alpha if there is one


def read_header(file: IO[bytes], path: Path) -> Header:
    parts = OpenEXR.File(str(path), header_only=True).parts
    header = parts[_picture_layer(parts, path).part].header
    low, high = (corner.tolist() for corner in header["displayWindow"])
    xy = header.get("chromaticities")
    icc = b"" if xy is None else colour.make_profile(xy[:6], xy[6:], gamma=1)
    size = high[0] - low[0] + 1, high[1] - low[1] + 1
    return Header(path, "EXR", size, Metadata(), icc, software=str(header.get("software", "")).encode())


def decode(header: Header) -> Decoded:
    return Decoded.of(read_exr(header.path, alpha=True))


def read_exr(path: Path, alpha: bool = False) -> np.ndarray:
    """The display window's RGB as float32, shaped (height, width, 3).

    With `alpha` there is a fourth channel if the file has one, or if its data leave part of the window empty.
    """
    _use_all_cores()
    parts = OpenEXR.File(str(path), separate_channels=True).parts
    layer = _picture_layer(parts, path)
    part = parts[layer.part]
    pixels = np.stack([part.channels[name].pixels for name in layer.channels[: 3 + alpha]], 2, dtype=np.float32)
    # Each window is its first and last pixel, as x and y.
    data, display = (np.array(part.header[name], np.int64)[:, ::-1] for name in ("dataWindow", "displayWindow"))
    if np.array_equal(data, display):
        return pixels
    first = np.maximum(data[0], display[0])
    stop = np.maximum(np.minimum(data[1], display[1]) + 1, first)
    source, target = (tuple(map(slice, first - window[0], stop - window[0])) for window in (data, display))
    shown = np.zeros((*(display[1] - display[0] + 1), 3 + alpha), np.float32)
    shown[target][..., 3:] = 1
    shown[target][..., : pixels.shape[2]] = pixels[source]
    return shown


def write(path: Path, output: Output) -> None:
    write_exr(path, output.with_alpha(), output.metadata, output.exr_space)


def write_exr(path: Path, linear: np.ndarray, metadata: Metadata, space: str = "rec709") -> None:
    """Write (height, width, 3 or 4) Rec.709 light as 32-bit floats, in the primaries that `space` names."""
    header: dict[str, object] = {name: text(metadata, tag) for name, tag in _ATTRIBUTES.items() if text(metadata, tag)}
    primaries, white, header["colorInteropID"] = _SPACES[space]
    header["chromaticities"] = *primaries, *white
    if primaries != colour.REC709:
        # The profile adapts white by Bradford's method, and is the one that the file is read back with.
        profile = colour.simple_profile(colour.make_profile(primaries, white, gamma=1))
        assert profile is not None
        matrix = np.eye(linear.shape[2])
        matrix[:3, :3] = np.linalg.inv(profile.primaries)
        linear = cv2.transform(np.ascontiguousarray(linear), matrix)
    for name, tag in {"latitude": GPS.GPSLatitude, "longitude": GPS.GPSLongitude}.items():
        angle, side = (metadata.gps.get(t, (0, b""))[1] for t in (tag, tag - 1))
        if isinstance(angle, tuple):
            degrees = sum(float(part) / 60**i for i, part in enumerate(angle))
            header[name] = -degrees if side in (b"S", b"W") else degrees
    planes = {name: np.ascontiguousarray(linear[..., i]) for i, name in enumerate("RGBA"[: linear.shape[2]])}
    _use_all_cores()
    try:
        OpenEXR.File({**header, "compression": OpenEXR.ZIP_COMPRESSION}, planes).write(str(path))
        OpenEXR.File(str(path), header_only=True)  # the library does not report every failure to write
    except RuntimeError as error:
        raise OSError(str(error)) from error


def _picture_layer(parts: list[Any], path: Path) -> _Layer:
    """The layer that holds the picture, among a render's passes in any number of parts."""
    layers = [layer for number, part in enumerate(parts) for layer in _layers(number, part.header, len(parts) > 1)]
    for wanted in _PICTURE_PASSES:
        for layer in layers:
            if wanted in layer.name.lower().split("."):
                return layer
    # Unnamed channels in the first part are what every viewer shows.
    if len(layers) == 1 or (layers and layers[0].part == 0 and "." not in layers[0].channels[0]):
        return layers[0]
    raise FreeMEFError(f"{path.name} has no main layer with R, G and B channels. Export it as a plain RGB EXR.")


def _layers(number: int, header: dict[str, Any], is_named: bool) -> list[_Layer]:
    names = {channel.name for channel in header["channels"]}
    part_name = header.get("name", "") if is_named else ""
    layers = []
    for prefix in sorted({name[: name.rfind(".") + 1] for name in names}):
        for spelling in _SPELLINGS:
            if names.issuperset(prefix + letter for letter in spelling[:3]):
                channels = [prefix + letter for letter in spelling if prefix + letter in names]
                layers.append(_Layer(number, prefix.rstrip(".") or part_name, channels))
    if not layers and "Y" in names and "RY" not in names:
        layers.append(_Layer(number, part_name, ["Y", "Y", "Y", *names & {"A"}]))
    return layers


def _use_all_cores() -> None:
    if not OpenEXR.global_thread_count():
        OpenEXR.set_global_thread_count(min(8, os.cpu_count() or 1))

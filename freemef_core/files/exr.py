"""Linear light in OpenEXR files. OpenCV's wheels have no dependable EXR codec."""

import os
from pathlib import Path

import numpy as np
import OpenEXR
from PIL.ExifTags import GPS, Base

from ..base.errors import FreeMEFError
from ..image.metadata import Metadata
from .exif import text

_ATTRIBUTES = {
    "capDate": Base.DateTimeOriginal,
    "owner": Base.Copyright,
    "cameraMake": Base.Make,
    "cameraModel": Base.Model,
    "lensModel": Base.LensModel,
    "software": Base.Software,
}


def read_exr(path: Path, alpha: bool = False) -> np.ndarray:
    """RGB as float32, shaped (height, width, 3). With `alpha`, a fourth channel if the file has one."""
    _use_all_cores()
    planes = OpenEXR.File(str(path), separate_channels=True).channels()
    names = "RGB" if planes.keys() >= set("RGB") else "YYY"
    if names[0] not in planes or "RY" in planes:
        raise FreeMEFError(f"{path.name} has no R, G and B channels. Export it as a plain RGB EXR.")
    names += "A" if alpha and "A" in planes else ""
    return np.stack([planes[name].pixels for name in names], 2, dtype=np.float32)


def write_exr(path: Path, linear: np.ndarray, metadata: Metadata) -> None:
    """Write (height, width, 3) light as 32-bit floats. With no chromaticities, readers take it as Rec.709."""
    header: dict[str, object] = {name: text(metadata, tag) for name, tag in _ATTRIBUTES.items() if text(metadata, tag)}
    for name, tag in {"latitude": GPS.GPSLatitude, "longitude": GPS.GPSLongitude}.items():
        angle, side = (metadata.gps.get(t, (0, b""))[1] for t in (tag, tag - 1))
        if isinstance(angle, tuple):
            header[name] = sum(float(part) / 60**i for i, part in enumerate(angle)) * (
                -1 if side in (b"S", b"W") else 1
            )
    planes = {name: np.ascontiguousarray(linear[..., i]) for i, name in enumerate("RGB")}
    _use_all_cores()
    try:
        OpenEXR.File({**header, "compression": OpenEXR.ZIP_COMPRESSION}, planes).write(str(path))
        OpenEXR.File(str(path), header_only=True)
    except RuntimeError as error:
        raise OSError(str(error)) from error


def _use_all_cores() -> None:
    if not OpenEXR.global_thread_count():
        OpenEXR.set_global_thread_count(min(8, os.cpu_count() or 1))

"""Linear light in OpenEXR files. OpenCV's wheels have no dependable EXR codec."""

from pathlib import Path

import numpy as np
import OpenEXR


def read_exr(path: Path) -> np.ndarray:
    """RGB as float32, shaped (height, width, 3)."""
    channels = OpenEXR.File(str(path)).channels()
    return channels["RGB" if "RGB" in channels else "RGBA"].pixels[..., :3].astype(np.float32)


def write_exr(path: Path, linear: np.ndarray) -> None:
    """Write (height, width, 3) light as 32-bit floats. With no chromaticities, readers take it as Rec.709."""
    header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
    planes = {name: np.ascontiguousarray(linear[..., i]) for i, name in enumerate("RGB")}
    try:
        OpenEXR.File(header, planes).write(str(path))
    except RuntimeError as error:
        raise OSError(str(error)) from error

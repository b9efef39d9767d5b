"""Encode a picture into a file."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageCms

from ..errors import FreeMEFError
from .atomic import replacing
from .exr import write_exr


def write_picture(path: Path, pixels: np.ndarray, quality: int) -> None:
    """Write (height, width, 3) pixels in the format that the suffix names: sRGB integers, or linear floats for EXR."""
    suffix = path.suffix.lower()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            if suffix == ".exr":
                write_exr(draft, pixels)
            elif suffix in (".jpg", ".jpeg"):
                profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
                Image.fromarray(pixels).save(draft, "JPEG", quality=quality, subsampling="4:4:4", icc_profile=profile)
            else:
                # Noise leaves 16-bit pixels next to incompressible, so TIFF does not spend seconds trying.
                options = () if suffix == ".png" else (cv2.IMWRITE_TIFF_COMPRESSION, 1)
                encoded, data = cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)
                if not encoded:
                    raise OSError("the picture is too large for this format")
                draft.write_bytes(data.data)
    except OSError as error:
        cause = error.strerror or error
        raise FreeMEFError(
            f"{path} cannot be written ({cause}). Choose a folder that you can write to, with room."
        ) from None

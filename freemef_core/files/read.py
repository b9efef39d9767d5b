"""Decode a picture file into a frame."""

import io
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from PIL.ExifTags import Base

from ..errors import FreeMEFError
from ..frame import Frame, Metadata
from ..photometry import srgb
from .exif import exposure_stops, upright

_FORMATS = ("JPEG", "PNG", "BMP", "TIFF")
_LONGEST_SIDE = 32_766  # OpenCV's warps address pixels with 16 bits


def read_frame(path: Path) -> Frame:
    """Read a JPEG, PNG, BMP or TIFF. Its table is sRGB's until the bracket is calibrated."""
    try:
        data = path.read_bytes()
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            if max(image.size) > _LONGEST_SIDE:
                raise FreeMEFError(f"{path.name} is over {_LONGEST_SIDE} pixels long. Export it smaller.")
            exif = image.getexif()
            metadata = Metadata(exposure_stops(exif), image.info.get("exif", b""))
            primaries = _primaries(image.info.get("icc_profile"))
            pixels = _decode_deep(data, image, path) if _is_deep(data, image) else _decode(image)
    except FileNotFoundError:
        raise FreeMEFError(f"{path} does not exist. Check the name.") from None
    except (IsADirectoryError, PermissionError) as error:
        raise FreeMEFError(
            f"{path} cannot be opened ({error.strerror}). Give a picture file that you can read."
        ) from None
    except UnidentifiedImageError:
        raise FreeMEFError(f"{path.name} is not a readable JPEG, PNG, BMP or TIFF. Export it as one.") from None
    except Image.DecompressionBombError:
        raise FreeMEFError(f"{path.name} has too many pixels. Export it smaller.") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise FreeMEFError(f"{path.name} is damaged ({error}). Copy or export it again.") from None

    valid = None
    if pixels.shape[2] == 4:
        opaque = pixels[..., 3] > np.iinfo(pixels.dtype).max // 2
        valid = None if opaque.all() else opaque.astype(np.uint8)
    table = srgb.decode(np.linspace(0, 1, np.iinfo(pixels.dtype).max + 1)).astype(np.float32)
    colours = np.ascontiguousarray(pixels[..., :3])
    return Frame(path.name, colours, np.tile(table, (3, 1)), np.ones(3, np.float32), primaries, valid, metadata)


def _is_deep(data: bytes, image: Image.Image) -> bool:
    """Pillow opens 16-bit colour as 8-bit, so the depth has to come from the header."""
    if image.format == "PNG":
        return data[24] == 16
    return image.format == "TIFF" and int(np.max(image.getexif().get(Base.BitsPerSample, 1))) > 8


def _decode(image: Image.Image) -> np.ndarray:
    ImageOps.exif_transpose(image, in_place=True)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _decode_deep(data: bytes, image: Image.Image, path: Path) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise OSError("its pixels cannot be decoded")
    if pixels.dtype != np.uint16:
        raise FreeMEFError(f"{path.name} holds {pixels.dtype} pixels. Export it with 8 or 16 bits per channel.")
    conversion = (
        cv2.COLOR_GRAY2RGB if pixels.ndim == 2 else {3: cv2.COLOR_BGR2RGB, 4: cv2.COLOR_BGRA2RGBA}[pixels.shape[2]]
    )
    pixels = cv2.cvtColor(pixels, conversion)
    return pixels if image.format == "TIFF" else upright(pixels, image.getexif())  # OpenCV turns TIFFs itself


def _primaries(icc: bytes | None) -> np.ndarray:
    """The matrix from a profile's RGB to Rec.709. The profile's curve is not needed: the camera's is recovered."""
    source = _colorants(ImageCms.ImageCmsProfile(io.BytesIO(icc)).profile) if icc else None
    rec709 = _colorants(ImageCms.createProfile("sRGB"))
    if source is None or rec709 is None or np.allclose(source, rec709, atol=2e-3):
        return np.eye(3)
    return np.linalg.solve(rec709, source)


def _colorants(profile: ImageCms.core.CmsProfile) -> np.ndarray | None:
    colorants = [c[0] for c in (profile.red_colorant, profile.green_colorant, profile.blue_colorant) if c]
    return np.array(colorants).T if len(colorants) == 3 else None

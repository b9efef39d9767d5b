"""Each format's pixels as they are stored: not yet upright, and in the file's own colours."""

import io
from dataclasses import dataclass

import imagecodecs
import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from ..base.errors import FreeMEFError
from .exr import read_exr
from .header import PLUGINS, Header, open_heic


@dataclass(frozen=True, eq=False)
class Decoded:
    colours: np.ndarray  # (h, w, c): grey, RGB or CMYK, in the full range of uint8 or uint16, or as floats
    alpha: np.ndarray | None = None


def decode(header: Header) -> Decoded:
    if header.kind == "EXR":
        return _split(read_exr(header.path, alpha=True))
    data = header.path.read_bytes()
    return {"JPEG": _jpeg, "PNG": _png, "TIFF": _tiff, "AVIF": _avif, "HEIC": _heic}.get(header.kind, _by_pillow)(
        data, header
    )


def _split(pixels: np.ndarray) -> Decoded:
    pixels = np.atleast_3d(pixels)
    return Decoded(pixels) if pixels.shape[2] % 2 else Decoded(pixels[..., :-1], pixels[..., -1])


def _full_range(pixels: np.ndarray, bits: int) -> np.ndarray:
    if pixels.dtype.kind == "f" or bits in (8, 16):
        return pixels
    return (pixels * np.float32(65535 / (2**bits - 1))).round().astype(np.uint16)


def _by_pillow(data: bytes, header: Header) -> Decoded:
    image = PLUGINS[header.kind](io.BytesIO(data))
    if image.mode == "CMYK":
        return Decoded(np.array(image))
    return _split(np.array(image.convert("RGBA" if image.has_transparency_data else "RGB")))


def _jpeg(data: bytes, header: Header) -> Decoded:
    file = io.BytesIO(data)
    if PLUGINS["JPEG"](file).mode == "CMYK":
        return _by_pillow(data, header)
    # libjpeg would fill the rest with grey. Pillow has stopped at the first scan, past any thumbnail's end marker.
    if data.find(b"\xff\xd9", file.tell()) < 0:
        raise OSError("it is cut short")
    return _split(imagecodecs.jpeg8_decode(data))


def _png(data: bytes, header: Header) -> Decoded:
    return _split(imagecodecs.png_decode(data))


def _avif(data: bytes, header: Header) -> Decoded:
    pixels = imagecodecs.avif_decode(data, index=0)
    twelve_bits = data[data.find(b"av1C") + 6] & 0x20
    return _split(_full_range(pixels, 8 if pixels.dtype == np.uint8 else 12 if twelve_bits else 10))


def _heic(data: bytes, header: Header) -> Decoded:
    return _split(np.array(open_heic(io.BytesIO(data), header.path)))


def _tiff(data: bytes, header: Header) -> Decoded:
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = file.pages.first
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > len(data):
            raise OSError("it is cut short")
        pixels = page.asarray()
    pixels = np.atleast_3d(np.moveaxis(pixels, 0, -1) if page.axes == "SYX" else pixels)
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        return Decoded((page.colormap.T >> 8).astype(np.uint8)[pixels[..., 0].astype(np.intp)])
    channels = {0: 1, PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.RGB: 3, PHOTOMETRIC.SEPARATED: 4}.get(page.photometric)
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression == tifffile.COMPRESSION.JPEG:
        channels = 3
    if channels is None or pixels.dtype.kind == "i":
        raise FreeMEFError(f"{header.path.name} is not a grey, RGB or CMYK TIFF of a usual depth. Export it as RGB.")
    pixels = _full_range(pixels, page.bitspersample)
    # An unspecified extra channel is a saved selection or the like, not transparency.
    has_alpha = page.extrasamples[:1] in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    colours = ~pixels[..., :1] if page.photometric == PHOTOMETRIC.MINISWHITE else pixels[..., :channels]
    return Decoded(colours, pixels[..., channels] if has_alpha else None)

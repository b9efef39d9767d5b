"""Read and write TIFF. It is written as one uncompressed strip: noise leaves deep pixels next to incompressible."""

import io
from pathlib import Path
from typing import IO

import numpy as np
import tifffile
from PIL.ExifTags import Base
from PIL.TiffTags import BYTE, LONG, SHORT, UNDEFINED
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from ..base.errors import FreeMEFError
from ..image.metadata import Directory
from .decode import Decoded, full_range
from .header import Header
from .output import Output
from .raw import header as raw
from .tags import Tags, tiff_structure

_COLOURS = {PHOTOMETRIC.MINISWHITE: 1, PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.RGB: 3, PHOTOMETRIC.SEPARATED: 4}


def read_header(file: IO[bytes], path: Path) -> Header:
    tags = Tags(file)
    if not tags.main:
        raise OSError("its directory is missing")
    if raw.is_raw(file, path, tags):
        return raw.read_header(file, path)
    size = int(tags.get(Base.ImageWidth)), int(tags.get(Base.ImageLength))
    return Header.of_tags(path, "TIFF", size, tags, tags.get(Base.XMLPacket), tags.get(Base.InterColorProfile))


def decode(header: Header) -> Decoded:
    # The buffer is closed here, since tifffile's objects would keep the whole file until the next garbage collection.
    with io.BytesIO(header.path.read_bytes()) as data, tifffile.TiffFile(data) as file:
        page = file.pages.first
        pixels, palette = read_page(page), page.colormap
    if page.photometric == PHOTOMETRIC.PALETTE and palette is not None:
        return Decoded((palette.T >> 8).astype(np.uint8)[pixels[..., 0].astype(np.intp)])
    is_jpeg = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    channels = 3 if is_jpeg else _COLOURS.get(page.photometric)  # type: ignore[call-overload]
    if channels is None or pixels.dtype.kind == "i":
        raise FreeMEFError(f"{header.path.name} is not a grey, RGB or CMYK TIFF of a usual depth. Export it as RGB.")
    pixels = full_range(pixels, page.bitspersample)
    # An unspecified extra channel is a saved selection or the like, not transparency.
    has_alpha = page.extrasamples[:1] in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    colours = ~pixels[..., :1] if page.photometric == PHOTOMETRIC.MINISWHITE else pixels[..., :channels]
    return Decoded(colours, pixels[..., channels] if has_alpha else None)


def read_page(page: tifffile.TiffPage) -> np.ndarray:
    """A page's samples, shaped (height, width, c)."""
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > page.parent.filehandle.size:
        raise OSError("it is cut short")
    return np.atleast_3d(np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray())


def write(path: Path, output: Output) -> None:
    pixels = output.with_alpha()
    own: Directory = {
        **picture_tags(pixels.shape, pixels.dtype, PHOTOMETRIC.RGB),
        **strip_tags(len(pixels), pixels.nbytes),
        Base.InterColorProfile: (UNDEFINED, output.icc),
        **({Base.ExtraSamples: (SHORT, int(EXTRASAMPLE.UNASSALPHA))} if pixels.shape[2] == 4 else {}),
        **({Base.XMLPacket: (BYTE, output.metadata.xmp)} if output.metadata.xmp else {}),
    }
    with path.open("wb") as file:
        file.write(tiff_structure(output.metadata, own))
        file.write(pixels.data)


def picture_tags(shape: tuple[int, ...], dtype: np.dtype, photometric: int) -> Directory:
    """The tags that describe interleaved samples shaped (height, width, c)."""
    height, width, samples = shape
    return {
        Base.NewSubfileType: (LONG, 0),
        Base.ImageWidth: (LONG, width),
        Base.ImageLength: (LONG, height),
        Base.PhotometricInterpretation: (SHORT, int(photometric)),
        Base.BitsPerSample: (SHORT, (8 * dtype.itemsize,) * samples),
        Base.SampleFormat: (SHORT, (3 if dtype.kind == "f" else 1,) * samples),
        Base.SamplesPerPixel: (SHORT, samples),
        Base.PlanarConfiguration: (SHORT, 1),
    }


def strip_tags(height: int, length: int) -> Directory:
    """The tags of one uncompressed strip of `length` bytes, which follows its directory."""
    return {
        Base.Compression: (SHORT, 1),
        Base.RowsPerStrip: (LONG, height),
        Base.StripOffsets: (LONG, 0),
        Base.StripByteCounts: (LONG, length),
    }

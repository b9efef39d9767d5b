"""Read and write TIFF directories, which hold both EXIF and the structure of TIFF and DNG files."""

import contextlib
import io
import struct
import warnings
from dataclasses import replace
from typing import IO, Any

from PIL import TiffTags
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from ..image.metadata import Directory, Metadata

SOFTWARE = b"FreeMEF"  # marks every file that we write; with no version, so that it tells nothing else

_LITTLE_ENDIAN = b"II*\0"
_MAIN_KEPT = {
    *(Base.Make, Base.Model, Base.DateTime, Base.Artist, Base.Copyright, Base.ImageDescription, Base.Rating),
    *(Base.XPTitle, Base.XPComment, Base.XPAuthor, Base.XPKeywords, Base.XPSubject),
}
# Older RAW formats keep these in the main directory.
_STRAYS = {
    *(Base.ExposureTime, Base.FNumber, Base.ISOSpeedRatings, Base.DateTimeOriginal, Base.FocalLength),
    *(Base.ExposureBiasValue, Base.ExposureMode, Base.RecommendedExposureIndex, Base.ISOSpeed, Base.LensModel),
}
# These describe the source's own pixels, or hold offsets into its file. Maker notes can hide a preview too.
_STALE = {
    *(Base.MakerNote, IFD.Interop, Base.ColorSpace, Base.Gamma, Base.ExifImageWidth, Base.ExifImageHeight),
    *(Base.ComponentsConfiguration, Base.CompressedBitsPerPixel, Base.CFAPattern, Base.ImageUniqueID),
    *(Base.SubjectLocation, 0x9214, 0xEA1C),  # the subject's area, and Windows' padding
}
_UPRIGHT_AT_300_DPI: Directory = {
    Base.Orientation: (TiffTags.SHORT, 1),
    Base.XResolution: (TiffTags.RATIONAL, 300),
    Base.YResolution: (TiffTags.RATIONAL, 300),
    Base.ResolutionUnit: (TiffTags.SHORT, 2),
}
_MAX_VALUE_LENGTH = 8000  # a JPEG has 64 kB for all of them


class Tags:
    """The directories of a TIFF structure. Whatever is damaged is left out, since the pixels may still be good."""

    def __init__(self, source: IO[bytes] | bytes, group: int | None = None) -> None:
        """`group` is the kind of the first directory, where that is not the main one."""
        self.file = io.BytesIO(source.removeprefix(b"Exif\0\0")) if isinstance(source, bytes) else source
        self.file.seek(0)
        head = self.file.read(16)
        # Olympus and Panasonic put a number of their own in place of TIFF's 42.
        self.head = head if head[2:3] == b"+" else (b"MM\0*" if head[:2] == b"MM" else _LITTLE_ENDIAN) + head[4:8]
        self.main = self._read(ImageFileDirectory_v2(self.head).next if len(head) == 16 else None, group)
        self.exif, self.gps = (self._read(self.get(pointer), pointer) for pointer in (IFD.Exif, IFD.GPSInfo))

    def get(self, tag: int, default: Any = None) -> Any:
        return self.main.get(tag, (0, default))[1]

    def says_adobe_rgb(self) -> bool:
        """Cameras embed no profile for Adobe RGB. They mark it in the interoperability directory."""
        return self._read(self.exif.get(IFD.Interop, (0, None))[1], IFD.Interop).get(1, (0, b""))[1] == b"R03"

    def metadata(self, xmp: bytes) -> Metadata:
        def kept(directory: Directory, tags: set[int]) -> Directory:
            found = {tag: directory[tag] for tag in directory.keys() & tags}
            return {tag: entry for tag, entry in found.items() if len(str(entry[1])) < _MAX_VALUE_LENGTH}

        exif = {**kept(self.main, set(_STRAYS)), **kept(self.exif, self.exif.keys() - _STALE - _MAIN_KEPT)}
        return Metadata(kept(self.main, set(_MAIN_KEPT)), exif, kept(self.gps, set(self.gps)), xmp)

    def _read(self, offset: object, group: int | None = None) -> dict[int, tuple[int, Any]]:
        found = {}
        if isinstance(offset, int) and offset > 0:
            directory = ImageFileDirectory_v2(self.head, group=group)
            with warnings.catch_warnings(), contextlib.suppress(OSError, ValueError, OverflowError, struct.error):
                warnings.simplefilter("ignore")
                self.file.seek(offset)
                directory.load(self.file)
                for tag, value in directory.items():
                    value = value[0] if isinstance(value, tuple) and len(value) == 1 else value
                    # Pillow reads text as Latin-1 but writes only ASCII, so it is kept as the bytes that it was.
                    found[tag] = directory.tagtype[tag], value.encode("latin-1") if isinstance(value, str) else value
        return found


def describing(metadata: Metadata, size: tuple[int, int], is_srgb: bool) -> Metadata:
    """With our Software tag, and the EXIF tags that the standard requires of a picture of this height and width."""
    required: Directory = {
        Base.ExifVersion: (TiffTags.UNDEFINED, b"0232"),
        Base.FlashPixVersion: (TiffTags.UNDEFINED, b"0100"),
        Base.ColorSpace: (TiffTags.SHORT, 1 if is_srgb else 0xFFFF),
        Base.ExifImageHeight: (TiffTags.SHORT, size[0]),
        Base.ExifImageWidth: (TiffTags.SHORT, size[1]),
    }
    main = {**metadata.main, Base.Software: (TiffTags.ASCII, SOFTWARE)}
    return replace(metadata, main=main, exif={**required, **metadata.exif})


def tiff_structure(metadata: Metadata, own: Directory) -> bytes:
    """A header and directories. `own` joins the main one; strip offsets in it count from the end of these bytes."""
    body, main = b"", {**metadata.main, **_UPRIGHT_AT_300_DPI, **own}
    for group, directory in ((IFD.Exif, metadata.exif), (IFD.GPSInfo, metadata.gps)):
        if directory:
            main[group] = TiffTags.LONG, 8 + len(body)
            body += packed(directory, 8 + len(body), group)
    return _LITTLE_ENDIAN + struct.pack("<I", 8 + len(body)) + body + packed(main, 8 + len(body))


def packed(tags: Directory, offset: int, group: int | None = None) -> bytes:
    """One directory and its values, to be written at `offset`. Strip offsets count from the end of these bytes."""
    directory = ImageFileDirectory_v2(_LITTLE_ENDIAN + bytes(4), group=group)
    for tag, (kind, value) in tags.items():
        directory.tagtype[tag] = kind
        directory[tag] = value
    return directory.tobytes(offset)

"""Find the EXIF tags in each kind of RAW file, by walking its container."""

import contextlib
import io
import struct
from collections.abc import Iterator
from datetime import datetime, timedelta
from fractions import Fraction
from typing import IO

from PIL.ExifTags import IFD, Base
from PIL.JpegImagePlugin import JpegImageFile
from PIL.TiffTags import ASCII, BYTE, LONG, RATIONAL, SHORT, SIGNED_RATIONAL

from ..boxes import Box
from ..pillow import opened
from ..tags import Tags

_CANON_BOX = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
_XMP_BOX = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_RAF_PREVIEW_AT = 84
_RW2_ISO, _RW2_WIDE_ISO, _RW2_PREVIEW = 0x17, 0x37, 0x2E
# Records of the Camera Image File Format, which CRW uses.
_CIFF_NAMES, _CIFF_OWNER, _CIFF_SHOT, _CIFF_TIME = 0x080A, 0x0810, 0x102A, 0x180E
_CIFF_MAX_DEPTH = 4  # real files nest three heaps; a damaged one may contain itself


def read_tags(file: IO[bytes]) -> Tags:
    """The tags of any RAW file. Damaged ones count as missing, since the pixels may still be good."""
    start = file.read(16)
    with contextlib.suppress(struct.error, SyntaxError, OSError, ValueError, OverflowError):
        if start[4:8] == b"ftyp":
            return _cr3(file)
        if start[6:14] == b"HEAPCCDR":
            return _crw(file, "<" if start.startswith(b"II") else ">")
        if start.startswith(b"FUJIFILM"):
            return _raf(file)
        if start.startswith(b"\0MRM"):
            return _mrw(file)
        if start.startswith((b"II", b"MM")):
            return _rw2(file) if start.startswith(b"IIU") else Tags(file)
    return Tags(b"")


def _cr3(file: IO[bytes]) -> Tags:
    """Each directory is a TIFF structure in a box of its own."""
    root = Box.whole(file)
    canon = root.find(b"moov", _CANON_BOX)
    tags = Tags(canon.find(b"CMT1").read())
    tags.exif, tags.gps = (
        Tags(canon.find(kind).read(), group).main for kind, group in ((b"CMT2", IFD.Exif), (b"CMT4", IFD.GPSInfo))
    )
    tags.main[Base.XMLPacket] = BYTE, root.find(_XMP_BOX).read()
    return tags


def _raf(file: IO[bytes]) -> Tags:
    """The tags are in the JPEG preview, whose place is in the file's header."""
    file.seek(_RAF_PREVIEW_AT)
    file.seek(*struct.unpack(">I", file.read(4)))
    return _jpeg_tags(file)


def _mrw(file: IO[bytes]) -> Tags:
    """A list of blocks, one of which is a TIFF structure."""
    file.seek(8)
    while (block := struct.unpack(">4sI", file.read(8)))[0] != b"\0TTW":
        if not block[0].strip(b"\0").isalpha():
            return Tags(b"")
        file.seek(block[1], io.SEEK_CUR)
    return Tags(file.read(block[1]))


def _rw2(file: IO[bytes]) -> Tags:
    """The file has a few tags, with ISO under a number of Panasonic's own. Its JPEG preview has the rest."""
    tags = Tags(file)
    with contextlib.suppress(SyntaxError, OSError):
        preview = _jpeg_tags(io.BytesIO(tags.get(_RW2_PREVIEW, b"")))
        tags.main, tags.exif, tags.gps = preview.main | tags.main, preview.exif | tags.exif, preview.gps | tags.gps
    if iso := tags.get(_RW2_WIDE_ISO) or tags.get(_RW2_ISO):
        tags.exif = _iso_tags(iso) | tags.exif
    return tags


def _jpeg_tags(file: IO[bytes]) -> Tags:
    info = opened(JpegImageFile, file).info
    tags = Tags(info.get("exif") or b"")
    tags.main[Base.XMLPacket] = BYTE, info.get("xmp") or b""
    return tags


def _crw(file: IO[bytes], order: str) -> Tags:
    """CRW is older than Canon's use of EXIF, so its records are translated."""
    file.seek(0)
    data = memoryview(file.read())
    records = dict(_ciff_records(data[struct.unpack_from(order + "I", data, 2)[0] :], order))
    tags = Tags(b"")
    texts = dict(zip((Base.Make, Base.Model), bytes(records.get(_CIFF_NAMES, b"")).split(b"\0"), strict=False))
    texts[Base.Artist] = bytes(records.get(_CIFF_OWNER, b"")).split(b"\0")[0]
    tags.main = {tag: (ASCII, value) for tag, value in texts.items() if value}
    if _CIFF_TIME in records:
        time = datetime(1970, 1, 1) + timedelta(seconds=struct.unpack_from(order + "I", records[_CIFF_TIME])[0])
        tags.exif[Base.DateTimeOriginal] = ASCII, f"{time:%Y:%m:%d %H:%M:%S}".encode()
    if _CIFF_SHOT in records:
        # These are APEX values in 32nds of a stop.
        gain, speed, _, aperture, shutter, bias = (
            value / 32 for value in struct.unpack_from(order + "6h", records[_CIFF_SHOT], 2)
        )
        tags.exif |= _iso_tags(round(100 * 2 ** (gain + speed - 5))) if speed > 0 else {}
        tags.exif[Base.ExposureTime] = RATIONAL, Fraction(2**-shutter).limit_denominator(10**5)
        tags.exif[Base.FNumber] = RATIONAL, Fraction(round(10 * 2 ** (aperture / 2)), 10)
        tags.exif[Base.ExposureBiasValue] = SIGNED_RATIONAL, Fraction(bias).limit_denominator(3)
    return tags


def _ciff_records(heap: memoryview, order: str, depth: int = 0) -> Iterator[tuple[int, memoryview]]:
    """A heap ends with the place of its table. An entry there holds a small record, or points to a larger one."""
    (table,) = struct.unpack_from(order + "I", heap, len(heap) - 4)
    (entries,) = struct.unpack_from(order + "H", heap, table)
    for place in range(table + 2, table + 2 + 10 * entries, 10):
        kind, length, start = struct.unpack_from(order + "HII", heap, place)
        record = heap[place + 2 : place + 10] if kind & 0x4000 else heap[start : start + length]
        if kind >> 8 in (0x28, 0x30) and depth < _CIFF_MAX_DEPTH and len(record) < len(heap):
            yield from _ciff_records(record, order, depth + 1)
        else:
            yield kind, record


def _iso_tags(iso: int) -> dict[int, tuple[int, int]]:
    return {Base.ISOSpeedRatings: (SHORT, min(iso, 65_535)), **({Base.ISOSpeed: (LONG, iso)} if iso > 65_535 else {})}

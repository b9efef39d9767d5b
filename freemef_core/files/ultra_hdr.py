"""Ultra HDR: a JPEG, then a gain map for HDR screens, in one multi-picture file."""

import io
import struct
from typing import Any

import numpy as np
from PIL import Image

from ..image.gain_map import OFFSET, GainMap
from . import xmp

_ISO = b"urn:iso:std:iso:ts:21496:-1\0" + bytes(4)
_SPACES = {"rdf": xmp.RDF, "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/"}
_CONTAINER = "http://ns.google.com/photos/1.0/container/"
_INDEX_HEADER = 8  # bytes from the start of the index's segment to its TIFF header


def encode(pixels: np.ndarray, gain_map: GainMap | None, packet: bytes, **options: Any) -> bytes:
    """A JPEG of uint8 pixels with this XMP packet and Pillow's options. With no gain map, it is a plain one."""
    if gain_map is None:
        return _encoded(pixels, xmp=xmp.carried(packet, limit=xmp.MAX_IN_JPEG), **options)
    second, blank = _gain_map_jpeg(gain_map), _index(0, 0, 0)
    packet = xmp.carried(packet, limit=xmp.MAX_IN_JPEG, description=_directory(len(second)))
    first = _encoded(pixels, xmp=packet, extra=_segment(_ISO) + blank, **options)
    index = _index(len(first), len(second), len(first) - first.index(blank) - _INDEX_HEADER)
    return first.replace(blank, index, 1) + second


def _encoded(pixels: np.ndarray, **options: Any) -> bytes:
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", **options)
    return buffer.getvalue()


def _segment(payload: bytes) -> bytes:
    return b"\xff\xe2" + struct.pack(">H", len(payload) + 2) + payload


def _index(first_length: int, second_length: int, second_offset: int) -> bytes:
    """The multi-picture index (CIPA DC-007). The offset counts from its own TIFF header."""
    tags = struct.pack(">H HHI4s HHII HHII I", 3, 0xB000, 7, 4, b"0100", 0xB001, 4, 1, 2, 0xB002, 7, 32, 50, 0)
    entries = struct.pack(">III4x III4x", 0x030000, first_length, 0, 0, second_length, second_offset)
    return _segment(b"MPF\0MM\0*\0\0\0\x08" + tags + entries)


def _directory(gain_map_length: int) -> str:
    spaces = xmp.attributes("xmlns", {**_SPACES, "Container": _CONTAINER, "Item": _CONTAINER + "item/"})
    items = "".join(
        '<rdf:li rdf:parseType="Resource">'
        f'<Container:Item {xmp.attributes("Item", item)} Item:Mime="image/jpeg"/></rdf:li>'
        for item in ({"Semantic": "Primary"}, {"Semantic": "GainMap", "Length": str(gain_map_length)})
    )
    return (
        f'<rdf:Description rdf:about="" {spaces} hdrgm:Version="1.0">'
        f"<Container:Directory><rdf:Seq>{items}</rdf:Seq></Container:Directory></rdf:Description>"
    )


def _gain_map_jpeg(gain_map: GainMap) -> bytes:
    """Described twice: in XMP for Android and Chrome, and as ISO 21496-1 for Apple's systems."""
    stops = round(gain_map.stops, 4)
    values = {"Version": "1.0", "GainMapMin": 0, "GainMapMax": stops, "Gamma": 1, "OffsetSDR": OFFSET}
    values |= {"OffsetHDR": OFFSET, "HDRCapacityMin": 0, "HDRCapacityMax": stops, "BaseRenditionIsHDR": "False"}
    description = (
        f'<rdf:Description rdf:about="" {xmp.attributes("xmlns", _SPACES)} {xmp.attributes("hdrgm", values)}/>'
    )
    fractions = b"".join(struct.pack(">II", round(v * 10**6), 10**6) for v in (0, stops, 0, stops, 1, OFFSET, OFFSET))
    in_base_colours = b"\x40"
    packet = xmp.carried(b"", description=description)
    return _encoded(gain_map.codes, quality=90, xmp=packet, extra=_segment(_ISO + in_base_colours + fractions))

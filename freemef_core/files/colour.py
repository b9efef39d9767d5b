"""ICC profiles. Frames keep their own primaries, but all are encoded with sRGB's curve."""

import io
import struct
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ImageCms

from ..base.errors import FreeMEFError
from ..image import srgb
from ..image.metadata import Profile

RAMP = np.linspace(0, 1, 65_536, dtype=np.float32)
D65 = 0.3127, 0.329
REC709 = 0.64, 0.33, 0.3, 0.6, 0.15, 0.06  # x and y of red, green and blue
DISPLAY_P3 = 0.68, 0.32, 0.265, 0.69, 0.15, 0.06
AP1, ACES_WHITE = (0.713, 0.293, 0.165, 0.83, 0.128, 0.044), (0.32168, 0.33767)  # those of ACEScg

# Transfer functions, and the primaries of Rec.2020 and Display P3, by their numbers in ITU-T H.273.
_LINEAR, _PQ, _HLG = 8, 16, 18
_CODED_PRIMARIES = {9: (0.708, 0.292, 0.17, 0.797, 0.131, 0.046), 12: DISPLAY_P3}
_MAX_GREY_TINT = 1 / 255  # greys that come out more coloured than this have a curve for each channel
_MATRIX_ROUNDING = 5e-3  # how far the sRGB profiles of different makers are from each other
_TAG_TABLE, _TAG_ENTRY = 128, struct.Struct(">4sII")  # after an ICC header: a count, then names, places and lengths


def srgb_icc() -> bytes:
    return _undated(imagecodecs.cms_profile("srgb"))


def adobe_rgb() -> bytes:
    return _undated(imagecodecs.cms_profile("adobergb"))


def display_p3() -> bytes:
    """It takes sRGB's exact curve from that profile, and has the name that editors show."""
    plain, name = make_profile(DISPLAY_P3, D65, None), "Display P3".encode("utf-16-be")
    curves = {tag: content for tag, content in _tags(srgb_icc()).items() if tag.endswith(b"TRC")}
    description = struct.pack(">4s4xII4sII", b"mluc", 1, 12, b"enUS", len(name), 28) + name
    return _assembled(plain[:_TAG_TABLE], _tags(plain) | curves | {b"desc": description})


def named_profile(name: str) -> Profile | None:
    """One of the choices of `Delivery.colour_space`. None stands for sRGB."""
    return None if name == "srgb" else simple_profile({"display-p3": display_p3, "adobe-rgb": adobe_rgb}[name]())


def coded_profile(path: Path, primaries: int, transfer: int) -> bytes | None:
    """The profile for a file whose colours are given by their numbers in ITU-T H.273. None stands for sRGB."""
    if transfer in (_PQ, _HLG):
        raise FreeMEFError(f"{path.name} is coded for HDR screens (PQ or HLG). Use its RAW, or export it as a TIFF.")
    linear = transfer == _LINEAR
    if primaries not in _CODED_PRIMARIES and not linear:
        return None
    return make_profile(_CODED_PRIMARIES.get(primaries, REC709), D65, 1 if linear else None)


def make_profile(primaries: Sequence[float], white: Sequence[float], gamma: float | None) -> bytes:
    """From xy chromaticities. With no gamma, it has sRGB's curve."""
    curve = None if gamma else (srgb.decode(np.linspace(0, 1, 1024)) * 65535).round().astype(np.uint16)
    xyy = [float(v) for x, y in zip(primaries[::2], primaries[1::2], strict=True) for v in (x, y, 1)]
    return _undated(
        imagecodecs.cms_profile("rgb", whitepoint=[*white, 1], primaries=xyy, transferfunction=curve, gamma=gamma)
    )


@lru_cache(maxsize=8)
def simple_profile(icc: bytes) -> Profile | None:
    """The profile as one curve and a matrix. None for any other kind, whose pixels go through `to_srgb`."""
    is_grey = icc[16:20] == b"GRAY"
    colorants = None if is_grey else _colorants(icc)
    if not is_grey and (colorants is None or b"A2B0" in icc):
        return None
    greys = to_srgb(np.repeat(RAMP[None, :, None], 1 if is_grey else 3, 2), icc)[0]
    if np.ptp(greys, axis=1).max() > _MAX_GREY_TINT:
        return None
    primaries = np.eye(3) if colorants is None else np.linalg.solve(_colorants(srgb_icc()), colorants)  # type: ignore[arg-type]
    return Profile(
        icc,
        np.eye(3) if np.allclose(primaries, np.eye(3), atol=_MATRIX_ROUNDING) else primaries,
        greys[:, 1].clip(0, 1),
    )


def for_delivery(profile: Profile) -> Profile | None:
    """The space for finished files: the source's own if that is wider than sRGB, with a gamma if it is linear."""
    if np.array_equal(profile.primaries, np.eye(3)):
        return None
    colorants = _colorants(profile.icc)
    if not profile.is_linear or colorants is None:
        return profile
    xyz = np.vstack([colorants.T, colorants.sum(1)])
    xy = (xyz[:, :2] / xyz.sum(1, keepdims=True)).ravel().tolist()
    return simple_profile(make_profile(xy[:6], xy[6:], gamma=None))


def to_srgb(pixels: np.ndarray, icc: bytes) -> np.ndarray:
    """Convert grey, RGB or CMYK pixels at their own depth."""
    converted: np.ndarray = imagecodecs.cms_transform(
        np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels),
        icc,
        srgb_icc(),
        colorspace={1: "gray", 3: "rgb", 4: "cmyk"}[pixels.shape[2]],
        outcolorspace="rgb",
    )
    return converted


def _colorants(icc: bytes) -> np.ndarray | None:
    profile = ImageCms.ImageCmsProfile(io.BytesIO(icc)).profile
    colorants = [c[0] for c in (profile.red_colorant, profile.green_colorant, profile.blue_colorant) if c]
    return np.array(colorants).T if len(colorants) == 3 else None


def _tags(icc: bytes) -> dict[bytes, bytes]:
    (count,) = struct.unpack_from(">I", icc, _TAG_TABLE)
    entries = _TAG_ENTRY.iter_unpack(icc[_TAG_TABLE + 4 :][: count * _TAG_ENTRY.size])
    return {tag: icc[start : start + length] for tag, start, length in entries}


def _assembled(header: bytes, tags: dict[bytes, bytes]) -> bytes:
    start = _TAG_TABLE + 4 + len(tags) * _TAG_ENTRY.size
    table, body = struct.pack(">I", len(tags)), b""
    for tag, content in tags.items():
        table += _TAG_ENTRY.pack(tag, start + len(body), len(content))
        body += content + bytes(-len(content) % 4)
    return struct.pack(">I", start + len(body)) + header[4:] + table + body


def _undated(icc: bytes) -> bytes:
    """A fixed date in place of the present one, so that the same picture gives the same bytes."""
    return icc[:24] + bytes.fromhex("07d0 0001 0001 0000 0000 0000") + icc[36:]

"""Distortion and vignetting from Lensfun's database of lenses, as further steps of a RAW file's corrections."""

import importlib
import re
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from PIL.ExifTags import Base

from ...base.errors import FreeMEFError
from ...image.metadata import Metadata
from .. import xmp
from ..exif import positive, text
from .opcodes import Corrections, Gain, Size, Warp, gain_of_grid

NOT_RAW = "Lens profiles are for RAW files, so none is applied to other files."
MAX_VIGNETTING_GAIN = 16  # four stops; more only arises outside the circle that a lens draws
_GRID_SIDE = 128  # vignetting is smooth, so it is worked out at this many points across and interpolated
_FOCAL_ROUNDING = 0.05  # the share by which a stated focal length may lie outside a lens's nominal range
_MIN_CROP_MODE = 1.2  # a 35 mm equivalent that is this much over the camera's own means that it used part of its sensor
_XMP_NAMES = {"distortion": "DistortionCorrectionAlreadyApplied", "vignetting": "VignetteCorrectionAlreadyApplied"}
_MARKS = re.compile(r"\b(?:II|III|IV|G2)\b|\+")  # these tell a lens from its successor, or from itself with an extender


def with_profile(corrections: Corrections, metadata: Metadata, raw: Any) -> tuple[Corrections, str]:
    """A file's own corrections with what Lensfun adds to them, and a notice that says what that is."""
    model = text(metadata, Base.Model)
    name = text(metadata, Base.LensModel) or raw.lens.model  # LibRaw reads the maker's notes too
    camera = _camera(text(metadata, Base.Make), model)
    if camera is None:
        return corrections, f"Lensfun has no profile of the camera {model or 'used'}, so no lens profile is applied."
    focal, aperture = positive(metadata, Base.FocalLength), positive(metadata, Base.FNumber)
    if focal is None:
        return corrections, "The focal length is not in the file, so no lens profile is applied."
    lens = _lens(camera, name, focal)
    if lens is None:
        return corrections, f"Lensfun has no profile for the lens {name or 'used'} on the {model}, so none is applied."

    stated_crop = (positive(metadata, Base.FocalLengthIn35mmFilm) or 0) / focal
    crop = stated_crop if stated_crop > _MIN_CROP_MODE * camera.crop_factor else camera.crop_factor
    size, done = (raw.sizes.height, raw.sizes.width), _in_xmp(metadata) | _covered(corrections)
    warp = None if "distortion" in done else _distortion(lens, crop, focal)
    gain = None if "vignetting" in done or not aperture else _vignetting(lens, crop, focal, aperture, size)
    outcomes = [
        f"{fault} is "
        + ("left to the file's own correction" if fault in done else "corrected" if step else "not corrected")
        for fault, step in (("distortion", warp), ("vignetting", gain))
    ]
    # Vignetting is measured on the sensor, so it comes before any warp.
    steps = [step for step in (gain, *corrections.steps, warp) if step is not None]
    return replace(corrections, steps=steps), f"Lensfun's profile is {lens.model}: {', and '.join(outcomes)}."


def marked(metadata: Metadata, corrections: Corrections) -> Metadata:
    """With what is corrected stated in its XMP, as Adobe does, so that the result is not corrected again."""
    values = {_XMP_NAMES[fault]: "True" for fault in sorted(_covered(corrections) - _in_xmp(metadata))}
    if not values:
        return metadata
    spaces = xmp.attributes("xmlns", {"rdf": xmp.RDF, "aux": "http://ns.adobe.com/exif/1.0/aux/"})
    description = f'<rdf:Description rdf:about="" {spaces} {xmp.attributes("aux", values)}/>'
    return replace(metadata, xmp=xmp.carried(metadata.xmp, description=description))


def _covered(corrections: Corrections) -> set[str]:
    found = {"distortion": corrections.has_distortion, "vignetting": corrections.has_vignetting}
    return {fault for fault, is_covered in found.items() if is_covered}


def _in_xmp(metadata: Metadata) -> set[str]:
    return {fault for fault, name in _XMP_NAMES.items() if re.search(f'{name}(="|>)True'.encode(), metadata.xmp)}


def _lensfunpy() -> Any:
    """Imported late, since the only release for older Macs does not load beside NumPy 2, and all else must work."""
    try:
        return importlib.import_module("lensfunpy")
    except (ImportError, ValueError) as error:
        raise FreeMEFError(
            "Lens profiles need lensfunpy, which does not load. Install lensfunpy 1.16 or later."
        ) from error


@cache
def _database() -> Any:
    """Only the copy that comes with lensfunpy, so that every machine gives the same picture."""
    return _lensfunpy().Database(load_common=False)


def _camera(make: str, model: str) -> Any:
    """Lensfun spells many makers and some models differently from their cameras."""

    def plain(name: str) -> str:
        return re.sub(r"\W|_", "", name).lower()

    if not model:
        return None
    alike = [camera for camera in _database().cameras if plain(camera.model) == plain(model)]
    return next((camera for camera in alike if plain(camera.maker)[:2] == plain(make)[:2]), None)


def _lens(camera: Any, name: str, focal: float) -> Any:
    """The one lens that fits, or None. Lensfun's search also offers similar lenses, whose profiles would do harm."""
    if camera.mount[:1].islower():  # Lensfun's sign of a built-in lens; its further entries are for converters
        return min(_database().find_lenses(camera), key=lambda lens: "with " in lens.model, default=None)
    name = re.sub(r"\.0\b| (?=mm)", "", name)  # Nikon writes 24.0-70.0 mm
    if not re.search(r"\d", name):
        return None
    fitting = [
        lens
        for lens in _database().find_lenses(camera, None, name)
        if lens.min_focal * (1 - _FOCAL_ROUNDING) <= focal <= lens.max_focal * (1 + _FOCAL_ROUNDING)
        and set(_MARKS.findall(lens.model)) == set(_MARKS.findall(name))
    ]
    # A name such as "50mm f/1.8" describes a kind of lens, so any second candidate leaves it open.
    is_described = not re.sub(r"mm|[^a-eg-z]", "", name.lower())
    best = {lens.model for lens in fitting if is_described or lens.score == fitting[0].score}
    return fitting[0] if len(best) == 1 else None


def _distortion(lens: Any, crop: float, focal: float) -> Warp | None:
    """It enlarges the picture just enough to leave no empty border. A fisheye stays a fisheye."""

    @cache
    def modifier(size: Size) -> Any:
        lensfunpy = _lensfunpy()
        made = lensfunpy.Modifier(lens, crop, size[1], size[0])
        made.initialize(focal, 1, flags=lensfunpy.ModifyFlags.DISTORTION | lensfunpy.ModifyFlags.SCALE)
        return made

    def sources(rows: np.ndarray, size: Size) -> list[tuple[np.ndarray, np.ndarray]]:
        places = modifier(size).apply_geometry_distortion(0, rows[0], size[1], len(rows))
        return [(places[..., 0], places[..., 1])]

    return Warp(sources) if lens.calib_distortion else None


def _vignetting(lens: Any, crop: float, focal: float, aperture: float, size: Size) -> Gain | None:
    """For a lens that is focused far away, since files rarely state the distance."""
    down, across = (max(2, round(_GRID_SIDE * side / max(size))) for side in size)
    lensfunpy = _lensfunpy()
    modifier = lensfunpy.Modifier(lens, crop, across, down)
    modifier.initialize(focal, aperture, scale=1, pixel_format=np.float32, flags=lensfunpy.ModifyFlags.VIGNETTING)
    gains = np.ones((down, across, 3), np.float32)
    if not modifier.apply_color_modification(gains):
        return None
    # A gain under 1 would take clipped pixels below the clipping level, where they would pass for true ones.
    grid = np.where(gains[..., 1] > 0, gains[..., 1], np.inf).clip(1, MAX_VIGNETTING_GAIN)
    return gain_of_grid(grid, (0, 1, 2), (0, 0), (1 / (down - 1), 1 / (across - 1)))

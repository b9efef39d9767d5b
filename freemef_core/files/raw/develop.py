"""Develop RAW files through LibRaw: linear, in the sensor's own colours, with one white balance for the set."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cv2
import numpy as np
import rawpy
from PIL.ExifTags import Base

from ...base.errors import FreeMEFError
from ...image.frame import Frame
from ...photometry.encoding import FOURTH_ROOT, SRGB, finite_peak, unclipped_frame
from ...photometry.response import STANDARD_RENDERING
from ..exif import iso_of, positive
from ..header import Header, explained
from ..orientation import upright
from . import bayer, defects, highlights, lens, levels
from .dng import Extras, read_extras
from .header import open_raw

LINEAR_SHARE = 0.97  # sensors stop being linear a little below their limit
_SAME_SENSOR = 0.3  # matrices whose entries are this close differ only by white balance
_FLOAT_ROUNDING = 1e-3  # of a half float
_EXPOSURE_TIME_TAGS = Base.ExposureTime, Base.ShutterSpeedValue


@dataclass(frozen=True, eq=False)
class _Shot:
    """One unpacked frame of a file."""

    header: Header
    number: int
    raw: Any
    extras: Extras
    notices: tuple[str, ...] = ()


def develop(headers: Sequence[Header], pool: Executor, correct_lens: bool = False) -> dict[Header, list[Frame]]:
    """The upright frames of each file. With `correct_lens`, each has a notice about its lens's profile."""
    places = [(header, number) for header in headers for number in range(header.frame_count)]
    shots = list(pool.map(lambda place: _unpack(*place), places))
    if not shots:
        return {}
    if correct_lens:
        shots = list(map(_with_lens_profile, shots))
    balance = np.median([levels.white_balance(shot.raw) for shot in shots], 0)
    # A DNG's matrix can follow its white balance, so the set shares one of those too.
    matrices = [levels.primaries(shot.raw) for shot in shots]
    shared = np.median(matrices, 0)
    integers = [shot for shot in shots if shot.extras.floats is None]
    masks = list(map(_valid, shots))  # before LibRaw's files are closed
    frames = dict(zip(integers, _develop_integers(integers, balance, pool), strict=True)) if integers else {}
    developed = defaultdict(list)
    for shot, matrix, valid in zip(shots, matrices, masks, strict=True):
        frame = frames.get(shot) or _develop_floats(shot, balance)
        primaries = shared if np.allclose(matrix, shared, atol=_SAME_SENSOR) else matrix
        developed[shot.header].append(replace(_described(frame, shot), primaries=primaries, valid=valid))
    return developed


def _unpack(header: Header, number: int) -> _Shot:
    with explained(header.path):
        raw = open_raw(header.path, number)
        raw.unpack()
        if raw.num_colors not in (1, 3):
            raise FreeMEFError(f"{header.path.name} is from a four-colour sensor. Export it as a 16-bit TIFF.")
        return _Shot(header, number, raw, read_extras(header.path, number))


def _with_lens_profile(shot: _Shot) -> _Shot:
    corrections, notice = lens.with_profile(shot.extras.corrections, shot.header.metadata, shot.raw)
    return replace(shot, extras=replace(shot.extras, corrections=corrections), notices=(notice,))


def _valid(shot: _Shot) -> np.ndarray | None:
    """A DNG's transparency mask, with the geometry that its picture gets."""
    valid, sizes = shot.extras.valid, shot.raw.sizes
    if valid is None:
        return None
    visible = np.ascontiguousarray(valid[-sizes.height :, -sizes.width :])
    return upright(_cropped(shot.extras.corrections.warped(visible), sizes), shot.header.orientation)


def _develop_integers(shots: Sequence[_Shot], balance: np.ndarray, pool: Executor) -> list[Frame]:
    """Frames with one table and one set of clipping levels, so that their codes compare."""
    stated = np.min([levels.stated_limits(shot.raw) for shot in shots], 0)
    limits = np.minimum(stated, _measured_limits(shots, pool))
    headroom = max(shot.extras.corrections.peak for shot in shots)
    sizes = [shot.raw.sizes for shot in shots]
    pictures, gains = zip(
        *pool.map(partial(_demosaic, balance=balance, limits=limits, headroom=headroom), shots), strict=True
    )
    gain = np.min(gains, 0) / headroom
    # White is the stated level, not the measured one, so that it does not depend on whether anything clipped.
    white = min((gain * stated).min(), (gain * limits).max())
    clip = (LINEAR_SHARE * gain * limits).astype(np.float32)
    table = np.tile(SRGB.table / np.float32(white), (3, 1))

    def finish(shot: _Shot, pixels: np.ndarray, size: Any) -> Frame:
        pixels = _cropped(pixels, size)
        highlights.reconstruct(pixels, SRGB.codes(clip))
        pixels = upright(pixels, shot.header.orientation)
        return Frame("", pixels, table, clip / np.float32(white), rendering=STANDARD_RENDERING)

    return list(pool.map(finish, shots, pictures, sizes))


def _measured_limits(shots: Sequence[_Shot], pool: Executor) -> np.ndarray:
    """Each colour's lowest clipping level. That changes with ISO, and on some cameras with aperture."""

    def histograms(shot: _Shot) -> np.ndarray:
        with explained(shot.header.path):
            return levels.histograms(shot.raw)

    by_setting: dict[object, Any] = defaultdict(int)
    for shot, counts in zip(shots, pool.map(histograms, shots), strict=True):
        by_setting[iso_of(shot.header.metadata), positive(shot.header.metadata, Base.FNumber)] += counts
    return np.array(np.min([list(map(levels.measured_limit, counts)) for counts in by_setting.values()], 0))


def _demosaic(shot: _Shot, balance: np.ndarray, limits: np.ndarray, headroom: float) -> tuple[np.ndarray, np.ndarray]:
    """Corrected sRGB codes, and the gain that white balance gave each colour, of which the largest is 1."""
    with explained(shot.header.path), shot.raw as raw:
        if raw.raw_image.ndim == 2:
            _repair(raw, shot.extras, balance)
        # A fourth multiplier of 0 means "as the other green". Where the camera has balanced the data already, as in
        # Sony's smaller sizes, LibRaw divides the first three by the camera's, and a fourth would then dwarf them.
        pixels = _postprocess(raw, user_wb=[*balance, 0], gamma=(2.4, 12.92))
        gains = np.array(raw.auto_whitebalance[:3]) if raw.num_colors == 3 else np.ones(3)
        _refine(pixels, raw, SRGB.codes(LINEAR_SHARE * gains * limits))
        return shot.extras.corrections.apply(pixels, SRGB, headroom), gains


def _repair(raw: Any, extras: Extras, balance: np.ndarray) -> None:
    """Fill the photosites that the file lists as bad, then those that are hot."""
    mosaic, cell, corner = (
        raw.raw_image_visible,
        levels.site_colours(raw),
        (raw.sizes.top_margin, raw.sizes.left_margin),
    )
    for places in extras.corrections.bad_places:
        defects.repair(mosaic, cell, places - corner)
    for value in extras.corrections.bad_values:
        defects.repair(mosaic, cell, np.argwhere(mosaic == value))
    defects.repair(mosaic, cell, defects.find_hot(mosaic, cell, max(raw.black_level_per_channel), balance))


def _develop_floats(shot: _Shot, balance: np.ndarray) -> Frame:
    """LibRaw would round floats to 14 bits. They are coded in 16 as a fourth root, and it only demosaics those."""
    values, corrections = shot.extras.floats, shot.extras.corrections
    assert values is not None
    highest = finite_peak(values)
    gain = (balance / balance.max() / max(highest, 1)).astype(np.float32)
    with explained(shot.header.path), shot.raw as raw:
        sizes = raw.sizes
        if values.shape[2] == 3:
            pixels = FOURTH_ROOT.encode(values, lambda rows: rows * gain)
        else:
            mosaic, cell = raw.raw_image_visible, levels.site_colours(raw)
            # LibRaw leaves out a first row or column to start the visible area at an even one.
            values = values[-len(mosaic) :, -mosaic.shape[1] :, 0]
            for (row, column), colour in np.ndenumerate(cell):
                sites = np.s_[row :: len(cell), column :: len(cell)]
                mosaic[sites] = FOURTH_ROOT.codes(values[sites] * gain[colour])
            levels_as_they_are = {"user_black": 0, "user_cblack": [0] * 4, "user_sat": 65_535, "user_wb": [1] * 4}
            pixels = _postprocess(raw, gamma=(1, 1), **levels_as_they_are)
            _refine(pixels, raw, FOURTH_ROOT.codes(LINEAR_SHARE * gain * max(highest, 1)))
        pixels = _cropped(corrections.apply(pixels, FOURTH_ROOT, corrections.peak), sizes)
    gain /= corrections.peak
    if highest < 1 + _FLOAT_ROUNDING:  # then the stated white is where the data clipped
        highlights.reconstruct(pixels, FOURTH_ROOT.codes(LINEAR_SHARE * gain))
    # A merged picture is scaled down to fit, and BaselineExposure says by how much.
    peak = 2 ** max(shot.extras.baseline_exposure, 0) / float(gain.min())
    return unclipped_frame("", upright(pixels, shot.header.orientation), peak)


def _postprocess(raw: Any, **options: Any) -> np.ndarray:
    """Demosaic to (height, width, 3) uint16, with none of LibRaw's own judgement of colour or brightness."""
    pixels = raw.postprocess(
        # Once refined, PPG is truer than LibRaw's usual AHD, in half the time. For X-Trans, AHD means three passes.
        demosaic_algorithm=rawpy.DemosaicAlgorithm.PPG if _is_bayer(raw) else rawpy.DemosaicAlgorithm.AHD,
        output_color=rawpy.ColorSpace.raw,
        output_bps=16,
        no_auto_bright=True,
        adjust_maximum_thr=0,
        highlight_mode=rawpy.HighlightMode.Ignore,
        user_flip=0,
        **options,
    )
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.shape[2] == 1 else np.asarray(pixels)


def _refine(pixels: np.ndarray, raw: Any, clip: np.ndarray) -> None:
    """Pixels of another size than the mosaic's have been turned or stretched by LibRaw."""
    if _is_bayer(raw) and pixels.shape[:2] == raw.raw_image_visible.shape:
        bayer.refine(pixels, levels.site_colours(raw), clip)


def _is_bayer(raw: Any) -> bool:
    return bool(raw.num_colors == 3 and raw.raw_image.ndim == 2 and raw.raw_pattern.shape == (2, 2))


def _cropped(pixels: np.ndarray, sizes: Any) -> np.ndarray:
    """The part of the visible area that the camera names as its picture, if it names one that fits."""
    top, left = sizes.crop_top_margin - sizes.top_margin, sizes.crop_left_margin - sizes.left_margin
    part = pixels[max(top, 0) : top + sizes.crop_height, max(left, 0) : left + sizes.crop_width]
    fits = pixels.shape[:2] == (sizes.height, sizes.width) and part.shape[:2] == (sizes.crop_height, sizes.crop_width)
    return np.ascontiguousarray(part if fits and part.size else pixels)


def _described(frame: Frame, shot: _Shot) -> Frame:
    """With its name and metadata. A file's shutter speed is only that of its first frame."""
    name, metadata = shot.header.path.name, lens.marked(shot.header.metadata, shot.extras.corrections)
    if shot.number:
        exif = {tag: entry for tag, entry in metadata.exif.items() if tag not in _EXPOSURE_TIME_TAGS}
        name, metadata = f"{name} #{shot.number + 1}", replace(metadata, exif=exif)
    return replace(frame, name=name, metadata=metadata, notices=shot.notices)

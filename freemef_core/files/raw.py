"""Develop camera RAW files through LibRaw: linear, in the sensor's own colours, with one white balance for the set."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np
import rawpy

from ..base.errors import FreeMEFError
from ..image import srgb
from ..image.frame import Frame
from ..photometry.encoding import frame_of_picture
from ..photometry.response import STANDARD_RENDERING
from .exif import upright
from .header import Header, explained

BINS = 256
MARGIN = 0.97  # sensors stop being linear a little below their limit
_SAMPLED = np.s_[::5, ::5]  # meets every colour of both Bayer and X-Trans mosaics


def develop(headers: Sequence[Header], pool: Executor) -> list[Frame]:
    if not headers:
        return []
    raws = list(pool.map(_unpacked, headers))
    balance = np.median([_balance(raw) for raw in raws], 0)
    limits = np.array([_limit(counts) for counts in np.sum(list(pool.map(_histograms, raws)), 0)])
    limits = np.minimum(limits, np.min([_stated_limits(raw) for raw in raws], 0))
    # A DNG's matrix can follow its white balance, so the set shares one of those too.
    matrices = np.array([_primaries(raw) for raw in raws])
    shared = np.median(matrices, 0)
    primaries = [shared if np.allclose(matrix, shared, atol=0.3) else matrix for matrix in matrices]
    return list(pool.map(partial(_developed, balance=balance / balance.max(), limits=limits), headers, raws, primaries))


def _unpacked(header: Header) -> Any:
    with explained(header.path):
        raw = rawpy.imread(str(header.path))
        raw.unpack()
    if raw.num_colors not in (1, 3):
        raise FreeMEFError(f"{header.path.name} is from a four-colour sensor. Export it as a 16-bit TIFF.")
    return raw


def _balance(raw: Any) -> np.ndarray:
    for stated in (raw.camera_whitebalance[:3], raw.daylight_whitebalance[:3]):
        if raw.num_colors == 3 and min(stated) > 0:
            return np.array(stated) / stated[1]
    return np.ones(3)


def _primaries(raw: Any) -> np.ndarray:
    """White-balanced sensor colours to Rec.709."""
    own, from_xyz = raw.color_matrix[:, :3].astype(float), raw.rgb_xyz_matrix[:3] @ srgb.TO_XYZ
    if raw.num_colors == 3 and np.linalg.det(own) > 0.01:
        return np.array(own)
    if raw.num_colors == 3 and abs(np.linalg.det(from_xyz)) > 1e-4:
        return np.linalg.inv(from_xyz / from_xyz.sum(1, keepdims=True))
    return np.eye(3)


def _as_share(raw: Any, counts: Any) -> np.ndarray:
    black = min(raw.black_level_per_channel)
    return (np.asarray(counts, np.float32) - black) / max(raw.white_level - black, 1)


def _stated_limits(raw: Any) -> np.ndarray:
    stated = _as_share(raw, (raw.camera_white_level_per_channel or [0] * 3)[:3])
    return np.where(stated > 0.6, stated, 1)


def _histograms(raw: Any) -> np.ndarray:
    bins = (_as_share(raw, raw.raw_image_visible[_SAMPLED]) * BINS).clip(0, BINS).astype(np.intp)
    if bins.ndim == 3:
        planes = [bins[..., c % raw.num_colors].ravel() for c in range(3)]
    else:
        colours = raw.raw_colors_visible[_SAMPLED]
        planes = [bins[colours == c] if raw.num_colors == 3 else bins.ravel() for c in range(3)]
    return np.array([np.bincount(plane, minlength=BINS + 1) for plane in planes])


def _limit(counts: np.ndarray) -> float:
    """Many sensors clip below the stated white. That shows as a pile, narrower than noise, with nothing above it."""
    for low in range(BINS - 1, int(0.6 * BINS), -1):
        pile = counts[low : low + 2].sum()
        if pile > 8 + 3 * counts[low - 2 : low].sum() and counts[low + 2 :].sum() < 0.02 * pile:
            return low / BINS
    return 1


def _developed(header: Header, raw: Any, primaries: np.ndarray, balance: np.ndarray, limits: np.ndarray) -> Frame:
    with explained(header.path), raw:
        sizes = raw.sizes
        pixels = raw.postprocess(
            user_wb=[*balance, balance[1]],
            output_color=rawpy.ColorSpace.raw,
            output_bps=16,
            gamma=(2.4, 12.92),  # sRGB's, which the frame's table undoes
            no_auto_bright=True,
            adjust_maximum_thr=0,
            highlight_mode=rawpy.HighlightMode.Ignore,
            user_flip=0,
        )
    top, left = sizes.crop_top_margin - sizes.top_margin, sizes.crop_left_margin - sizes.left_margin
    cropped = pixels[max(top, 0) : top + sizes.crop_height, max(left, 0) : left + sizes.crop_width]
    if pixels.shape[:2] == (sizes.height, sizes.width) and cropped.shape[:2] == (sizes.crop_height, sizes.crop_width):
        pixels = cropped if cropped.size else pixels
    pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.shape[2] == 1 else np.ascontiguousarray(pixels)
    clip = MARGIN * balance * limits
    _neutralise_clipped(pixels, srgb.encode(clip) * 65535)
    frame, white = frame_of_picture(header.path.name, upright(pixels, header.orientation)), clip.min() / MARGIN
    return replace(
        frame,
        table=frame.table / np.float32(white),
        clip=(clip / white).astype(np.float32),
        primaries=primaries,
        metadata=header.metadata,
        rendering=STANDARD_RENDERING,
    )


def _neutralise_clipped(pixels: np.ndarray, clip: np.ndarray) -> None:
    """Green clips first, which would turn highlights magenta. A clipped channel is raised to the brightest one."""
    for top in range(0, len(pixels), 64):
        rows = pixels[top : top + 64]
        hit = cv2.inRange(rows, np.zeros(3), clip.round()) == 0
        found = rows[hit]
        clipping = ((found / clip.astype(np.float32) - 1) * 100).clip(0, 1)
        rows[hit] = found + clipping * (np.maximum.reduce(found.T.copy())[:, None] - found)

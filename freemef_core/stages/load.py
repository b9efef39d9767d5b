"""Stage 1: files to a sorted, calibrated bracket."""

import os
import zlib
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ..errors import FreeMEFError
from ..files.read import read_frame
from ..frame import ExposureStack, Frame, shrink, working_scale
from ..photometry.calibrate import calibrated, match_neighbours, stops_agree
from ..photometry.matches import match_histograms, pooled
from ..photometry.misfits import find_misfits
from ..photometry.reference import best_reference
from ..photometry.response import fit_response

MOST_FRAMES = 64

StrPath = str | os.PathLike[str]


def load_exposure_stack(
    paths: Iterable[StrPath], *, reference: StrPath = "auto", ev: Sequence[float] | None = None, keep_all: bool = False
) -> ExposureStack:
    """Read the exposures of one scene, in any order, and work out their stops and the camera's curve.

    `reference` is "auto", "middle" or one of the files. `ev` holds one value per file, in any order: the
    lowest goes to the darkest frame. Without it, stops come from EXIF if the pixels agree, or from the pixels.
    A frame that is lit differently from the others is left out, unless it is the reference or `keep_all` is set.
    """
    files = [Path(path) for path in paths]
    if not 1 <= len(files) <= MOST_FRAMES:
        raise FreeMEFError(
            f"A bracket has 1 to {MOST_FRAMES} frames, not {len(files)}. Give the exposures of one scene."
        )
    if ev is not None and (len(ev) != len(files) or not (np.abs(ev) <= 30).all()):
        raise FreeMEFError(
            f"The EV values {list(ev)} do not fit {len(files)} files. Give one per file, within 30 stops."
        )
    named = None if reference in ("auto", "middle") else _find(Path(reference), files)
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        frames = list(pool.map(read_frame, files))
    _check_sizes(frames)

    scale = working_scale(*frames[0].size)
    previews, valid = [shrink(frame.pixels, scale) for frame in frames], [frame.valid_at(scale) for frame in frames]
    shared = np.logical_and.reduce(valid)
    order = sorted(range(len(files)), key=lambda i: _brightness(previews[i], shared if shared.any() else valid[i]))
    given = dict(zip(order, sorted(ev), strict=True)) if ev is not None else None
    misfits = [] if keep_all else find_misfits([previews[i] for i in order], [valid[i] for i in order])
    left_out = [order[place] for place in misfits if order[place] != named]
    order = [i for i in order if i not in left_out]

    notices = [f"{frames[i].name} is lit differently from the other frames, so it is left out." for i in left_out]
    if len(order) == 1:
        notices.append("There is only one frame, so it is tone-mapped alone. Add exposures to recover more range.")
    stops = None if given is None else tuple(given[i] for i in order)
    stack = _calibrated([frames[i] for i in order], [previews[i] for i in order], stops, notices)
    chosen = (
        order.index(named) if named is not None else best_reference(stack) if reference == "auto" else stack.reference
    )
    return replace(stack, reference=chosen, stops=tuple(stop - stack.stops[chosen] for stop in stack.stops))


def _calibrated(
    frames: list[Frame], previews: list[np.ndarray], given: tuple[float, ...] | None, notices: list[str]
) -> ExposureStack:
    """A stack of sorted frames, with the middle one as its reference."""
    valid = [frame.valid_at(working_scale(*frame.size)) for frame in frames]
    matches = list(map(pooled, match_neighbours(match_histograms, previews, valid)))
    stated = given or _exif_stops(frames)
    if given is None and stated is not None and not stops_agree(stated, fit_response(matches), matches):
        stated = None
        notices = [*notices, "The exposure tags do not match the pictures, so the stops are estimated from the pixels."]
    stack = ExposureStack(
        tuple(frames), tuple(previews), (0.0,) * len(frames), len(frames) // 2, stated, tuple(notices)
    )
    return calibrated(stack, matches)


def _find(reference: Path, files: list[Path]) -> int:
    """The reference's place among the files, by its path or else by its bare name."""
    found = [i for i, file in enumerate(files) if file.resolve() == reference.resolve()][:1]
    found = found or [i for i, file in enumerate(files) if file.name == str(reference)]
    if len(found) != 1:
        raise FreeMEFError(
            f"The reference {reference} does not name one of the frames. Use auto, middle or a frame's path."
        )
    return found[0]


def _check_sizes(frames: list[Frame]) -> None:
    first = frames[0]
    for frame in frames:
        if frame.size != first.size:
            raise FreeMEFError(
                f"{frame.name} is {frame.size[1]} x {frame.size[0]} but {first.name} is "
                f"{first.size[1]} x {first.size[0]}. Export every frame at the same size."
            )


def _brightness(pixels: np.ndarray, valid: np.ndarray) -> tuple[float, int]:
    """A sort key. The checksum orders equally bright frames, so that the order of the files never counts."""
    mean = np.mean(cv2.mean(pixels, valid.view(np.uint8))[:3]) / np.iinfo(pixels.dtype).max
    return float(mean), zlib.crc32(pixels.data)


def _exif_stops(frames: list[Frame]) -> tuple[float, ...] | None:
    stops = tuple(frame.metadata.exposure for frame in frames if frame.metadata.exposure is not None)
    return stops if len(stops) == len(frames) else None

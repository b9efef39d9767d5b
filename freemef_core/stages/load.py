"""Stage 1: files to a sorted, calibrated bracket."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ..alignment.likeness import Comparison
from ..base.errors import FreeMEFError
from ..files.exif import exposure_stops
from ..files.formats import MOST_FRAMES, StrPath
from ..files.read import in_one_space, read_frames
from ..image.frame import ExposureStack, Frame, shrink, working_scale
from ..photometry.calibrate import calibrated, match_neighbours, stops_agree
from ..photometry.encoding import frame_of_picture
from ..photometry.matches import match_histograms, pooled
from ..photometry.reference import best_reference


def load_exposure_stack(
    paths: Iterable[StrPath], *, reference: StrPath = "auto", ev: Sequence[float] | None = None, keep_all: bool = False
) -> ExposureStack:
    """Read the exposures of one scene, in any order, and work out their stops and the camera's curve.

    `reference` is "auto", "middle" or one of the files. `ev` holds one value per file, in any order: the
    lowest goes to the darkest frame. Without it, stops come from EXIF if the pixels agree, or from the pixels.
    A frame that is lit differently from the others is left out unless it is the reference, and a frame of
    another scene is refused. `keep_all` turns off both checks.
    """
    files = [Path(path) for path in paths]
    _check_counts(len(files), ev)
    chosen = str(reference) if reference in ("auto", "middle") else _find(Path(reference), files)
    return replace(_stack(read_frames(files), chosen, ev, keep_all), sources=tuple(map(Path.absolute, files)))


def stack_images(
    images: Sequence[np.ndarray], *, reference: str | int = "auto", ev: Sequence[float] | None = None
) -> ExposureStack:
    """A stack from sRGB arrays shaped (height, width, c): uint8, uint16, or floats in 0..1. Every image is kept.

    `reference` is "auto", "middle" or an index. A fourth channel is alpha.
    """
    _check_counts(len(images), ev)
    if reference not in ("auto", "middle", *range(len(images))):
        raise FreeMEFError(f"The reference is not one of the {len(images)} images. Use auto, middle or one of them.")
    frames = []
    for number, image in enumerate(map(np.atleast_3d, images), 1):
        if image.ndim != 3 or image.shape[2] not in (1, 3, 4) or image.dtype.char not in "BHefd" or not image.size:
            raise FreeMEFError(f"Image {number} is {image.dtype} shaped {image.shape}. Give grey, RGB or RGBA pixels.")
        colours = np.broadcast_to(image[..., :3], (*image.shape[:2], 3))
        is_float = image.dtype.kind == "f"
        frame = frame_of_picture(f"image {number}", np.ascontiguousarray(colours, np.float32 if is_float else None))
        opaque = image[..., 3:] > (0.5 if is_float else np.iinfo(image.dtype).max // 2)
        frames.append(frame if opaque.all() else replace(frame, valid=opaque[..., 0].astype(np.uint8)))
    return _stack(in_one_space(frames), reference, ev, keep_all=True)


def _stack(frames: list[Frame], reference: str | int, ev: Sequence[float] | None, keep_all: bool) -> ExposureStack:
    scale = working_scale(*frames[0].size)
    previews, valid = [shrink(frame.pixels, scale) for frame in frames], [frame.valid_at(scale) for frame in frames]
    shared = np.logical_and.reduce(valid)
    order = sorted(range(len(frames)), key=lambda i: _brightness(previews[i], shared if shared.any() else valid[i]))
    given = dict(zip(order, sorted(ev), strict=True)) if ev is not None else None
    left_out = []
    if not keep_all:
        comparison = Comparison([previews[i] for i in order], [valid[i] for i in order])
        if strangers := comparison.strangers():
            stranger, other = (frames[order[place]].name for place in strangers)
            raise FreeMEFError(f"{stranger} does not show the same scene as {other}. Give the exposures of one scene.")
        left_out = [order[place] for place in comparison.misfits() if order[place] != reference]
    order = [i for i in order if i not in left_out]

    notices = [f"{frames[i].name} is lit differently from the other frames, so it is left out." for i in left_out]
    if len(order) == 1:
        notices.append("There is only one frame, so it is tone-mapped alone. Add exposures to recover more range.")
    stops = None if given is None else tuple(given[i] for i in order)
    stack = _calibrated([frames[i] for i in order], [previews[i] for i in order], stops, notices)
    if reference == "middle":
        return stack
    chosen = order.index(reference) if isinstance(reference, int) else best_reference(stack)
    return stack.with_reference(chosen)


def _calibrated(
    frames: list[Frame], previews: list[np.ndarray], given: tuple[float, ...] | None, notices: list[str]
) -> ExposureStack:
    """A stack of sorted frames, with the middle one as its reference."""
    valid = [frame.valid_at(working_scale(*frame.size)) for frame in frames]
    matches = list(map(pooled, match_neighbours(match_histograms, frames[0], previews, valid)))
    stated = given or _exif_stops(frames)
    if given is None and stated is not None and not stops_agree(stated, frames[0], matches):
        stated = None
        notices = [*notices, "The exposure tags do not match the pictures, so the stops are estimated from the pixels."]
    stack = ExposureStack(
        tuple(frames), tuple(previews), (0.0,) * len(frames), len(frames) // 2, stated, tuple(notices)
    )
    return calibrated(stack, matches)


def _check_counts(frames: int, ev: Sequence[float] | None) -> None:
    if not 1 <= frames <= MOST_FRAMES:
        raise FreeMEFError(f"A bracket has 1 to {MOST_FRAMES} frames, not {frames}. Give the exposures of one scene.")
    if ev is not None and (len(ev) != frames or not (np.abs(ev) <= 30).all()):
        raise FreeMEFError(f"The EV values {list(ev)} do not fit {frames} frames. Give one per frame, within 30 stops.")


def _find(reference: Path, files: list[Path]) -> int:
    """The reference's place among the files, by its path or else by its bare name."""
    found = [i for i, file in enumerate(files) if file.resolve() == reference.resolve()][:1]
    found = found or [i for i, file in enumerate(files) if file.name == str(reference)]
    if len(found) != 1:
        raise FreeMEFError(
            f"The reference {reference} does not name one of the frames. Use auto, middle or a frame's name."
        )
    return found[0]


def _brightness(pixels: np.ndarray, valid: np.ndarray) -> tuple[float, int]:
    """A sort key. The checksum orders equally bright frames, so that the order of the files never counts."""
    mean = np.mean(cv2.mean(pixels, valid.view(np.uint8))[:3]) / np.iinfo(pixels.dtype).max
    return float(mean), zlib.crc32(pixels.data)


def _exif_stops(frames: list[Frame]) -> tuple[float, ...] | None:
    stops = tuple(stop for frame in frames if (stop := exposure_stops(frame.metadata)) is not None)
    return stops if len(stops) == len(frames) else None

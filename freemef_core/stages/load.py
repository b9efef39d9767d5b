"""Stage 1: files to a sorted, calibrated bracket."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ..alignment.outliers import Comparison, monochrome
from ..base.errors import FreeMEFError
from ..files.formats import MAX_FRAMES, StrPath
from ..files.listing import file_and_number
from ..files.read import in_one_space, read_frames
from ..image.frame import ExposureStack, Frame, opaque_of, shrink, working_scale
from ..photometry.encoding import frame_of_picture
from ..photometry.reference import best_reference
from .calibration import calibrated_stack

MAX_STOPS = 30
MAX_FLOAT_VALUE = 16  # sharpening and resizing take floats a little over 1; above this they are on another scale


def load_exposure_stack(
    paths: Iterable[StrPath],
    *,
    reference: StrPath = "auto",
    ev: Sequence[float] | None = None,
    keep_all: bool = False,
    correct_lens: bool = False,
) -> ExposureStack:
    """Read the exposures of one scene, in any order, and work out their stops and the camera's curve.

    `reference` is "auto", "middle" or one of the files. In a RAW file that holds a bracket, "a.dng #2" is the second
    frame. `ev` holds one value per frame, in any order: the lowest goes to the darkest frame.
    Without it, stops come from EXIF if the pixels agree, or from the pixels.
    A frame that is lit differently from the others is left out unless it is the reference, and a frame of
    another scene is refused. `keep_all` turns off both checks. `correct_lens` removes the distortion and vignetting of
    RAW files with Lensfun's profile of their lens, and a notice names it.
    """
    files = [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]
    _check_counts(len(files), None)
    file, inner = file_and_number(str(reference))
    named = None if reference in ("auto", "middle") else files[_find(Path(file), files)]
    frames = read_frames(files, named, correct_lens)
    own = {frame.name: i for i, frame in enumerate(frames) if frame.path == named}
    if named is not None and named.name + inner not in own:
        raise FreeMEFError(f"There is no frame {named.name + inner}. Use one of: {', '.join(own)}.")
    chosen = str(reference) if named is None else own[named.name + inner]
    return replace(_stack(frames, chosen, ev, keep_all), sources=tuple(map(Path.absolute, files)))


def stack_images(
    images: Sequence[np.ndarray], *, reference: str | int = "auto", ev: Sequence[float] | None = None
) -> ExposureStack:
    """A stack from sRGB arrays shaped (height, width, c): uint8, uint16, or floats in 0..1.

    `reference` is "auto", "middle" or an index. A fourth channel is alpha. The images need not show one scene.
    """
    _check_counts(len(images), ev)
    if reference not in ("auto", "middle", *range(len(images))):
        raise FreeMEFError(f"The reference is not one of the {len(images)} images. Use auto, middle or one of them.")
    frames = [_frame_of_array(np.atleast_3d(image), number) for number, image in enumerate(images, 1)]
    return _stack(in_one_space(frames), reference if isinstance(reference, str) else int(reference), ev, keep_all=True)


def _frame_of_array(image: np.ndarray, number: int) -> Frame:
    if image.ndim != 3 or image.shape[2] not in (1, 3, 4) or image.dtype.char not in "BHefd" or not image.size:
        raise FreeMEFError(f"Image {number} is {image.dtype} shaped {image.shape}. Give grey, RGB or RGBA pixels.")
    is_float = image.dtype.kind == "f"
    if is_float and (peak := np.nan_to_num(image[::4, ::4], posinf=0).max()) > MAX_FLOAT_VALUE:
        raise FreeMEFError(
            f"Image {number} holds floats up to {peak:.0f}. Scale them to 0..1, or give uint8 or uint16."
        )
    colours = np.broadcast_to(image[..., :3], (*image.shape[:2], 3))
    frame = frame_of_picture(f"image {number}", np.ascontiguousarray(colours, np.float32 if is_float else None))
    opaque = opaque_of(image[..., 3:])
    return frame if opaque.all() else replace(frame, valid=opaque[..., 0].astype(np.uint8))


def _stack(frames: list[Frame], reference: str | int, ev: Sequence[float] | None, keep_all: bool) -> ExposureStack:
    _check_counts(len(frames), ev)
    scale = working_scale(*frames[0].size)
    previews, valid = [shrink(frame.pixels, scale) for frame in frames], [frame.valid_at(scale) for frame in frames]
    shared = np.logical_and.reduce(valid)
    order = sorted(range(len(frames)), key=lambda i: _brightness(previews[i], shared if shared.any() else valid[i]))
    given = dict(zip(order, sorted(ev), strict=True)) if ev is not None else None

    # Black and white cannot be merged with colour. Colour wins, unless the reference is named and has none.
    grey = monochrome(previews)
    if reference in grey:
        left_out = {i: "is in colour and the reference is not" for i in order if i not in grey}
    else:
        left_out = dict.fromkeys(grey, "is black and white and other frames are not")
    order = [i for i in order if i not in left_out]
    if not keep_all:
        comparison = Comparison([previews[i] for i in order], [valid[i] for i in order])
        if unrelated := comparison.other_scene():
            odd, other = (frames[order[place]].name for place in unrelated)
            raise FreeMEFError(f"{odd} does not show the same scene as {other}. Give the exposures of one scene.")
        relit = [order[place] for place in comparison.relit() if order[place] != reference]
        left_out |= dict.fromkeys(relit, "is lit differently from the other frames")
    order = [i for i in order if i not in left_out]

    notices = sorted(f"{frames[i].name} {reason}, so it is left out." for i, reason in left_out.items())
    notices += sorted({notice for i in order for notice in frames[i].notices})
    if len(order) == 1:
        notices.append("There is only one frame, so it is tone-mapped alone. Add exposures to recover more range.")
    stops = None if given is None else tuple(given[i] for i in order)
    stack = calibrated_stack([frames[i] for i in order], [previews[i] for i in order], stops)
    stack = replace(stack, notices=(*notices, *stack.notices))
    if reference == "middle":
        return stack
    return stack.with_reference(order.index(reference) if isinstance(reference, int) else best_reference(stack))


def _check_counts(frames: int, ev: Sequence[float] | None) -> None:
    if not 1 <= frames <= MAX_FRAMES:
        raise FreeMEFError(f"A bracket has 1 to {MAX_FRAMES} frames, not {frames}. Give the exposures of one scene.")
    if ev is not None and (len(ev) != frames or not (np.abs(ev) <= MAX_STOPS).all()):
        raise FreeMEFError(
            f"The EV values {list(ev)} do not fit {frames} frames. Give one per frame, within {MAX_STOPS} stops."
        )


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

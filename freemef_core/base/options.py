"""The tables of options: `Settings` for the first three stages, `Look` for the fourth, and `Delivery` for files.

`rows.py` says how a row is written. This module imports nothing heavy.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .rows import Table, choice, flag, integer, number, text
from .stops import parse_stops

LOAD, ALIGN, RESTORE = "load", "align", "restore"
BUNDLED = "bundled"
DEVICES = "auto", "cpu", "cuda", "xpu", "mps"
MAX_LONG_EDGE = 1_000_000  # beyond any picture; it only gives a number box an end


@dataclass(frozen=True)
class Settings(Table):
    """Each row is passed to its stage as a keyword: `load_exposure_stack`, `align_rssm` or `guided_restore`."""

    reference: Any = text(
        "auto",
        "The frame whose moment the result keeps: auto, middle, or a file's name.",
        metavar="auto|middle|FILE",
        stage=LOAD,
    )
    ev: Sequence[float] | None = text(
        None,
        "The frames' stops in any order, as in -2,0,2. Give them only if the stops found are wrong.",
        parse=parse_stops,
        metavar="STOPS",
        widget_name="stops",
        stage=LOAD,
    )
    keep_all: bool = flag(False, "Keep a frame that was taken for another scene, or for other lighting.", stage=LOAD)

    model: Any = text(BUNDLED, "The bundled model, a model file, or hf://OWNER/REPO/FILE.", metavar="NAME", stage=ALIGN)
    align: bool = flag(True, "Alignment may be turned off for frames that are already aligned.", stage=ALIGN)
    device: Any = choice(
        "auto",
        DEVICES,
        "Where to compute. Choose cpu to leave the GPU to other work.",
        checked=False,
        has_widget=False,
        stage=ALIGN,
    )
    precision: str = choice(
        "auto", ("auto", "float32"), "Choose float32 to reproduce results exactly on an NVIDIA card.", stage=ALIGN
    )

    deghost: float = number(
        1, 0, 2, "Raise this if a ghost is left. 0 blends every frame, which smooths water.", main=True, stage=RESTORE
    )
    mask: Any = text(
        None,
        "A picture that is white where one frame alone is to be used.",
        parse=Path,
        metavar="FILE",
        has_widget=False,
        stage=RESTORE,
    )
    mask_frame: Any = text(
        None, "The file that the masked area comes from, if not the reference.", metavar="FILE", stage=RESTORE
    )
    denoise: float = number(
        1, 0, 2, "Raise this for smoother shadows. At 0 the pixels are the camera's own.", main=True, stage=RESTORE
    )
    correct_lens: bool = flag(
        False, "Remove a RAW file's distortion and vignetting, with Lensfun's profile of its lens.", stage=LOAD
    )


# These rows belong to a mask, and so to one bracket. A whole shoot does not take them.
MASKING = "mask", "mask_frame", "area_mask", "area_exposure"


@dataclass(frozen=True)
class Delivery(Table):
    """How results are written. Widgets choose `depth` and `gain_map` through a named format."""

    depth: int | None = choice(
        None, (8, 16), "Bits per channel in PNG (8 by default) and TIFF (16 by default).", has_widget=False
    )
    quality: int = integer(95, 1, 100, "Lower this for a smaller JPEG.")
    long_edge: int | None = integer(
        None, 1, MAX_LONG_EDGE, "Shrink the result to this many pixels on its longer side.", metavar="PIXELS"
    )
    gain_map: bool = flag(
        False,
        "Write JPEG as Ultra HDR: highlights glow on HDR screens, and other screens see the usual picture.",
        has_widget=False,
    )
    strip_metadata: bool = flag(
        False, "Leave out the camera, the time, the place and all other metadata, as before sharing.", main=True
    )
    colour_space: str | None = choice(
        None,
        {"srgb": "the web and most labs", "display-p3": "phones and recent screens", "adobe-rgb": "printing"},
        "For JPEG, PNG and TIFF. By default it is sRGB, or the frames' own space if that is wider.",
    )
    exr_space: str = choice("rec709", ("rec709", "acescg"), "The primaries of EXR. Choose acescg for an ACES pipeline.")

"""The looks, and the controls that adjust them. This module imports nothing heavy."""

import os
from dataclasses import dataclass
from typing import Any

from .errors import FreeMEFError
from .rows import Table, choice, flag, number, text

LOOKS = {
    "natural": "the camera's own rendering, with highlights held back and shadows opened",
    "interior": "bright, neutral walls and clear windows",
    "filmic": "one soft curve for the whole picture, with no local work",
    "none": "the reference's exposure in plain sRGB; what is brighter clips",
    "night": "dark skies and deep shadows, with lit things clear",
}
AUTO, CAMERA = "auto", "camera"  # the white balances that are not a point


@dataclass(frozen=True)
class Metering:
    """All that a look adapts to the picture as a whole."""

    exposure: float  # in stops
    median: float  # how many stops the median then lies above middle grey
    brightest: float  # and the brightest regions
    top: float  # the level that those are compressed to
    white: float  # the light that becomes pure white
    typical: float = 0  # the display value, in 0..1, that the median gets
    black: float = 0  # the display value that is taken down to black
    balance: tuple[float, ...] = (1, 1, 1)  # gains on red, green and blue
    highlight_balance: float = 1  # the share of them that windows and lamps get


@dataclass(frozen=True, eq=False)
class PaintedMask:
    """Holds a mask that was given as an array, so that looks can still be compared and hashed."""

    values: Any


@dataclass(frozen=True)
class Look(Table):
    """One of `LOOKS`, or None for the result's own, and its controls. Each field is a row: new ones go last."""

    name: str | None = choice(
        None, LOOKS, "The default is the one that suits the model.", flag_name="look", widget_name="look", main=True
    )
    exposure: float = number(0, -5, 5, "Brighten or darken the whole picture, in stops.", main=True)
    highlights: float = number(
        0, -1, 1, "Lower this to see more in windows and sky; raise it to let them glow.", main=True
    )
    shadows: float = number(0, -1, 1, "Raise this to open the shadows; lower it for depth.", main=True)
    contrast: float = number(0, -1, 1, "Raise this for punch; lower it for a flat picture to edit further.", main=True)
    saturation: float = number(0, -1, 1, "Raise this for richer colour; -1 is black and white.")
    temperature: float = number(0, -1, 1, "Raise this for a warmer picture; lower it for a cooler one.")
    tint: float = number(0, -1, 1, "Raise this to remove a green cast; lower it to remove a magenta one.")
    window_pull: float = number(0, 0, 1, "Raise this for a darker, clearer view through a room's windows.")
    blacks: float = number(0, -1, 1, "Lower this for deeper blacks; raise it for a matte picture.")
    whites: float = number(0, -1, 1, "Raise this for brighter whites; lower it to hold them back.")
    clarity: float = number(0, -1, 1, "Raise this to bring out texture and clouds; lower it to soften them.")
    strength: float = number(0, -1, 1, "Raise this to even out light and shade further; -1 leaves them as they were.")
    vibrance: float = number(0, -1, 1, "Raise this to enrich pale colours, and leave rich ones alone.")
    sharpening: float = number(0, 0, 1, "Raise this for crisper detail in the saved file. Judge it at 100 %.")
    white_balance: str = text(
        "",
        "auto, camera, or a grey point as shares of the width and height, as in 0.4,0.75. Empty is the look's own.",
        metavar="auto|camera|X,Y",
    )
    remove_fringes: bool = flag(False, "Remove lateral chromatic aberration: red and blue fringes towards the corners.")
    area_mask: Any = text(
        None, "A picture that is white over an area that gets its own exposure.", metavar="FILE", has_widget=False
    )
    area_exposure: float = number(-1, -5, 5, "Darken or brighten the masked area, in stops.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.white_point  # noqa: B018 - reading it checks it
        if isinstance(self.area_mask, os.PathLike):
            object.__setattr__(self, "area_mask", os.fspath(self.area_mask))
        elif not isinstance(self.area_mask, str | PaintedMask | None):
            object.__setattr__(self, "area_mask", PaintedMask(self.area_mask))

    @property
    def white_point(self) -> tuple[float, float] | None:
        """The picked point from the left and from the top, each in 0..1. None if the white balance is not a point."""
        if self.white_balance in ("", AUTO, CAMERA):
            return None
        try:
            x, y = map(float, self.white_balance.split(","))
            if 0 <= x <= 1 and 0 <= y <= 1:
                return x, y
        except (ValueError, AttributeError):
            pass
        raise FreeMEFError(
            f"The white balance cannot be {self.white_balance!r}. Use auto, camera, or a point such as '0.4,0.75', "
            "from 0,0 at the top left to 1,1."
        )

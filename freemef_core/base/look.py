"""The looks, and the controls that adjust them. This module imports nothing heavy."""

from dataclasses import dataclass

from .rows import Table, choice, number

LOOKS = {
    "natural": "the camera's own rendering, with highlights held back and shadows opened",
    "interior": "bright walls and clear windows",
    "filmic": "one soft curve for the whole picture, with no local work",
    "none": "the reference's exposure in plain sRGB; what is brighter clips",
    "night": "dark skies and deep shadows, with lit things clear",
}


@dataclass(frozen=True)
class Metering:
    """All that a look adapts to the picture as a whole."""

    exposure: float  # in stops
    median: float  # how many stops the median then lies above middle grey
    brightest: float  # and the brightest regions
    top: float  # the level that those are compressed to
    white: float  # the light that becomes pure white
    black: float = 0  # the display value, in 0..1, that is taken down to black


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

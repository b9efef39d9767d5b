"""The looks, and the controls that adjust them. This module imports nothing heavy."""

from dataclasses import dataclass

from .errors import FreeMEFError

LOOKS = {
    "natural": "the camera's own rendering, with highlights held back and shadows opened",
    "interior": "bright walls and clear windows",
    "filmic": "one soft curve for the whole picture, with no local work",
    "none": "the reference's exposure in plain sRGB; what is brighter clips",
}


@dataclass(frozen=True)
class Control:
    limit: float  # it runs from -limit to limit, and 0 changes nothing
    advice: str


CONTROLS = {
    "exposure": Control(5, "Brighten or darken the whole picture, in stops."),
    "highlights": Control(1, "Lower this to see more in windows and sky; raise it to let them glow."),
    "shadows": Control(1, "Raise this to open the shadows; lower it for depth."),
    "contrast": Control(1, "Raise this for punch; lower it for a flat picture to edit further."),
    "saturation": Control(1, "Raise this for richer colour; -1 is black and white."),
    "temperature": Control(1, "Raise this for a warmer picture; lower it for a cooler one."),
    "tint": Control(1, "Raise this to remove a green cast; lower it to remove a magenta one."),
}


@dataclass(frozen=True)
class Metering:
    """All that a look adapts to the picture as a whole."""

    exposure: float  # in stops
    brightest: float  # how many stops the brightest regions then lie above middle grey
    white: float  # the light that becomes pure white


@dataclass(frozen=True)
class Look:
    """One of `LOOKS`, or None for the result's own, with a value for each of `CONTROLS`."""

    name: str | None = None
    exposure: float = 0
    highlights: float = 0
    shadows: float = 0
    contrast: float = 0
    saturation: float = 0
    temperature: float = 0
    tint: float = 0

    def __post_init__(self) -> None:
        if self.name is not None and self.name not in LOOKS:
            raise FreeMEFError(f"There is no look {self.name!r}. Use one of: {', '.join(LOOKS)}.")
        for name, control in CONTROLS.items():
            if not abs(value := getattr(self, name)) <= control.limit:
                raise FreeMEFError(f"The {name} cannot be {value}. Use -{control.limit} to {control.limit}.")

"""What each look does before any control is moved."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Style:
    """Levels are in stops from middle grey, and values are display values in 0..1. The defaults change nothing."""

    key: float = 0  # the level that the scene's average is drawn to
    adaptation: float = 0  # how far it is drawn there from the middle of the bracket; less keeps more of the mood
    keeps_dark: bool = False  # whether the median stays as dark as the longest exposure shows it
    keeps_white: bool = True  # whether a scene with nothing but light tones stays light
    is_local: bool = False  # whether the range is compressed by exposure fusion
    top: float = 1  # the value that the brightest regions of a deep scene are compressed to
    dodge: float = 0  # the stops that shadows are raised, for each stop that they lie under middle grey
    max_black: float = 0  # the highest value that the automatic black point may take
    texture: float = 0  # the share that is added to the contrast of fine texture
    window_pull: float = 0  # is added to the control of that name
    neutral: float = 0  # the share of a room's colour cast that is removed
    knee: float = 1  # the value at which the shoulder starts
    max_white: float = 1  # the most light that the shoulder takes in, where 1 is the camera's white


STYLES = {
    "natural": Style(
        key=0.08,
        adaptation=0.6,
        keeps_dark=True,
        is_local=True,
        top=0.75,
        dodge=0.8,
        max_black=0.14,
        texture=0.15,
        knee=0.85,
        max_white=1.3,
    ),
    "interior": Style(
        key=1.8,
        adaptation=0.95,
        is_local=True,
        top=0.87,
        dodge=0.4,
        max_black=0.2,
        texture=0.2,
        window_pull=0.9,
        neutral=0.8,
        knee=0.85,
        max_white=1.3,
    ),
    "filmic": Style(key=-0.1, adaptation=0.75, keeps_dark=True, top=0.9, knee=0.35, max_white=32),
    "none": Style(),
    "night": Style(
        key=-1.5,
        adaptation=0.85,
        keeps_white=False,
        keeps_dark=True,
        is_local=True,
        top=0.72,
        dodge=0.25,
        max_black=0.08,
        texture=0.1,
        knee=0.75,
        max_white=2,
    ),
}

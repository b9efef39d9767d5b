"""Stops as people type them."""

import re
from fractions import Fraction

from .errors import FreeMEFError


def parse_stops(text: str) -> list[float] | None:
    """Values such as "-2, 0, +2" or "-4/3 0 4/3". None for an empty text."""
    words = re.findall(r"[^\s,;]+", text.replace("\N{MINUS SIGN}", "-"))
    try:
        return [float(Fraction(word)) for word in words] or None
    except (ValueError, ZeroDivisionError, OverflowError):
        raise FreeMEFError(f"{text!r} is not a list of stops. Write one number for each frame, as in -2,0,2.") from None

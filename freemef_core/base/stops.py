"""Stops as people type them."""

import re
from fractions import Fraction

from .errors import FreeMEFError


def parse_stops(text: str) -> list[float] | None:
    """Values such as "-2, 0, +2", "-4/3 0 4/3" or "-1,5; 0; 1,5". None for an empty text."""
    words = re.findall(
        r"[^\s,;]+", re.sub("[\N{MINUS SIGN}\N{EN DASH}]", "-", text.replace(",", ".") if ";" in text else text)
    )
    try:
        return [float(Fraction(word)) for word in words] or None
    except (ValueError, ZeroDivisionError, OverflowError):
        raise FreeMEFError(f"{text!r} is not a list of stops. Write one number for each frame, as in -2,0,2.") from None

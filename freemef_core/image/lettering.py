"""Write file names on pictures. Pillow's own font has little more than ASCII, so the system's fonts fill in."""

import math
import unicodedata
from contextlib import suppress
from functools import cache
from itertools import groupby

from PIL import ImageDraw, ImageFont

# Pillow finds these by name in the system's font folders: first for alphabets, then for Chinese, Japanese and Korean.
_SYSTEM_FONTS = (
    *("DejaVuSans.ttf", "NotoSans-Regular.ttf", "segoeui.ttf", "Arial Unicode.ttf", "Helvetica.ttc"),
    *("NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "DroidSansFallbackFull.ttf"),
    *("msyh.ttc", "YuGothR.ttc", "malgun.ttf", "Hiragino Sans GB.ttc", "AppleSDGothicNeo.ttc"),
)
_NO_LETTER = "\uffff"  # Unicode never assigns it, so each font draws its box for a missing letter

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def write(
    draw: ImageDraw.ImageDraw,
    at: tuple[int, int],
    line: str,
    colour: str | tuple[int, ...],
    size: int,
    width: float = math.inf,
) -> None:
    """Write one line with its top left corner `at`. One that is over `width` pixels loses its start, not its number.

    A letter that no font has loses its accent, or else is spelled by its code, as U+5915.
    """
    letters = unicodedata.normalize("NFC", line)
    shorter = (_runs("..." * (cut > 0) + letters[cut:], size) for cut in range(len(letters)))
    left, baseline = float(at[0]), at[1] + size
    for font, text in next((runs for runs in shorter if sum(f.getlength(t) for f, t in runs) <= width), []):
        draw.text((left, baseline), text, colour, font, anchor="ls")
        left += font.getlength(text)


def _runs(line: str, size: int) -> list[tuple[Font, str]]:
    """The line in pieces that each have one font."""
    spelled = "".join(letter if _font_for(letter, size) else _in_ascii(letter) for letter in line)
    pieces = groupby(spelled, lambda letter: _font_for(letter, size) or _fonts(size)[0])
    return [(font, "".join(letters)) for font, letters in pieces]


def _in_ascii(letter: str) -> str:
    return unicodedata.normalize("NFKD", letter).encode("ascii", "ignore").decode() or f"U+{ord(letter):04X} "


@cache
def _font_for(letter: str, size: int) -> Font | None:
    def shape(font: Font, letter: str) -> bytes:
        return bytes(font.getmask(letter))

    if letter.isascii():
        return _fonts(size)[0]
    return next((font for font in _fonts(size) if shape(font, letter) != shape(font, _NO_LETTER)), None)


@cache
def _fonts(size: int) -> list[Font]:
    fonts = [ImageFont.load_default(size)]
    for name in _SYSTEM_FONTS:
        with suppress(OSError):
            fonts.append(ImageFont.truetype(name, size))
    return fonts

"""Tell FreeMEF's own outputs from photographs, so that a result is never taken for a frame."""

from pathlib import Path

from ..base.errors import FreeMEFError
from .header import read_software
from .tags import SOFTWARE


def made_by_freemef(path: Path) -> bool:
    """Whether the file's Software tag names FreeMEF. It reads only the header, and is False for an unreadable file.

    The tag names the last program that wrote the pixels. A result stays ours when it is renamed, rated or captioned,
    and what an editor exports from it is that editor's.
    """
    try:
        return read_software(path) == SOFTWARE
    except FreeMEFError:
        return False

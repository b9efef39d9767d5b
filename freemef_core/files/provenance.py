"""Tell FreeMEF's own outputs from photographs, so that a result is never taken for a frame."""

from pathlib import Path

from PIL.ExifTags import Base

from ..base.errors import FreeMEFError
from .header import explained, read_header, recognise
from .tags import SOFTWARE, Tags


def made_by_freemef(path: Path) -> bool:
    """Whether the file's Software tag names FreeMEF. It reads only the header, and is False for an unreadable file.

    The tag names the last program that wrote the pixels. A result stays ours when it is renamed, rated or captioned,
    and what an editor exports from it is that editor's.
    """
    try:
        with explained(path), path.open("rb") as file:
            row = recognise(file, path)
            if row.name == "TIFF":  # and so most RAW files, which this spares a visit from LibRaw
                return bool(Tags(file).get(Base.Software) == SOFTWARE)
        return row.writer is not None and read_header(path).software == SOFTWARE
    except FreeMEFError:
        return False

"""Open a file with one of Pillow's readers."""

from threading import Lock
from typing import IO, TypeVar

from PIL import Image
from PIL.ImageFile import ImageFile

Reader = TypeVar("Reader", bound=ImageFile)

_LIMIT_LOCK = Lock()


def opened(reader: type[Reader], file: IO[bytes]) -> Reader:
    """The picture, not yet decoded. `read_header` applies our own limit on its size.

    Pillow's limit would warn of a 100 MP camera's files and refuse a 200 MP phone's. It belongs to the whole process,
    so it is lifted only while the header is parsed.
    """
    with _LIMIT_LOCK:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return reader(file)
        finally:
            Image.MAX_IMAGE_PIXELS = limit

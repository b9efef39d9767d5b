"""Walk the boxes of the ISO base media file format (ISO/IEC 14496-12), which holds AVIF, HEIC and Canon's CR3."""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO


@dataclass(frozen=True)
class Box:
    """A typed span of a file."""

    file: IO[bytes]
    kind: bytes  # four letters, or the 16 bytes of an extension's UUID
    start: int  # of its contents
    end: int

    @classmethod
    def whole(cls, file: IO[bytes]) -> "Box":
        return cls(file, b"", 0, file.seek(0, io.SEEK_END))

    def read(self) -> bytes:
        self.file.seek(self.start)
        return self.file.read(self.end - self.start)

    def children(self) -> Iterator["Box"]:
        """The boxes inside this one, up to the first that is damaged."""
        place = self.start + (4 if self.kind == b"meta" else 0)  # "meta" starts with a version and flags
        while place + 8 <= self.end:
            self.file.seek(place)
            size, kind = struct.unpack(">I4s", self.file.read(8))
            size = int.from_bytes(self.file.read(8), "big") if size == 1 else size or self.end - place
            kind = self.file.read(16) if kind == b"uuid" else kind
            if place + size < self.file.tell():
                return
            yield Box(self.file, kind, self.file.tell(), min(place + size, self.end))
            place += size

    def find(self, *kinds: bytes) -> "Box":
        """The box at the end of a path of kinds, or an empty one if there is none."""
        box = self
        for kind in kinds:
            box = next((child for child in box.children() if child.kind == kind), Box(self.file, b"", 0, 0))
        return box

"""Walk a shoot's folders, to any depth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..base.errors import FreeMEFError
from ..files.listing import Guard, Listing, PassedOver, UnlistedError, frames_in, unguarded
from .ledger import STATE

REPORT = "report"  # in the output folder
# Systems, cameras and editors keep thumbnails, deleted files or nothing readable in these.
_HOUSEKEEPING = (
    *("$RECYCLE.BIN", "System Volume Information", "lost+found", "__MACOSX", "@eaDir", "#recycle"),
    *("THMBNL", "CaptureOne"),
)


@dataclass(frozen=True)
class Folder:
    path: Path
    listing: Listing = field(default_factory=Listing)
    fault: str = ""  # why it cannot be listed


def folders_of(root: Path, output: Path, guard: Guard = unguarded) -> list[Folder]:
    """The root, and then the folders below it, the shallowest first. Each entry passes `guard` before it is opened."""
    if output.resolve() == root.resolve():
        raise FreeMEFError(f"Results cannot go into {root} beside the frames. Choose another folder.")
    listing = frames_in(root, guard)
    below = [folder for path in listing.folders for folder in _walk(path, [root.resolve()], output, guard)]
    return [Folder(root, listing), *sorted(below, key=lambda folder: len(folder.path.parts))]


def _walk(path: Path, above: Sequence[Path], output: Path, guard: Guard) -> Iterator[Folder]:
    def passed_over(reason: str) -> Listing:
        return Listing(passed_over=[PassedOver(path, reason)])

    real = path.resolve()
    if path.name in _HOUSEKEEPING:
        yield Folder(path, Listing(passed_over=[PassedOver(path, "it holds no photographs", is_routine=True)]))
        return
    if any(folder.is_relative_to(real) for folder in above):
        yield Folder(path, passed_over("it is a link to a folder that holds it"))
        return
    try:
        listing = frames_in(path, guard)
    except UnlistedError as error:
        yield Folder(path, fault=str(error))
        return
    inner = listing.folders
    if (path / STATE).exists():
        inner = [folder for folder in inner if folder.name != REPORT]
        listing = Listing() if real == output.resolve() else passed_over("it holds the results of a batch")
    elif real == output.resolve() and listing.frames:
        raise FreeMEFError(f"{output} is one of the brackets. Choose another folder for the results.")
    yield Folder(path, listing)
    for folder in inner:
        yield from _walk(folder, [*above, real], output, guard)

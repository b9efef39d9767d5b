"""Fuse one bracket."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..base.errors import FreeMEFError
from ..files.formats import check_targets
from ..files.listing import pictures_in
from ..sample import sample_paths
from .shared import add_shared_arguments, pipeline_from
from .terminal import progress_bar, quiet_decoders, say


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE", help="the exposures in any order, or their folder")
    add("--sample", action="store_true", help="fuse the rendered sample bracket instead")
    add(
        "-o",
        "--output",
        type=Path,
        action="append",
        required=True,
        metavar="OUT",
        help=".jpg, .png, .tif, .exr or .dng; may be repeated",
    )
    add_shared_arguments(parser)


@quiet_decoders()
def run(options: Namespace) -> None:
    if options.sample == bool(options.files):
        raise FreeMEFError("Give either the files to fuse or --sample.")
    files = sample_paths() if options.sample else [path for name in options.files for path in _expand(name)]
    pipeline = pipeline_from(options)
    mask = pipeline.settings.mask
    check_targets(options.output, [*files, mask] if mask else files, options.overwrite)
    with progress_bar() as progress:
        for notice in pipeline.run(files, options.output, progress).notices:
            say(notice)


def _expand(name: str) -> list[Path]:
    """A file, a folder's pictures, or a wildcard's matches, since Windows shells pass those on unexpanded."""
    path = Path(name)
    if path.is_dir():
        return pictures_in(path)
    return [path] if path.exists() or "**" in path.name else sorted(path.parent.glob(path.name)) or [path]

"""Fuse one bracket."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..base.errors import FreeMEFError
from ..files.formats import check_targets
from ..files.listing import frames_named
from ..sample import sample_paths
from .shared import add_shared_arguments, pipeline_from, save_preset
from .terminal import progress_bar, say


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


def run(options: Namespace) -> None:
    if options.sample == bool(options.files):
        raise FreeMEFError("Give either the files to fuse or --sample.")
    pipeline = pipeline_from(options)
    names = sample_paths() if options.sample else [path for name in options.files for path in _matches(name)]
    files, passed_over = frames_named(names)
    masks = [Path(mask) for mask in (pipeline.settings.mask, pipeline.look.area_mask) if mask]
    check_targets(options.output, [*files, *masks], options.overwrite)
    save_preset(pipeline, options)
    with progress_bar() as progress:
        for notice in (*passed_over, *pipeline.run(files, options.output, progress).notices):
            say(notice)


def _matches(name: str) -> list[Path]:
    """A path, or a wildcard's matches, since Windows shells pass those on unexpanded."""
    path = Path(name)
    is_wildcard = not os.path.lexists(path) and "**" not in path.name and any(sign in path.name for sign in "*?[")
    return (is_wildcard and sorted(path.parent.glob(path.name))) or [path]

"""Fuse each subfolder of a folder as one bracket."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import FreeMEFError
from ..files.formats import pictures_in
from ..progress import part
from .shared import Job, add_shared_arguments
from .terminal import progress_bar, say


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a bracket in DIR/NAME/ becomes OUTDIR/NAME.jpg")
    add("-o", "--output", type=Path, required=True, metavar="OUTDIR", help="where the results go")
    add("--format", default="jpg", help="any of jpg, png, tif and exr, as in jpg,exr (default %(default)s)")
    add_shared_arguments(parser)


def run(options: Namespace) -> None:
    job = Job(options)
    suffixes = ["." + name.strip(". ").lower() for name in options.format.split(",")]
    for suffix in suffixes:
        job.delivery.depth_of(Path(f"NAME{suffix}"))
    brackets = _brackets(options.folder, options.output)
    job.model  # noqa: B018 - a bad model is one error, not one for each bracket

    failed = 0
    with progress_bar() as progress:
        for done, folder in enumerate(brackets):
            targets = [options.output / (folder.name + suffix) for suffix in suffixes]
            try:
                step = part(progress, done / len(brackets), (done + 1) / len(brackets))
                outcome = " ".join(["done.", *job.run(pictures_in(folder), targets, step)])
            except FreeMEFError as error:
                failed += 1
                outcome = f"failed. {error}"
            say(f"[{done + 1}/{len(brackets)}] {folder.name}: {outcome}")
    if failed:
        raise FreeMEFError(f"{failed} of {len(brackets)} brackets failed.")


def _brackets(root: Path, output: Path) -> list[Path]:
    """The subfolders that hold pictures, less the one that results go to."""
    loose = pictures_in(root)
    folders = [p for p in sorted(root.iterdir()) if p.is_dir() and not p.name.startswith(".") and _may_hold_pictures(p)]
    if output.resolve() in [folder.resolve() for folder in folders]:
        inside = next(folder for folder in folders if folder.resolve() == output.resolve())
        folders.remove(inside)
        if not {picture.stem for picture in pictures_in(inside)} <= {folder.name for folder in folders}:
            raise FreeMEFError(f"{output} is one of the brackets. Choose another folder for the results.")
    if not folders:
        raise FreeMEFError(
            f"{root} has no subfolder with pictures. Put each bracket in its own, or use `freemef fuse`."
        )
    if loose:
        say(f"Pictures directly in {root} belong to no bracket and are left alone ({len(loose)}).")
    return folders


def _may_hold_pictures(folder: Path) -> bool:
    try:
        return bool(pictures_in(folder))
    except FreeMEFError:
        return True  # it fails, with its message, when its turn comes

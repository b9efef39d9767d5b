"""Fuse a whole shoot or card: each subfolder at any depth, and each bracket found among the loose files."""

from argparse import ArgumentParser, Namespace
from itertools import count
from pathlib import Path

from ..base.errors import FreeMEFError
from ..base.options import MASKING
from ..files.formats import parse_formats
from .shared import add_shared_arguments, pipeline_from, save_preset
from .terminal import printable, progress_bar, say


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a result is named after its subfolder, or its first shot")
    add("-o", "--output", type=Path, required=True, metavar="OUTDIR", help="where the results go")
    add("--format", default="jpg", help="any of jpg, png, tif, exr and dng, as in jpg,exr (default %(default)s)")
    add("--group", type=int, metavar="N", help="take the loose files N at a time, in the order of their names")
    add("--dry-run", action="store_true", help="print the grouping, and write nothing")
    add("--lock", action="store_true", help="keep the first bracket's exposure and look, for panoramas and time-lapses")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, whose workers see the same files")
    add_shared_arguments(parser, without=MASKING)


def run(options: Namespace) -> None:
    pipeline, suffixes = pipeline_from(options), parse_formats(options.format)
    from ..shoot.plan import plan_shoot

    plan = plan_shoot(options.folder, options.output, options.group)
    unused = plan.unused_lines()
    if options.dry_run:
        lines = [f"{b.name}: {b.fault or ', '.join(path.name for path in b.files)}" for b in plan.brackets]
        print("\n".join(map(printable, lines + unused)))
        return
    for line in unused:
        say(line)
    if not plan.brackets:
        raise FreeMEFError(f"{options.folder} holds only single shots. Use --group N if they are brackets after all.")
    from ..shoot.folders import REPORT
    from ..shoot.run import fuse_shoot

    save_preset(pipeline, options)
    numbers = count(1)
    with progress_bar() as progress:
        report = fuse_shoot(
            plan,
            options.output,
            pipeline,
            suffixes,
            overwrite=options.overwrite,
            lock=options.lock,
            scheduler=options.scheduler,
            progress=progress,
            on_outcome=lambda outcome: say(f"[{next(numbers)}/{len(plan.brackets)}] {outcome.line()}"),
        )
    say(f"The contact sheet and the report are in {options.output / REPORT}.")
    if report.failures:
        raise FreeMEFError(f"{len(report.failures)} of {len(plan.brackets)} brackets failed.")

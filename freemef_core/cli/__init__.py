"""The `freemef` command. Each subcommand imports the heavy libraries only once its arguments have been checked."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext

from .. import __version__
from ..base.errors import FreeMEFError, explaining_memory
from . import batch, demo, doctor, evaluate, fuse, train
from .terminal import escape_what_cannot_be_encoded, messages, say

COMMANDS = {"fuse": fuse, "batch": batch, "demo": demo, "train": train, "evaluate": evaluate, "doctor": doctor}
INTERRUPTED = 130  # the exit status that shells give after Ctrl-C
SWITCH_SECONDS, FULL_COLLECTION_AFTER = 3e-4, 200  # Python's own are 0.005 s and 10 collections of younger objects


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="freemef", description="Fuse exposures of one scene into one clean picture.")
    parser.add_argument("--version", action="version", version=f"freemef {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    escape_what_cannot_be_encoded()
    options = build_parser().parse_args(arguments)
    try:
        with messages(options.verbose) if "verbose" in options else nullcontext(), explaining_memory():
            options.run(options)
    except FreeMEFError as error:
        say(f"freemef: {error}")
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


def run_process() -> int:
    """`main`, with the settings that are right only for a process that is wholly ours."""
    # PyTorch's idle threads would spin, which takes the cores from our other threads and from other programs.
    # On Linux they still spin for a moment, since waking them for each of many small operations costs more.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ["OMP_WAIT_POLICY"] = "passive"
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's would too, and our matrices are small
    # Frames are loaded while PyTorch is imported. That import would keep the loading thread waiting for Python's lock,
    # and would spend a fifth of its time on full collections of garbage.
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.set_threshold(*gc.get_threshold()[:2], FULL_COLLECTION_AFTER)
    status = main()
    gc.freeze()  # or Python would go through all of PyTorch's objects again as it exits
    return status

"""The `freemef` command. Each subcommand imports the heavy libraries only once its arguments have been checked."""

import argparse
import gc
import os
from collections.abc import Sequence
from contextlib import nullcontext

from .. import __version__
from ..base.errors import FreeMEFError, explaining_memory
from . import batch, demo, doctor, evaluate, fuse, train
from .terminal import escape_what_cannot_be_encoded, messages, say

COMMANDS = {"fuse": fuse, "batch": batch, "demo": demo, "train": train, "evaluate": evaluate, "doctor": doctor}
INTERRUPTED = 130  # the exit status that shells give after Ctrl-C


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
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    status = main()
    gc.freeze()  # or Python would go through all of PyTorch's objects again as it exits
    return status

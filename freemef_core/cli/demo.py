"""Serve the browser demo."""

import importlib.util
from argparse import ArgumentParser, Namespace

from ..base.errors import FreeMEFError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, metavar="N", help="default: the first free one from 7860")
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        metavar="ADDRESS",
        help="default: 127.0.0.1, for this computer alone. With 0.0.0.0, anyone who can reach it may use the demo.",
    )


def run(options: Namespace) -> None:
    if not all(map(importlib.util.find_spec, ("gradio", "freemef_demo"))):
        raise FreeMEFError('The demo is not installed. In FreeMEF\'s folder, run: pip install ".[demo]"')
    importlib.import_module("freemef_demo.app").serve(options.port, options.host)

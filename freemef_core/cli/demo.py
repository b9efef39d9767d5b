"""Serve the browser demo on this computer."""

import importlib.util
from argparse import ArgumentParser, Namespace

from ..base.errors import FreeMEFError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, metavar="N", help="default: the first free one from 7860")


def run(options: Namespace) -> None:
    if not all(map(importlib.util.find_spec, ("gradio", "freemef_demo"))):
        raise FreeMEFError('The demo is not installed. In FreeMEF\'s folder, run: pip install ".[demo]"')
    importlib.import_module("freemef_demo.app").serve(options.port)

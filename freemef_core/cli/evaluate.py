"""Score results against target pictures with the same names."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .shared import add_verbose
from .terminal import printable


def add_arguments(parser: ArgumentParser) -> None:
    add_verbose(parser)
    add = parser.add_argument
    add("results", type=Path, metavar="RESULTS", help="a folder of results")
    add("targets", type=Path, metavar="TARGETS", help="a folder with a target for each; the extensions may differ")
    add("--lpips", action="store_true", help="also LPIPS, which needs the lpips package")
    add("--json", action="store_true", help="print one object, whose psnr and ssim are the means")


def run(options: Namespace) -> None:
    from ..training.evaluation import evaluate

    scores = evaluate(options.results, options.targets, options.lpips)
    means = {
        metric: sum(row[metric] for row in scores.values()) / len(scores) for metric in next(iter(scores.values()))
    }
    if options.json:
        print(json.dumps({**means, "files": scores}))
        return
    width = max(4, *map(len, scores))
    print(" " * width + "".join(f"{metric.upper():>10}" for metric in means))
    for name, row in (*scores.items(), ("mean", means)):
        print(printable(name).ljust(width) + "".join(f"{value:10.4f}" for value in row.values()))

"""Time each feature through each front end, and print a table.

    python benchmarks/features.py DARK.jpg MIDDLE.jpg BRIGHT.jpg [--megapixels 24] [--comfyui PORT] [--only python,...]

Python and the command go from files to a saved picture. ComfyUI and the demo have fused the bracket with defaults, and
are timed from the change to the saved picture. The demo's server is called without its page. Each time is of one run.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
from copies import resized
from freemef_demo.actions import Actions
from freemef_demo.controls import DELIVERY, FUSION, LOOK, shown_for
from gradio.utils import get_upload_folder
from served import LOAD, RESTORE, SAVE, TONE, ComfyUI
from speed import best, fusing, process

import freemef_core as freemef
from freemef_core.base.options import Settings
from freemef_core.files.formats import FORMATS
from freemef_core.pipeline import Pipeline

Options = dict[str, Any]
Timer = Callable[[Options], float]

PAINTED = "painted"  # stands for a mask that is white in the middle of the picture
FEATURES: dict[str, Options] = {
    "Defaults": {},
    "`denoise` 2": {"denoise": 2},
    "An area from one frame": {"mask": PAINTED},
    "The `interior` look": {"name": "interior"},
    "The `night` look": {"name": "night"},
    "Six tone controls": dict.fromkeys(("window_pull", "blacks", "whites", "clarity", "strength", "vibrance"), 0.5),
    "Sharpening": {"sharpening": 0.5},
    "White balance from a point": {"white_balance": "0.5,0.5"},
    "Fringe removal": {"remove_fringes": True},
    "An area's own exposure": {"area_mask": PAINTED},
    "Adobe RGB": {"colour_space": "adobe-rgb"},
    "Ultra HDR": {"gain_map": True},
}


def tables(options: Options, mask: Path) -> tuple[Any, ...]:
    values: Options = {name: mask if value == PAINTED else value for name, value in options.items()}
    kinds = Settings, freemef.Look, freemef.Delivery
    return tuple(kind(**{row.name: values[row.name] for row in kind.options() if row.name in values}) for kind in kinds)


def format_of(options: Options) -> str:
    return next(name for name, (_, delivery) in FORMATS.items() if delivery.gain_map == ("gain_map" in options))


def python(files: list[Path], mask: Path, port: int) -> Timer:
    model, out = freemef.load_model(), mask.with_name("out.jpg")
    return lambda options: best(partial(Pipeline(*tables(options, mask), model).run, files, [out]), 1)  # type: ignore[call-arg,arg-type]


def command(files: list[Path], mask: Path, port: int) -> Timer:
    def flags(options: Options) -> Iterator[str]:
        for table in tables(options, mask):
            for row in (row for row in table.options() if row.name in options):
                yield f"--{row.flag_name.replace('_', '-')}" + f"={getattr(table, row.name)}" * (row.kind is not bool)

    return lambda options: float(process(fusing(files, mask.parent, *flags(options)), runs=1).split()[0])


def comfyui(files: list[Path], mask: Path, port: int) -> Timer:
    host = ComfyUI(port)
    loader = {"class_type": "LoadImageMask", "inputs": {"image": host.uploaded([mask]), "channel": "red"}}
    plain: dict[str, Options] = {LOAD: {"files": host.uploaded(files)}}

    def timed(options: Options) -> float:
        changes: dict[str, Options] = {
            **plain,
            "mask": loader,
            RESTORE: {},
            TONE: {},
            SAVE: {"format": format_of(options)},
        }
        for node, table in zip((RESTORE, TONE, SAVE), tables(options, mask), strict=True):
            for row in (row for row in table.options() if row.name in options and row.name != "gain_map"):
                changes[node][row.widget_name] = ["mask", 0] if options[row.name] == PAINTED else options[row.name]
        seconds = best(partial(host.run, changes), 1)
        if changes[RESTORE]:
            host.run(plain)
        return seconds

    return timed


def demo(files: list[Path], mask: Path, port: int) -> Timer:
    actions, names = Actions(str), [row.widget_name for row in (*FUSION, *DELIVERY, *LOOK)]
    stroke = {"file": str(files[1]), "radius": 0.15, "points": [[0.4, 0.5], [0.6, 0.5]]}

    def timed(options: Options) -> float:
        settings, look, delivery = tables(options, mask)
        controls = dict(
            zip(
                names,
                shown_for(freemef.Preset(replace(settings, mask=None), replace(look, area_mask=None), delivery))[0],
                strict=True,
            )
        )
        state = {
            "files": list(map(str, files)),
            "shown": str(files[0]),
            "controls": controls | {"format": format_of(options)},
            "references": [],
            "strokes": [
                stroke | {"kind": kind}
                for name, kind in (("mask", "frame"), ("area_mask", "exposure"))
                if name in options
            ],
        }
        started = time.perf_counter()
        for want in ("picture", "file"):
            while "done" in (answer := actions.answer({"want": want, "tab": "", "state": state})):
                pass
            if "error" in answer:
                raise RuntimeError(answer["error"])
        return time.perf_counter() - started

    return timed


FRONT_ENDS = {front_end.__name__: front_end for front_end in (python, command, comfyui, demo)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--megapixels", type=float, default=24)
    parser.add_argument("--comfyui", type=int, default=8188)
    parser.add_argument("--only", default=",".join(FRONT_ENDS))
    arguments = parser.parse_args()
    Path(get_upload_folder()).mkdir(parents=True, exist_ok=True)  # the demo opens no file outside it
    with TemporaryDirectory(dir=get_upload_folder()) as scratch:
        frames = resized(arguments.files, Path(scratch), len(arguments.files), arguments.megapixels, deep=False)
        height, width = freemef.load_exposure_stack(frames[:1]).size
        painted = cv2.circle(np.zeros((height, width), np.uint8), (width // 2, height // 2), height // 4, (255,), -1)
        cv2.imwrite(str(mask_file := Path(scratch, "mask.png")), painted)
        timers = {name: FRONT_ENDS[name](frames, mask_file, arguments.comfyui) for name in arguments.only.split(",")}
        print(f"| {arguments.megapixels} MP | {' | '.join(timers)} |\n| --- |{' --- |' * len(timers)}")
        for feature, chosen in FEATURES.items():
            print(f"| {feature} | {' | '.join(f'{timer(chosen):.1f} s' for timer in timers.values())} |", flush=True)

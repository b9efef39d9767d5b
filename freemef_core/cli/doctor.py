"""Print versions, the device and a test run, to paste into a bug report."""

import platform
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from importlib import import_module, metadata

from .. import __version__
from ..base.errors import FreeMEFError
from ..base.options import DEVICES, Settings

# Each library's module, and the packages that may provide it.
LIBRARIES = {
    "torch": ["torch"],
    "numpy": ["numpy"],
    "cv2": ["opencv-python-headless", "opencv-python", "opencv-contrib-python-headless", "opencv-contrib-python"],
    "PIL": ["pillow"],
    **{name: [name] for name in ("imagecodecs", "tifffile", "simplejpeg", "rawpy", "lensfunpy", "OpenEXR")},
    **{name: [name] for name in ("safetensors", "einops", "psutil")},
}
GIGABYTE = 1e9


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", metavar="|".join(DEVICES), help="the device to try; default: auto")


def run(options: Namespace) -> None:
    print(f"FreeMEF {__version__}\nPython {platform.python_version()} on {platform.platform()}")
    broken = [module for module in LIBRARIES if not _show_library(module)]
    if broken:
        raise FreeMEFError(f"Python cannot import {', '.join(broken)}. Install FreeMEF again, as docs/install.md says.")
    for line in _device_lines(options.device):
        print(line, flush=True)  # what is known so far must survive a driver's crash


def _show_library(module: str) -> bool:
    """Print its line, and say whether it imports."""
    found = [f"{name} {each.version}" for name in LIBRARIES[module] for each in metadata.distributions(name=name)]
    line = ", ".join(dict.fromkeys(found)) or module
    try:
        import_module(module)
    except Exception as error:  # a binary that does not suit the system or NumPy may raise anything
        print(f"{line} does not import: {type(error).__name__}: {' '.join(str(error).split())}", flush=True)
        return False
    print(line, flush=True)
    return True


def _device_lines(asked: str) -> Iterator[str]:
    import psutil
    import torch

    from ..device.choice import describe, gpus, idle_card_advice
    from ..device.memory import free_bytes
    from ..pipeline import Pipeline
    from ..sample import sample_paths
    from ..stages.self_check import checked_choice, self_check

    memory, found = psutil.virtual_memory(), [describe(gpu) for gpu in gpus()]
    yield f"Memory: {memory.available / GIGABYTE:.1f} of {memory.total / GIGABYTE:.1f} GB free"
    yield f"PyTorch: build {torch.__version__}, CPU threads: {torch.get_num_threads()}"
    yield f"GPUs: {', '.join(found) or 'PyTorch finds none'}"
    choice = checked_choice(asked)
    if choice.device.type == "cpu":
        why = "it was asked for" if asked == "cpu" else "no GPU can be used" if found else "there is no GPU"
        yield f"Device: cpu, because {why}"
        yield "Self-check: not needed on a CPU"
    else:
        why = "it is the first GPU that works" if asked == "auto" else "it was asked for"
        yield f"Device: {describe(choice.device)}, because {why}; {free_bytes(choice.device) / GIGABYTE:.1f} GB free"
        yield f"Self-check: {self_check(choice.device).finding}"
    yield from filter(None, [*choice.notices, idle_card_advice()])

    pipeline = Pipeline(Settings(device=choice.device))
    for which in ("first", "second"):
        started = time.perf_counter()
        result = pipeline.fuse(sample_paths())
        pipeline.tone(result)
        yield f"Sample, {which} run: {time.perf_counter() - started:.2f} s"
        yield from result.notices

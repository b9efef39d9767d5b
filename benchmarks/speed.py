"""Time FreeMEF beside OpenCV and Hugin on one bracket, and print the figures as tables.

    python benchmarks/speed.py DARK.jpg MIDDLE.jpg BRIGHT.jpg [--only rivals,busy,loaded,stages,formats,...]

Each time is the best of a few runs. Hugin needs align_image_stack and enfuse on the PATH.
"""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import peer
import psutil
import rawpy
import torch
from copies import in_format, resaved, resized

import freemef_core as freemef
from freemef_core.device.compute import pick_device
from freemef_core.files.formats import FORMATS
from freemef_core.models.paper.network import PictureNetwork
from freemef_core.models.storage import save_model
from freemef_core.stages.edit import with_edit

Rows = Iterator[tuple[str, str]]

PYTHON = sys.executable
FREEMEF = PYTHON, "-m", "freemef_core"
PEER = Path(__file__).with_name("peer.py")
AUTHORS_TFLOP_PER_MP = 1.27


def best(work: Callable[[], object], runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return min(times)


def process(*commands: Sequence[object], runs: int = 2) -> str:
    """The time and peak memory of whole processes, one after another."""
    peak = 0

    def run() -> None:
        nonlocal peak
        for command in commands:
            child = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            while child.poll() is None:
                with suppress(psutil.Error):
                    peak = max(peak, child.memory_info().rss)
                time.sleep(0.01)
            if child.returncode:
                raise subprocess.CalledProcessError(child.returncode, child.args)

    return f"{best(run, runs):.2f} s, {peak / 1e9:.2f} GB"


def fusing(files: Sequence[Path], folder: Path, *options: object) -> list[object]:
    return [*FREEMEF, "fuse", *files, "-o", folder / "out.jpg", "--overwrite", *options]


def rivals(files: list[Path], folder: Path) -> Rows:
    out = folder / "out.jpg"
    yield "OpenCV AlignMTB + Mertens", process([PYTHON, PEER, out, *files])
    if shutil.which("align_image_stack") and shutil.which("enfuse"):
        aligned = [folder / f"aligned{i:04}.tif" for i in range(len(files))]
        commands = ["align_image_stack", "-a", folder / "aligned", *files], ["enfuse", "-o", out, *aligned]
        yield "align_image_stack + enfuse", process(*commands, runs=1)
    yield "`freemef fuse`", process(fusing(files, folder))
    yield "`import torch, cv2`", process([PYTHON, "-c", "import torch, cv2"])
    yield "`freemef --help`", process([*FREEMEF, "--help"])
    for number in range(6):
        (folder / "shoot" / str(number)).mkdir(parents=True)
        for file in files:
            shutil.copy(file, folder / "shoot" / str(number))
    yield (
        "`freemef batch`, six brackets",
        process([*FREEMEF, "batch", folder / "shoot", "-o", folder / "batch"], runs=1),
    )


def busy(files: list[Path], folder: Path) -> Rows:
    """Beside two programs that each want a whole core."""
    others = [psutil.Popen([PYTHON, "-c", "while True: pass"]) for _ in range(2)]
    try:
        yield "OpenCV AlignMTB + Mertens", process([PYTHON, PEER, folder / "out.jpg", *files], runs=1)
        yield "`freemef fuse`", process(fusing(files, folder))
    finally:
        for other in others:
            other.kill()


def loaded(files: list[Path], folder: Path) -> Rows:
    """From files to a saved JPEG, with the libraries imported. FreeMEF and its peer take turns."""
    out, model = folder / "out.jpg", freemef.load_model()

    def beside_peer(bracket: list[Path], *read: Callable[[str], object]) -> str:
        ours = lambda: freemef.save(freemef.fuse_linear(bracket, model=model), out)  # noqa: E731
        theirs = partial(peer.fuse, str(out), list(map(str, bracket)), *read)
        own, other = map(min, zip(*((best(ours, 1), best(theirs, 1)) for _ in range(5)), strict=True))
        return f"{own:.2f} s, {own / other:.2f} of OpenCV's {other:.2f} s"

    yield "JPEG", beside_peer(files)
    yield "Bayer DNG", beside_peer(in_format(files, folder, "Bayer DNG"), lambda name: rawpy.imread(name).postprocess())


def stages(files: list[Path], folder: Path) -> Rows:
    model, stack = freemef.load_model(), freemef.load_exposure_stack(files)
    fused = freemef.align_rssm(stack, model)
    result = freemef.guided_restore(fused)
    preview = result.shrunk(1400)
    steps: dict[str, Callable[[], object]] = {
        "load_exposure_stack": lambda: freemef.load_exposure_stack(files),
        "align_rssm": lambda: freemef.align_rssm(stack, model),
        "align_rssm, without the CPU's alignment": lambda: freemef.align_rssm(stack, model, align=False),
        "guided_restore": lambda: freemef.guided_restore(fused),
        "tone_map": lambda: freemef.tone_map(result, dtype="uint8"),
        "tone_map, 1400 px preview": lambda: freemef.tone_map(preview, "interior", dtype="uint8"),
    }
    for name, step in steps.items():
        yield name, f"{best(step):.2f} s"
    darkened = freemef.tone_map(result, freemef.Look(exposure=-0.3))
    yield "Put Edit Back, with every pixel changed", f"{best(partial(with_edit, result, darkened), 1):.2f} s"


def formats(files: list[Path], folder: Path) -> Rows:
    for name, copies in resaved(files, folder):
        yield f"Load {name}", f"{best(partial(freemef.load_exposure_stack, copies), 1):.2f} s"
        if name == "Bayer DNG":
            yield f"`freemef fuse`, {name} to JPEG", process(fusing(copies, folder), runs=1)
    result = freemef.fuse_linear(files)
    for name, (suffix, delivery) in FORMATS.items():
        yield (
            f"Save {name}",
            f"{best(partial(freemef.save, result, folder / f'out{suffix}', delivery=delivery), 1):.2f} s",
        )


def scaling(files: list[Path], folder: Path) -> Rows:
    for count, megapixels, deep in ((3, 0.24, False), (3, 2.4, False), (30, 2.4, False), (9, 24, False), (9, 60, True)):
        copies = resized(files, folder, count, megapixels, deep)
        yield f"{count} x {megapixels} MP{', 16-bit TIFF' * deep}", process(fusing(copies, folder), runs=1)


def authors(files: list[Path], folder: Path) -> Rows:
    """Weights do not change the time, so they are untrained ones."""
    save_model(PictureNetwork(as_released=True).state_dict(), path := folder / "authors.safetensors", {})
    device, model = pick_device(), freemef.load_model(path)
    megapixels = 0.5 if device.type == "cpu" else 1.5
    copies, matrix = resized(files, folder, 3, megapixels, deep=False), torch.rand(2048, 2048, device=device)
    rate = 2 * 2048**3 / best(lambda: matrix @ matrix, 5)
    seconds = best(lambda: freemef.fuse_linear(copies, model=model, align=False, precision="float32"), 2) / megapixels
    yield "`torch.matmul`", f"{rate / 1e9:.0f} GFLOP/s"
    yield "Three frames", f"{seconds:.2f} s/MP, {seconds * rate / AUTHORS_TFLOP_PER_MP / 1e12:.2f} times its arithmetic"
    for size in (0.5, 2):
        command = fusing(resized(files, folder, 3, size, deep=False), folder, "--model", path)
        yield f"Whole process, 3 x {size} MP", process(command, runs=1)


SECTIONS = {section.__name__: section for section in (rivals, busy, loaded, stages, formats, scaling, authors)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--only", default=",".join(SECTIONS))
    options = parser.parse_args()
    print(f"{pick_device()}, {torch.get_num_threads()} threads, PyTorch {torch.__version__}")
    for section in options.only.split(","):
        print(f"\n| {section} | |\n| --- | --- |")
        with TemporaryDirectory() as scratch:
            for row in SECTIONS[section](options.files, Path(scratch)):
                print("| {} | {} |".format(*row), flush=True)

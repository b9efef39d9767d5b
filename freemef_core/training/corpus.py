"""Rendered brackets, aligned once by the product's own alignment and kept on disk."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import torch
from safetensors.numpy import save
from tqdm import tqdm

from ..alignment.bracket import align_bracket, aligned_previews
from ..alignment.warp import covered, positions, sample
from ..base.errors import FreeMEFError
from ..files.atomic import replacing
from ..files.exr import read_exr
from ..files.header import explained
from ..image.frame import shrink
from ..models.bundled.merge import noise_tables
from ..photometry.calibrate import recalibrated
from ..photometry.encoding import frame_of_picture
from ..photometry.noise import measure_noise
from ..photometry.response import STANDARD_RENDERING
from ..stages.calibration import calibrated_stack
from .processes import ALONE, Processes
from .render import Rendered, render_random

VERSION = 3  # of the files' contents. It is in their names, so a run that holds older ones renders its own
SIZE = (256, 384)
# Large frames are shrunk for the network, and merged and restored at full size.
LARGE_SIZE, LARGE_SCALE, LARGE_EVERY = (192, 192), 3, 3
RAW_CLIP = 0.97


def build_corpus(radiance: Path, folder: Path, count: int, seed: int, processes: Processes = ALONE) -> list[Path]:
    """Render this process's share of the brackets that the folder lacks. Each depends on its number and the seed."""
    paths = [folder / f"v{VERSION}-{seed}-{number:06}.safetensors" for number in range(count)]
    missing = [
        number for number, path in enumerate(paths) if number % processes.size == processes.rank and not path.exists()
    ]
    if not missing:
        return paths
    maps = read_maps(radiance)

    def make(number: int) -> None:
        (height, width), scale = (SIZE, 1) if number % LARGE_EVERY else (LARGE_SIZE, LARGE_SCALE)
        rendered = render_random(np.random.default_rng([seed, number]), maps, (height * scale, width * scale))
        with replacing(paths[number]) as draft:
            draft.write_bytes(
                save({name: np.ascontiguousarray(array) for name, array in _aligned(rendered, scale).items()})
            )

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for _ in tqdm(pool.map(make, missing), "Rendering", len(missing), unit="bracket", disable=None):
            pass
    return paths


def read_maps(folder: Path) -> Sequence[np.ndarray]:
    readers = {".exr": read_exr, ".hdr": lambda path: imagecodecs.rgbe_decode(path.read_bytes())}
    maps = []
    for path in sorted(folder.glob("[!.]*")):
        if read := readers.get(path.suffix.lower()):
            with explained(path):
                maps.append(np.nan_to_num(read(path), posinf=6e4).clip(0))
    if not maps:
        raise FreeMEFError(f"{folder} holds no .exr or .hdr files. Give a folder of HDR scenes.")
    return maps


def _aligned(rendered: Rendered, scale: int) -> dict[str, np.ndarray]:
    """What fusing knows of the bracket by the time that the network runs, and the true radiance.

    An array's first axis is the frame, dark to bright, if it has one. The next is the warp: camera, then dense.
    """
    camera, previews = rendered.camera, [shrink(pixels, scale) for pixels in rendered.frames]
    small = [frame_of_picture("", pixels) for pixels in previews]
    if camera.is_raw:
        small = [replace(frame, clip=RAW_CLIP * frame.clip, rendering=STANDARD_RENDERING) for frame in small]
    stack = calibrated_stack(small, previews, tuple(rendered.stops)).with_reference(rendered.stops.index(0))
    alignments = align_bracket(stack)
    stack = recalibrated(stack, *aligned_previews(stack, alignments))
    frames = [replace(frame, pixels=pixels) for frame, pixels in zip(stack.frames, rendered.frames, strict=True)]
    noises = measure_noise(frames, [alignment.camera for alignment in alignments], scale)
    # A recovered curve may put white elsewhere than the true one does, which changes only the unit of light.
    unit = np.median((frames[stack.reference].table[1] / camera.table().clip(1e-9))[len(camera.table()) // 4 :])
    fields = [(alignment.camera, alignment.dense) for alignment in alignments]
    places = np.array([[positions(field) for field in both] for both in fields])
    arrays = {
        "previews": np.array([[sample(p, where) for where in both] for p, both in zip(previews, places, strict=True)]),
        "valid": np.array([covered(previews[0].shape, a) & covered(previews[0].shape, b) for a, b in places]),
        "flow_length": np.array([alignment.flow_length() for alignment in alignments], np.float16),
        "radiance": (unit * rendered.radiance).clip(0, 6e4).astype(np.float16),
        "moved": rendered.moved[::scale, ::scale],
        "stops": np.array(stack.stops, np.float32),
        "reference": np.array([stack.reference]),
        "tables": np.array([frame.table for frame in frames], np.float32),
        "clips": np.array([frame.clip for frame in frames], np.float32),
        "noise": noise_tables(frames, noises),
        "scale": np.array([scale]),
    }
    if scale > 1:
        full = ([positions(scale * cv2.resize(field, None, fx=scale, fy=scale)) for field in both] for both in fields)
        arrays["details"] = np.array(
            [[sample(f.pixels, at) for at in both] for f, both in zip(frames, full, strict=True)]
        )
    return arrays

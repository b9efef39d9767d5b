"""Rendered brackets, aligned once by the product's own alignment and kept on disk."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import imagecodecs
import numpy as np
from safetensors.numpy import save
from tqdm import tqdm

from ..alignment.bracket import align_bracket
from ..alignment.warp import covered, positions, sample
from ..base.errors import FreeMEFError
from ..device.pixels import soften
from ..files.atomic import replacing
from ..files.exr import read_exr
from ..files.header import explained
from ..image.frame import ExposureStack, Frame, shrink
from ..photometry.calibrate import CLIP_MARGIN
from .render import Rendered, render_random
from .team import ALONE, Team

SIZE = (256, 384)
# Large frames are shrunk for the network but merged at full size. Keeping the centre pixel of each
# block as its detail teaches that at no extra cost, which takes an odd scale.
LARGE_SIZE, LARGE_SCALE, LARGE_EVERY = (192, 256), 3, 5


def build_corpus(radiance: Path, folder: Path, count: int, seed: int, team: Team = ALONE) -> list[Path]:
    """Render this process's share of the brackets that the folder lacks. Each depends on its number and the seed."""
    paths = [folder / f"{seed}-{number:06}.safetensors" for number in range(count)]
    missing = [number for number, path in enumerate(paths) if number % team.size == team.rank and not path.exists()]
    if not missing:
        return paths
    maps = _read_maps(radiance)

    def make(number: int) -> None:
        (height, width), scale = (SIZE, 1) if number % LARGE_EVERY else (LARGE_SIZE, LARGE_SCALE)
        rendered = render_random(np.random.default_rng([seed, number]), maps, (height * scale, width * scale))
        with replacing(paths[number]) as draft:
            draft.write_bytes(
                save({name: np.ascontiguousarray(array) for name, array in _aligned(rendered, scale).items()})
            )

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for _ in tqdm(pool.map(make, missing), "Rendering", len(missing), unit="bracket", disable=None):
            pass
    return paths


def _read_maps(folder: Path) -> Sequence[np.ndarray]:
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
    """Arrays whose first axis is the frame, if they have one, and whose next is the warp: camera, then dense."""
    table, reference = rendered.camera.table(), rendered.stops.index(0)
    clip = np.full(3, table[round(255 * (1 - CLIP_MARGIN))])
    frames = tuple(Frame("", pixels, np.tile(table, (3, 1)), clip) for pixels in rendered.frames)
    previews = tuple(shrink(pixels, scale) for pixels in rendered.frames)
    alignments = align_bracket(ExposureStack(frames, previews, tuple(rendered.stops), reference, None))
    places = np.array([[positions(a.camera), positions(a.dense)] for a in alignments])
    centres = np.s_[scale // 2 :: scale, scale // 2 :: scale]
    arrays = {
        "previews": np.array([[sample(p, where) for where in both] for p, both in zip(previews, places, strict=True)]),
        "valid": np.array([covered(previews[0].shape, a) & covered(previews[0].shape, b) for a, b in places]),
        "parting": np.array([a.parting() for a in alignments], np.float16),
        "softened": soften(rendered.frames[reference])[centres],
        "radiance": rendered.radiance[centres].clip(0, 6e4).astype(np.float16),
        "moved": rendered.moved[centres],
        "stops": np.array(rendered.stops, np.float32),
        "table": table,
        "clip": clip,
        "scale": np.array([scale], np.float32),
    }
    if scale > 1:
        full = zip(rendered.frames, places * scale + scale // 2, strict=True)
        arrays["details"] = np.array([[sample(pixels, where) for where in both] for pixels, both in full])
    return arrays

"""Brackets with a target picture each, in the authors' layout."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ..base.errors import FreeMEFError
from ..files.header import read_header
from ..files.listing import pictures_in
from ..files.read import read_frames
from ..image.frame import unit_values

SUPPORTS = 1, 2, 4


@dataclass(frozen=True)
class Pair:
    frames: list[Path]
    target: Path  # has the geometry of the middle frame by brightness


def find_pairs(brackets: Path, targets: Path, crop: int) -> list[Pair]:
    """Each subfolder of `brackets` with the picture of the same name in `targets`. Faults show now, not hours in."""
    named = {path.stem: path for path in pictures_in(targets)}
    pairs = []
    for folder in sorted(path for path in brackets.glob("*") if path.is_dir() and not path.name.startswith(".")):
        if folder.name not in named:
            raise FreeMEFError(f"{targets} has no picture named {folder.name}. Add it, or move that bracket away.")
        pairs.append(Pair(pictures_in(folder), named[folder.name]))
        sizes = {tuple(sorted(read_header(path).size)) for path in (*pairs[-1].frames, pairs[-1].target)}
        if len(pairs[-1].frames) < 2 or len(sizes) > 1 or min(sizes.pop()) < crop:
            raise FreeMEFError(
                f"{folder} needs two or more frames of its target's size, at least {crop} pixels each way."
            )
    if not pairs:
        raise FreeMEFError(f"{brackets} has no subfolders. Give a folder with one for each bracket.")
    return pairs


def draw_pairs(rng: Generator, pairs: list[Pair], size: int, side: int) -> Tensor:
    """Crops shaped (pictures, size, 3, side, side): the target, the reference, then supports dark to bright."""
    count = rng.choice([n for n in SUPPORTS if any(len(pair.frames) > n for pair in pairs)])
    usable = [pair for pair in pairs if len(pair.frames) > count]
    crops = [_crop(rng, usable[i], count, side) for i in rng.integers(len(usable), size=size)]
    return torch.from_numpy(np.stack(crops, 1)).permute(0, 1, 4, 2, 3)


def _crop(rng: Generator, pair: Pair, supports: int, side: int) -> np.ndarray:
    target, *frames = (frame.pixels for frame in read_frames([pair.target, *pair.frames]))
    frames.sort(key=lambda pixels: unit_values(pixels[::4, ::4]).mean())
    reference = frames.pop(len(frames) // 2)
    chosen = [target, reference, *(frames[i] for i in sorted(rng.choice(len(frames), supports, replace=False)))]
    top, left = rng.integers(np.subtract(target.shape[:2], side - 1))
    crops = np.stack([unit_values(pixels[top : top + side, left : left + side]) for pixels in chosen])
    return np.rot90(crops[:, :: rng.choice([-1, 1])], int(rng.integers(4)), (1, 2))

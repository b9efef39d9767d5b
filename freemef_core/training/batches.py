"""Draw batches of crops from the corpus."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from numpy.random import Generator
from torch import Tensor

from ..image.frame import look_up
from ..models.bundled.exposure import Exposure
from ..models.bundled.merge import merge_order
from ..models.bundled.network import Views

WHOLE_SHARE = 0.75  # of the batches keep every frame; the others keep a random few
TEXTURE_SHARE = 0.2  # of the crops get grain, and as many get stars
MOVING_SHARE = 0.6  # of the crops are centred near something that moved


@dataclass(frozen=True, eq=False)
class Batch:
    """Lists are in `merge_order`."""

    previews: list[Views]  # what the network sees
    details: list[Views]  # what is merged: the same, or the `window` of them at full size if the frames are larger
    window: slice  # the rows and columns of the previews that the details show
    noise: list[Tensor]  # see `noise_tables`
    scale: int  # full size over working size
    least_gain: Tensor
    radiance: Tensor
    texture: Tensor  # see `_fine_texture`


class Batches:
    def __init__(self, paths: Sequence[Path], device: torch.device) -> None:
        self.device = device
        self.kinds = [
            (len(stored["stops"]), int(stored["scale"])) for stored in map(safetensors.torch.load_file, paths)
        ]
        self.of_kind = defaultdict(list)
        for path, kind in zip(paths, self.kinds, strict=True):
            self.of_kind[kind].append(path)

    def draw(self, rng: Generator, size: int, side: int) -> Batch:
        """`size` square crops of brackets with equally many frames and one scale."""
        count, scale = kind = self.kinds[rng.integers(len(self.kinds))]
        kept = count if rng.random() < WHOLE_SHARE else int(rng.integers(2, count + 1))
        window, paths = slice(0, side) if scale == 1 else slice(side // 4, 3 * side // 4), self.of_kind[kind]
        crops = [_crop(rng, paths[i], kept, side, window) for i in rng.integers(len(paths), size=size)]
        stacked = {name: torch.from_numpy(np.stack([crop[name] for crop in crops])) for name in crops[0]}
        return _batch({name: maps.to(self.device).float() for name, maps in stacked.items()}, window, scale)


def _crop(rng: Generator, path: Path, count: int, side: int, window: slice) -> dict[str, np.ndarray]:
    # The file is memory-mapped, so only the crop is read.
    stored = {name: tensor.numpy() for name, tensor in safetensors.torch.load_file(path).items()}
    moved, scale = stored["moved"], stored["scale"].item()
    order = np.array(merge_order(len(stored["stops"]), stored["reference"].item()))
    frames = order[[0, *np.sort(rng.choice(len(order) - 1, count - 1, replace=False)) + 1]]
    movers = np.argwhere(moved[::8, ::8]) * 8
    if len(movers) and rng.random() < MOVING_SHARE:
        centre = rng.choice(movers) + rng.normal(0, side / 5, 2)
    else:
        centre = rng.random(2) * moved.shape
    corner = np.clip(centre - side / 2, 0, np.subtract(moved.shape, side)).astype(int)
    small = tuple(slice(start, start + side) for start in corner)
    full = tuple(slice((start + window.start) * scale, (start + window.stop) * scale) for start in corner)
    flips, transposed = tuple(axis for axis in (-1, -2) if rng.random() < 0.5), rng.random() < 0.3

    def posed(maps: np.ndarray) -> np.ndarray:
        return np.flip(maps.swapaxes(-1, -2) if transposed else maps, flips)

    def light(name: str, box: tuple[slice, ...]) -> np.ndarray:
        return posed(np.array([[look_up(stored["tables"][i], warp[box]) for warp in stored[name][i]] for i in frames]))

    return {
        "previews": light("previews", small),
        **({"details": light("details", full)} if scale > 1 else {}),
        "radiance": posed(np.moveaxis(stored["radiance"][full], -1, 0)),
        **{name: posed(np.array([stored[name][i][small][None] for i in frames])) for name in ("valid", "flow_length")},
        "texture": _fine_texture(rng, (window.stop - window.start) * scale),
        "clips": stored["clips"][frames, :, None, None],
        "noise": stored["noise"][frames],
        "gains": np.exp2(stored["stops"][frames, None, None, None]),
    }


def _fine_texture(rng: Generator, side: int) -> np.ndarray:
    """Grain and stars that are sharper than the renderer's lens allows, as a relative change in light.

    It is added to the merge and to the truth alike, so the restorer learns to leave whatever stands above the noise.
    """
    stops = np.zeros((1, side, side), np.float32)
    if rng.random() < TEXTURE_SHARE:
        stops += rng.standard_normal(stops.shape) * 2 ** rng.uniform(-5, -2)
    if rng.random() < TEXTURE_SHARE:
        stops += (rng.random(stops.shape) < 0.01) * rng.uniform(0, 3, stops.shape)
    return np.exp2(stops) - 1


def _batch(crops: dict[str, Tensor], window: slice, scale: int) -> Batch:
    least_gain = crops["gains"].amin(1)

    def views(lights: Tensor, valids: Tensor) -> list[Views]:
        found = []
        columns = lights, crops["clips"], crops["gains"], valids, crops["flow_length"]
        for light, clip, gain, valid, flow_length in zip(*(x.unbind(1) for x in columns), strict=True):
            camera, dense = (Exposure.of(warp, clip, gain, valid) for warp in light.unbind(1))
            found.append(Views(camera, dense, flow_length, (gain == least_gain).float()))
        return found

    details = previews = views(crops["previews"], crops["valid"])
    if scale > 1:
        valid = crops["valid"][..., window, window].repeat_interleave(scale, -1).repeat_interleave(scale, -2)
        details = views(crops["details"], valid)
    return Batch(
        previews,
        details,
        window,
        list(crops["noise"].unbind(1)),
        scale,
        least_gain,
        crops["radiance"],
        crops["texture"],
    )

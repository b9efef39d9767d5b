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

from ..models.bundled.merge import Exposure
from ..models.bundled.network import Views


@dataclass(frozen=True, eq=False)
class Batch:
    """Lists have the reference first, then the supports dark to bright."""

    previews: list[Views]  # what the network sees
    details: list[Views]  # what is merged: the same, unless the frames were larger than the working size
    softened: Exposure
    clip: Tensor
    scale: Tensor
    least_gain: Tensor
    radiance: Tensor


class Batches:
    def __init__(self, paths: Sequence[Path], device: torch.device) -> None:
        self.paths, self.device = paths, device
        self.counts = [len(safetensors.torch.load_file(path)["stops"]) for path in paths]
        self.with_count = defaultdict(list)
        for path, count in zip(paths, self.counts, strict=True):
            self.with_count[count].append(path)

    def draw(self, rng: Generator, size: int, side: int) -> Batch:
        """`size` square crops of brackets with equally many frames."""
        count = self.counts[rng.integers(len(self.counts))]
        kept = count if rng.random() < 0.75 else int(rng.integers(2, count + 1))
        paths = self.with_count[count]
        crops = [_crop(rng, paths[i], kept, side) for i in rng.integers(len(paths), size=size)]
        return _batch({name: torch.stack([crop[name] for crop in crops]).to(self.device) for name in crops[0]})


def _crop(rng: Generator, path: Path, count: int, side: int) -> dict[str, Tensor]:
    stored = safetensors.torch.load_file(path)  # memory-mapped, so only the crop is read
    stops, moved = stored["stops"].numpy(), stored["moved"].numpy()
    supports = np.sort(rng.choice(np.flatnonzero(stops), count - 1, replace=False))
    frames = [int(np.flatnonzero(stops == 0)[0]), *supports.tolist()]
    movers = np.argwhere(moved[::8, ::8]) * 8
    centre = (
        rng.choice(movers) + rng.normal(0, side / 5, 2)
        if len(movers) and rng.random() < 0.6
        else rng.random(2) * moved.shape
    )
    top, left = np.clip(centre - side / 2, 0, np.subtract(moved.shape, side)).astype(int)
    rows, columns = slice(top, top + side), slice(left, left + side)
    flips, transposed = [axis for axis in (-1, -2) if rng.random() < 0.5], rng.random() < 0.3

    def posed(maps: Tensor) -> Tensor:
        return (maps.mT if transposed else maps).flip(flips).contiguous()

    def light(pixels: Tensor) -> Tensor:
        return torch.from_numpy(stored["table"].numpy().take(posed(pixels.movedim(-1, -3)).numpy()))

    previews = light(stored["previews"][:, :, rows, columns][frames])
    return {
        "previews": previews,
        "details": light(stored["details"][:, :, rows, columns][frames]) if "details" in stored else previews,
        "softened": light(stored["softened"][rows, columns]),
        "radiance": posed(stored["radiance"][rows, columns].movedim(-1, -3)).float(),
        **{name: posed(stored[name][:, None, rows, columns][frames]).float() for name in ("valid", "parting")},
        **{name: stored[name].view(-1, 1, 1) for name in ("clip", "scale")},
        "gains": stored["stops"][frames].exp2().view(-1, 1, 1, 1),
    }


def _batch(crops: dict[str, Tensor]) -> Batch:
    clip, gains = crops["clip"], crops["gains"]
    least_gain = gains.amin(1)

    def views(lights: Tensor) -> list[Views]:
        frames = zip(*(x.unbind(1) for x in (lights, gains, crops["valid"], crops["parting"])), strict=True)
        found = []
        for light, gain, valid, parting in frames:
            camera, dense = (Exposure.of(warp, clip, gain, valid) for warp in light.unbind(1))
            found.append(Views(camera, dense, parting, (gain == least_gain).float()))
        return found

    details = views(crops["details"])
    softened = details[0].camera.softened(Exposure.of(crops["softened"], clip, gains[:, 0]))
    return Batch(views(crops["previews"]), details, softened, clip, crops["scale"], least_gain, crops["radiance"])

"""The authors' checkpoint gives the authors' result. golden.npz holds their network's outputs for stand-in weights."""

from pathlib import Path

import numpy as np
import pytest
import torch
from scenes import read
from torch.nn import functional

from freemef_core import FreeMEFError, fuse_linear, load_model
from freemef_core.device import tiles

GOLDEN = np.load(Path(__file__).parents[1] / "authors" / "golden.npz")
SUPPORTS = {1: [], 2: [0], 3: [0, 4], 5: [0, 1, 3, 4]}


@pytest.fixture(scope="module")
def network(authors_checkpoint):
    return load_model(authors_checkpoint)


@torch.no_grad()
def run(network, frames, supports):
    height, width = frames.shape[1:3]
    inputs = torch.from_numpy(frames).permute(0, 3, 1, 2) / 255
    inputs = functional.pad(inputs, (0, -width % 8, 0, -height % 8), mode="reflect").split(1)
    state = network.fuse(inputs[2], [inputs[i] for i in supports])
    return network.restore(inputs[2], state)[0, :, :height, :width].numpy()


@pytest.mark.parametrize("count", SUPPORTS)
@pytest.mark.parametrize("tile_pixels", [tiles.CPU_PIXELS, 1])
def test_golden_outputs_whole_and_in_tiles(network, count, tile_pixels, monkeypatch):
    monkeypatch.setattr(tiles, "CPU_PIXELS", tile_pixels)
    assert np.abs(run(network, GOLDEN["frames"], SUPPORTS[count]) - GOLDEN[f"output_{count}"]).max() < 1e-5


@pytest.mark.parametrize(("height", "width"), [(40, 56), (37, 51)])
def test_command_line_gives_the_networks_result(network, authors_checkpoint, studio, freemef, height, width):
    frames, out = GOLDEN["frames"][:, :height, :width], studio.folder / "out.tif"
    files = [studio.save(f"{i}.png", frames[i]) for i in (3, 0, 4, 2, 1)]
    options = "--no-align", "--precision", "float32", "--reference", "middle"
    assert freemef("fuse", "--model", authors_checkpoint, *options, *files, "-o", out)[0] == 0
    expected = GOLDEN["output_5"] if height == 40 else run(network, frames, SUPPORTS[5])
    assert np.abs(read(out) / 65535 - expected.clip(0, 1).transpose(1, 2, 0)).max() < 1e-4


@pytest.mark.parametrize("steering", [{"deghost": 2}, {"mask": np.ones((96, 128))}])
def test_steering_is_refused(network, bracket, steering):
    with pytest.raises(FreeMEFError, match="no frame weights"):
        fuse_linear(bracket, model=network, **steering)

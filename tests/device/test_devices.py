"""The GPU path. Most of it can be checked without a GPU; the rest is skipped where there is none."""

import numpy as np
import pytest
import torch
from scenes import error_in_stops, expose, landscape, moved, with_box
from stand_ins import CPU, META, PretendGPU

from freemef_core import fuse, fuse_linear, load_model, pipeline, tone_map
from freemef_core.alignment import aligned
from freemef_core.device import pixels
from freemef_core.device.bands import side_by_side
from freemef_core.device.choice import gpus
from freemef_core.models.layers import guided_block
from freemef_core.models.layers.guided_block import GuidedBlock
from freemef_core.stages import align

GPUS = list(map(str, gpus()))


@pytest.fixture
def handheld(studio):
    scene = landscape(96, 128)
    return studio.shoot([moved(with_box(scene, 40 + 10 * i, 20, (40, 20)), 2.3 * i, -i) for i in (-1, 0, 1)])


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("size", [(40, 50), (1, 2)])
def test_opencv_and_torch_primitives_agree(dtype, size):
    codes, top = expose(landscape(*size), 0, dtype=dtype), np.iinfo(dtype).max
    table = np.linspace(0, 1, top + 1, dtype=np.float32) * np.array([[1], [0.9], [0.8]], np.float32)
    ours, theirs = pixels.TorchPixels(codes, table, CPU), pixels.OpenCVPixels(codes, table)
    # Older OpenCV rounds positions to a thirty-second of a pixel.
    x, y = (torch.from_numpy(np.random.default_rng(0).integers(-100, 1700, (2, 9, 11))) / 32).float()
    rows = slice(size[0] // 2, size[0])
    for method, arguments in {"cut": [rows], "warped": [x, y]}.items():
        found, expected = (getattr(source, method)(*arguments) for source in (ours, theirs))
        torch.testing.assert_close(found, expected, atol=1.01 / top, rtol=0)


def test_the_torch_primitives_give_the_same_picture(handheld, monkeypatch):
    expected = fuse(handheld, device="cpu")
    monkeypatch.setattr(aligned, "pixels_on", lambda device, *arrays: pixels.TorchPixels(*arrays, device))
    assert np.abs(fuse(handheld, device="cpu") - expected).mean() < 1e-3


@pytest.mark.parametrize("authors", [False, True])
def test_no_operator_mixes_devices(handheld, authors_checkpoint, authors):
    options = {"model": load_model(authors_checkpoint)} if authors else {"mask": np.ones((96, 128)), "deghost": 1.5}
    with PretendGPU() as pretend:
        picture = tone_map(
            fuse_linear(handheld, device=META, **options),
            "natural",
            dtype=np.uint16,
            device=META,
        )
    assert picture.shape == (96, 128, 3)
    assert {"convolution", "index_select", "gather", "grid_sampler_2d"} <= pretend.operators


def test_attention_sums_stay_within_apples_inner_size():
    block, maps = GuidedBlock(16, 1, 1.5, as_released=False).to(META), torch.empty(1, 16, 200, 200, device=META)
    with PretendGPU() as pretend, torch.no_grad():
        block(maps, maps)
    assert "bmm" in pretend.operators


def test_attention_sums_in_parts_equal_the_whole(monkeypatch):
    torch.manual_seed(0)
    block, maps = GuidedBlock(16, 2, 1.5, as_released=False), torch.randn(2, 16, 20, 30)
    expected = block(maps, maps.flip(3))
    monkeypatch.setattr(guided_block, "MAX_INNER_SIZE", 70)
    torch.testing.assert_close(block(maps, maps.flip(3)), expected)


def test_with_a_gpu_the_cpu_aligns_while_another_bracket_has_the_device(bracket, monkeypatch):
    held, align_bracket = [], align.align_bracket

    def recording(*arguments):
        held.append(pipeline._DEVICE_LOCK._is_owned())
        return align_bracket(*arguments)

    monkeypatch.setattr(align, "align_bracket", recording)
    fuse_linear(bracket, device="cpu")
    with PretendGPU():
        fuse_linear(bracket, device=META)
    assert held == [True, False]


@pytest.mark.parametrize("device", GPUS)
@pytest.mark.parametrize("authors", [False, True])
def test_a_gpu_gives_the_cpus_result(handheld, authors_checkpoint, device, authors):
    options = {"model": authors_checkpoint if authors else "bundled", "precision": "float32"}
    found, expected = (fuse_linear(handheld, device=on, **options) for on in (device, "cpu"))
    assert found.notices == expected.notices  # or the CPU did both
    assert error_in_stops(found.linear, expected.linear).mean() < 0.01
    assert np.abs(tone_map(expected, device=device) - tone_map(expected, device="cpu")).max() < 1e-3


def test_quick_pieces_leave_no_worker_complaining(caplog):
    threads = torch.get_num_threads()
    torch.set_num_threads(4)
    try:
        for _ in range(300):
            assert list(side_by_side(abs, [-1, 2, -3, 4], CPU)) == [1, 2, 3, 4]
        assert torch.get_num_threads() == 4
    finally:
        torch.set_num_threads(threads)
    assert not caplog.records

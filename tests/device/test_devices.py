"""The GPU path. Most of it can be checked without a GPU; the rest is skipped where there is none."""

import numpy as np
import pytest
import torch
from scenes import error_in_stops, expose, landscape, moved, with_box
from torch.utils._python_dispatch import TorchDispatchMode

from freemef_core import FreeMEFError, fuse, fuse_linear, load_model, tone_map
from freemef_core.alignment import aligned
from freemef_core.device import memory, pixels
from freemef_core.device.bands import side_by_side

CPU = torch.device("cpu")
GPUS = [
    kind
    for kind, there in {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}.items()
    if there
]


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


class PretendGPU(TorchDispatchMode):
    """Stands the meta device in for a GPU: every operator must find all its tensors there, in types that Apple has."""

    def __init__(self):
        super().__init__()
        self.operators = set()

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        options, name = options or {}, operator.overloadpacket.__name__
        tensors = [x for x in torch.utils._pytree.tree_leaves((arguments, options)) if isinstance(x, torch.Tensor)]
        if not any(x.is_meta for x in tensors):
            return operator(*arguments, **options)
        if name == "_to_copy" and options.get("device") == CPU:
            return torch.ones(arguments[0].shape, dtype=options.get("dtype") or arguments[0].dtype)
        if name == "copy_" and not arguments[0].is_meta:
            return arguments[0].fill_(1)
        assert all(x.is_meta or x.ndim == 0 for x in tensors), f"{name} mixes devices"
        assert not any(x.is_meta and x.dtype in (torch.float64, torch.uint16) for x in tensors), (
            f"{name}: a type that MPS lacks"
        )
        self.operators.add(name)
        return operator(*arguments, **options)


@pytest.mark.parametrize("authors", [False, True])
def test_no_operator_mixes_devices(handheld, authors_checkpoint, authors):
    options = {"model": load_model(authors_checkpoint)} if authors else {"mask": np.ones((96, 128)), "deghost": 1.5}
    with PretendGPU() as pretend:
        picture = tone_map(
            fuse_linear(handheld, device=torch.device("meta"), **options),
            "natural",
            dtype=np.uint16,
            device=torch.device("meta"),
        )
    assert picture.shape == (96, 128, 3)
    assert {"convolution", "index_select", "gather", "grid_sampler_2d"} <= pretend.operators


def test_running_out_of_memory_shrinks_the_pieces_and_says_so(caplog):
    def work(limit):
        if (size := memory.piece_size(CPU, 1000, 1)) > limit:
            raise torch.OutOfMemoryError
        return size

    assert memory.retrying(lambda: work(100)) == 62
    assert "smaller pieces" in caplog.text
    with pytest.raises(FreeMEFError, match="too little free memory"):
        memory.retrying(lambda: work(1))
    assert memory.piece_size(CPU, 1000, 1) == 1000


@pytest.mark.parametrize("device", GPUS)
@pytest.mark.parametrize("authors", [False, True])
def test_a_gpu_gives_the_cpus_result(handheld, authors_checkpoint, device, authors):
    options = {"model": authors_checkpoint if authors else "bundled", "precision": "float32"}
    found, expected = (fuse_linear(handheld, device=on, **options) for on in (device, "cpu"))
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

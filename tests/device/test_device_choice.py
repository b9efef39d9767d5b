"""Choosing a device, checking it, and leaving the host's settings alone."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from stand_ins import CPU, pretend_cards
from torch.nn import functional

from freemef_core import FreeMEFError, fuse_linear
from freemef_core.alignment import aligned
from freemef_core.cli import main
from freemef_core.device import choice, pixels
from freemef_core.stages import self_check


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch):
    monkeypatch.setattr(choice, "_faults", {})
    monkeypatch.setattr(choice, "_told", set())
    monkeypatch.setattr(self_check, "_passed", set())


@pytest.fixture
def checks(monkeypatch):
    """The GPUs that get a self-check. Their `fault` is applied to the CPU's picture."""

    class Checks(list):
        fault = staticmethod(lambda picture: picture)

    def picture(device):
        made.append(str(device))
        return made.fault(expected)

    made, expected = Checks(), self_check._expected()
    monkeypatch.setattr(self_check, "_picture", picture)
    return made


@pytest.mark.parametrize(
    "cards, expected, notices",
    [
        ({}, "cpu", 0),
        ({"cuda": [(8, 9)], "xpu": 1}, "cuda:0", 0),
        ({"cuda": [(12, 0)]}, "cuda:0", 0),  # through PTX
        ({"cuda": [(12, 0)], "targets": ["sm_86", "sm_90a"]}, "cpu", 1),
        ({"cuda": [(12, 1)], "targets": ["sm_120"]}, "cuda:0", 0),
        ({"cuda": [(6, 1)]}, "cpu", 1),
        ({"cuda": [(8, 0)]}, "cpu", 1),
        ({"cuda": [(6, 1), (7, 5)]}, "cuda:1", 1),
        ({"cuda": [(6, 1)], "xpu": 1}, "xpu:0", 1),
        ({"mps": True}, "mps:0", 0),
    ],
)
def test_auto_takes_the_first_gpu_that_the_build_supports(monkeypatch, cards, expected, notices):
    pretend_cards(monkeypatch, **cards)
    chosen = choice.choose()
    assert (str(chosen.device), len(chosen.notices)) == (expected, notices)


@pytest.mark.parametrize("name", ["cuda:1", "xpu", "mps", "gpu"])
def test_a_device_that_is_not_there_is_an_error(monkeypatch, name):
    pretend_cards(monkeypatch, cuda=[(8, 6)])
    with pytest.raises(FreeMEFError, match=name):
        choice.choose(name)


def test_an_unsupported_card_is_logged_once_where_there_is_no_result(monkeypatch, caplog):
    pretend_cards(monkeypatch, cuda=[(6, 1)])
    assert choice.pick_device("cuda") == choice.pick_device() == CPU
    assert caplog.text.count("does not support it") == 1


def test_an_idle_nvidia_card_gets_advice(monkeypatch):
    pretend_cards(monkeypatch)
    monkeypatch.setattr(choice.shutil, "which", lambda name: name)
    assert "pytorch.org" in choice.idle_card_advice()
    pretend_cards(monkeypatch, cuda=[(8, 6)])
    assert not choice.idle_card_advice()


def test_a_cpu_is_never_checked_and_a_sound_gpu_once(monkeypatch, bracket, checks):
    pretend_cards(monkeypatch, xpu=1)
    fuse_linear(bracket, device="cpu")
    assert checks == []
    assert [self_check.checked_choice() for _ in range(2)] == [choice.Choice(torch.device("xpu:0"))] * 2
    assert checks == ["xpu:0"]


def lacks_an_operator(picture):
    raise NotImplementedError("The operator is not implemented.\nPlease comment on the tracking issue.")


@pytest.mark.parametrize("fault", [np.flipud, lambda picture: picture * np.nan, lacks_an_operator])
def test_a_faulty_gpu_gives_the_cpus_result_and_a_notice(monkeypatch, bracket, checks, fault):
    expected, checks.fault = fuse_linear(bracket, device="cpu"), fault
    pretend_cards(monkeypatch, mps=True)
    for device in ("auto", "mps"):
        result = fuse_linear(bracket, device=device)
        np.testing.assert_array_equal(result.linear, expected.linear)
        assert "failed a self-check" in result.notices[-1] and "\n" not in result.notices[-1]
    assert len(checks) == 1
    assert choice.pick_device("mps") == CPU  # for tone mapping too


def test_a_gpu_that_is_too_full_to_check_is_checked_later(monkeypatch, checks):
    def full(picture):
        raise torch.OutOfMemoryError

    pretend_cards(monkeypatch, mps=True)
    monkeypatch.setattr("freemef_core.device.memory._release", lambda device: None)
    checks.fault = full
    assert self_check.checked_choice().device == CPU
    del checks.fault
    assert self_check.checked_choice().device.type == "mps"


def test_the_self_check_passes_the_gpus_own_primitives_and_rounding(monkeypatch):
    def rounding(*arguments, **options):
        result = sound(*arguments, **options)
        return result * (1 + 1e-4 * torch.randn(result.shape, generator=random))

    self_check._expected()
    sound, random = functional.conv2d, torch.Generator().manual_seed(0)
    monkeypatch.setattr(functional, "conv2d", rounding)
    monkeypatch.setattr(aligned, "pixels_on", lambda device, *arrays: pixels.TorchPixels(*arrays, device))
    assert self_check.self_check(CPU).passed


@pytest.mark.parametrize("name", ["conv2d", "grid_sample", "layer_norm", "linear", "interpolate"])
def test_the_self_check_catches_an_operator_that_misreads_its_layout(monkeypatch, name):
    def misreading(x, *arguments, **options):
        return sound(x.mT.reshape(x.shape), *arguments, **options)

    self_check._expected()
    sound = getattr(functional, name)
    monkeypatch.setattr(functional, name, misreading)
    check = self_check.self_check(CPU)
    assert "differs" in check.finding and not check.passed, check


def test_doctor_gives_versions_the_device_and_why(monkeypatch, bracket, checks, capsys):
    checks.fault = np.flipud
    pretend_cards(monkeypatch, cuda=[(6, 1)], mps=True)
    monkeypatch.setattr("freemef_core.sample.sample_paths", lambda: bracket)
    assert main(["doctor"]) == 0
    said = capsys.readouterr().out
    for words in (f"numpy {np.__version__}", "cpu, because no GPU can", "not support", "self-check", "second run"):
        assert words in said
    assert str(Path.home()) not in said


def test_doctor_names_a_library_that_does_not_import(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "rawpy", None)
    assert main(["doctor"]) == 1
    assert "cannot import rawpy" in capsys.readouterr().err


HOST_SETTINGS = """
import torch
from torch import backends
from freemef_core.device.compute import Compute

def state():
    levels = backends, backends.cudnn, backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul
    return [level.fp32_precision for level in levels], backends.cudnn.enabled, backends.cudnn.benchmark

def call():
    before = state()
    with Compute(torch.device("cuda"), "float32").running():
        assert backends.cudnn.conv.fp32_precision == backends.cuda.matmul.fp32_precision == "ieee"
        assert state()[1:] == before[1:]
    assert state() == before

backends.cudnn.enabled, backends.cudnn.benchmark, untouched = False, True, state()[0]
call()
backends.fp32_precision = "tf32"
call()
backends.fp32_precision = "none"
assert state()[0] == untouched, "an inherited value was pinned"
backends.cuda.matmul.allow_tf32 = True
call()
assert backends.cuda.matmul.allow_tf32 and backends.cudnn.allow_tf32
backends.cudnn.conv.fp32_precision = "ieee"
call()
"""


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="this PyTorch has only allow_tf32")
def test_float32_covers_matrix_products_and_leaves_the_hosts_settings():
    """In a process of its own, since some of these settings cannot be undone."""
    assert subprocess.run([sys.executable, "-c", HOST_SETTINGS], cwd=Path(__file__).parents[2]).returncode == 0

"""`fuse` and `fuse_linear`, and the tables of options behind them."""

import inspect
import subprocess
import sys
import threading
from dataclasses import dataclass

import cv2
import numpy as np
import pytest
import torch
from scenes import landscape

import freemef_core as freemef
from freemef_core import FreeMEFError, pipeline
from freemef_core.base import rows
from freemef_core.base.options import ALIGN, LOAD, RESTORE, Delivery, Settings
from freemef_core.stages import restore, save, tone

STAGES = {LOAD: "load_exposure_stack", ALIGN: "align_rssm", RESTORE: "guided_restore"}


def test_every_exported_name_exists():
    assert "Fused" in freemef.__all__
    assert all(callable(getattr(freemef, name)) for name in freemef.__all__)


@pytest.mark.parametrize("option", Settings.options(), ids=lambda option: option.name)
def test_each_setting_is_a_keyword_of_its_stage_with_the_same_default(option):
    default = inspect.signature(getattr(freemef, STAGES[option.stage])).parameters[option.name].default
    assert default == option.default or (option.name, default) == ("model", None)


@pytest.mark.parametrize("table", [Settings, freemef.Look, Delivery])
def test_every_row_has_advice_and_survives_a_widget(table):
    shown = {option.widget_name: option.to_widget(option.default) for option in table.options()}
    assert table(**rows.from_widgets(table.options(), shown)) == table()
    assert all(option.advice.endswith(".") for option in table.options())


def test_each_kind_of_row_checks_and_converts_its_value():
    @dataclass(frozen=True)
    class Example(rows.Table):
        amount: float = rows.number(0, -1, 1, "Advice.")
        side: int | None = rows.integer(None, 1, 9, "Advice.")
        space: str | None = rows.choice(None, ("sRGB", "P3"), "Advice.")
        lens: bool = rows.flag(True, "Advice.")
        words: list[str] | None = rows.text(None, "Advice.", parse=str.split)

    shown = {"amount": 1, "side": 3.0, "space": "P3", "lens": False, "words": " a b "}
    expected = {"amount": 1, "side": 3, "space": "P3", "lens": False, "words": ["a", "b"]}
    assert Example(**rows.from_widgets(Example.options(), shown)).changes() == expected
    assert Example(**rows.from_widgets(Example.options(), {"side": 0, "space": "default", "words": " "})) == Example()
    for bad in ({"amount": 2}, {"amount": float("nan")}, {"amount": "1"}, {"side": 0}, {"space": "XYZ"}):
        with pytest.raises(FreeMEFError, match=next(iter(bad))):
            Example(**bad)


def test_fuse_takes_the_options_of_all_stages(studio):
    files = studio.shoot([landscape(), landscape(), np.flip(landscape(seed=1), 1)], (-2, 0, 1))
    assert len(freemef.fuse_linear(files, keep_all=True).stops) == 3
    picture = freemef.fuse(files[:2], "filmic", dtype="uint8", deghost=0.5, reference="middle", device="cpu")
    stack = freemef.load_exposure_stack(files[:2], reference="middle")
    result = freemef.guided_restore(freemef.align_rssm(stack, device="cpu"), deghost=0.5)
    np.testing.assert_array_equal(picture, freemef.tone_map(result, "filmic", dtype="uint8", device="cpu"), strict=True)


def test_one_name_stands_for_a_folder_or_a_file(bracket, tmp_path):
    np.testing.assert_array_equal(freemef.fuse(f"{tmp_path}/"), freemef.fuse(bracket))
    assert len(freemef.fuse_linear(str(bracket[0])).stops) == 1
    (tmp_path / "shoot" / "hall").mkdir(parents=True)
    with pytest.raises(FreeMEFError, match=r"holds no frames\. Use a batch"):
        freemef.fuse(tmp_path / "shoot")


@pytest.mark.parametrize("option", [{"device": "gpu"}, {"precision": "half"}, {"deghost": 3}, {"look": "vivid"}])
def test_a_bad_option_is_named(bracket, option):
    with pytest.raises(FreeMEFError, match=next(iter(option))):
        freemef.fuse(bracket, **option)


def test_loading_and_aligning_need_no_pytorch_and_give_the_same_picture_early(bracket, tmp_path):
    script = """if True:
        import sys, numpy, freemef_core as freemef
        from freemef_core.alignment.bracket import align_bracket
        align_bracket(freemef.load_exposure_stack(sys.argv[2:]))
        assert "torch" not in sys.modules
        numpy.save(sys.argv[1], freemef.fuse_linear(sys.argv[2:]).linear)
    """
    subprocess.run([sys.executable, "-c", script, tmp_path / "a.npy", *bracket], check=True)
    np.testing.assert_allclose(np.load(tmp_path / "a.npy"), freemef.fuse_linear(bracket).linear, rtol=1e-3, atol=1e-4)


def test_tone_mapping_holds_the_device_lock(bracket, tmp_path, monkeypatch):
    def watched(*arguments, **options):
        held.append(lock._is_owned())
        return freemef_tone_map(*arguments, **options)

    held, lock, freemef_tone_map = [], threading.RLock(), tone.tone_map
    monkeypatch.setattr(pipeline, "_DEVICE_LOCK", lock)
    for module in (tone, save):
        monkeypatch.setattr(module, "tone_map", watched)
    freemef.fuse(bracket)
    pipeline.Pipeline().run(bracket, [tmp_path / "a.jpg"])
    assert held == [True, True]


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: np.empty(2**60, np.uint8),
        lambda: torch.empty(2**60, dtype=torch.uint8),
        lambda: cv2.resize(np.zeros((1, 1, 4)), (2**28, 2**28)),
    ],
    ids=["NumPy", "PyTorch", "OpenCV"],
)
def test_running_out_of_main_memory_is_one_line(bracket, monkeypatch, allocate):
    monkeypatch.setattr(restore, "guided_restore", lambda *_, **__: allocate())
    with pytest.raises(FreeMEFError, match=r"^There is not enough memory[^\n]*$"):
        freemef.fuse(bracket)

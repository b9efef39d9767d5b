"""How run.py gets PyTorch. Its commands are recorded, not run."""

import importlib.util
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "failing, expected",
    [
        ((), ["--editable"]),  # a PyTorch that is there stays
        (("find_spec",), ["uv>=", "--torch-backend=auto", "--editable"]),
        (("find_spec", "--torch-backend"), ["uv>=", "--torch-backend=auto", "--editable"]),
        (("find_spec", "uv>="), ["uv>=", "--editable"]),
    ],
)
def test_uv_chooses_pytorch_and_pip_goes_on_if_it_cannot(tmp_path, monkeypatch, capsys, failing, expected):
    def call(command, **options):
        line = " ".join(map(str, command))
        steps.extend(word for word in ("uv>=", "--torch-backend=auto", "--editable") if word in line)
        return any(word in line for word in failing)

    spec, steps = importlib.util.spec_from_file_location("run", Path(__file__).parents[2] / "run.py"), []
    spec.loader.exec_module(run := importlib.util.module_from_spec(spec))
    monkeypatch.setattr(run, "ENVIRONMENT", tmp_path)
    monkeypatch.setattr(run.venv, "create", lambda *arguments, **options: None)
    monkeypatch.setattr(run.subprocess, "call", call)
    run.set_up("")
    run.set_up("")  # with nothing to do
    assert steps == expected
    assert ("pip's default" in capsys.readouterr().err) == (len(failing) == 2)

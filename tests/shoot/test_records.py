"""What counts as finished in a batch's output folder, and who may write there."""

import json
import shutil
import subprocess
import sys
from importlib import resources
from pathlib import Path

import pytest
from make_released import RUNS
from scenes import landscape

from freemef_core.shoot import ledger, task


def brackets(out):
    return json.loads((out / "report" / "report.json").read_bytes())["brackets"]


def statuses(out):
    return {bracket["status"] for bracket in brackets(out)}


def results(out):
    """The outputs and their records, with their times."""
    files = [*filter(Path.is_file, out.iterdir()), *(out / ledger.STATE / "records").iterdir()]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("released-0.1.0.zip"), tmp_path)
    return tmp_path


@pytest.fixture
def batch(freemef, studio, tmp_path):
    """Run a batch of one small bracket. Gives its status."""
    studio.shoot(landscape(32, 48), prefix="card/hall/")

    def run(*options):
        freemef("batch", tmp_path / "card", "-o", tmp_path / "out", *options)
        return statuses(tmp_path / "out").pop()

    return run


@pytest.mark.parametrize("name", [*RUNS, "node"])
def test_a_folder_that_0_1_0_finished_stays_finished(freemef, released, authors_checkpoint, name):
    models = {
        "OWN": resources.files("freemef_core.shoot.format1") / "weights.safetensors",
        "AUTHORS": authors_checkpoint,
    }
    options = [models.get(word, word) for word in RUNS.get(name, "").split()]
    before, stops = results(released / name), [bracket["stops"] for bracket in brackets(released / name)]
    status, said = freemef("batch", released / "shoot", "-o", released / name, *options)
    assert (status, statuses(released / name)) == (0, {"skipped"})
    assert said.count("an older version of FreeMEF") == 2
    assert results(released / name) == before
    assert [bracket["stops"] for bracket in brackets(released / name)] == stops


def test_records_of_0_1_0_vouch_for_no_other_frames_or_options(freemef, released, studio):
    out, before = released / "default", results(released / "default")
    for option in ("--look=filmic", "--keep-all"):
        assert freemef("batch", released / "shoot", "-o", out, option)[0] == 1
        assert statuses(out) == {"failed"}
    studio.shoot(landscape(32, 48, seed=7), prefix="shoot/hall/", suffix=".jpg")
    freemef("batch", released / "shoot", "-o", out)
    assert [bracket["status"] for bracket in brackets(out)] == ["failed", "skipped"]
    assert results(out) == before


def test_overwrite_remakes_the_results_of_0_1_0_once(freemef, released):
    for expected in ("fused", "skipped"):
        assert "older" not in freemef("batch", released / "shoot", "-o", released / "default", "--overwrite")[1]
        assert statuses(released / "default") == {expected}


def test_a_later_algorithm_keeps_todays_results_until_told(batch, monkeypatch, tmp_path):
    batch()
    monkeypatch.setattr(task, "ALGORITHM", task.ALGORITHM + 1)
    assert batch() == "skipped"
    assert "older version" in brackets(tmp_path / "out")[0]["notices"][-1]
    assert batch("--overwrite") == "fused"


def test_a_recipe_holds_only_what_affects_its_output(batch, tmp_path):
    assert batch("--format=exr,png", "--ev=-2,0,2") == "fused"
    record = json.loads((tmp_path / "out" / ledger.STATE / "records" / "hall.exr.json").read_bytes())
    assert (record["format"], record["recipe"]["settings"]) == (2, {"ev": [-2, 0, 2]})
    assert batch("--format=exr", "--ev=0,2,-2", "--look=filmic", "--depth=16", "--device=cpu") == "skipped"
    assert batch("--format=png", "--ev=-2,0,2", "--quality=50", "--look=natural", "--deghost=1") == "skipped"
    for change in ("--shadows=0.5", "--depth=16", "--deghost=2", "--long-edge=20", "--reference=0.png"):
        assert batch("--format=png", "--ev=-2,0,2", change) == "failed"


@pytest.mark.parametrize("text", ["", "[]", '{"format": 99}', '{"recipe": 1}'])
def test_a_damaged_record_vouches_for_nothing(batch, tmp_path, text):
    batch()
    (tmp_path / "out" / ledger.STATE / "records" / "hall.jpg.json").write_text(text)
    assert [batch(), batch("--overwrite")] == ["failed", "fused"]


def test_a_second_batch_is_refused_and_a_killed_one_leaves_no_lock(freemef, studio, tmp_path):
    studio.shoot(landscape(32, 48), prefix="card/hall/")
    arguments = "batch", tmp_path / "card", "-o", tmp_path / "out"
    holding = (
        "import pathlib, sys; from freemef_core.shoot import ledger\n"
        "with ledger.claimed(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", holding, tmp_path / "out"], **pipes) as first:
        first.stdout.readline()
        status, said = freemef(*arguments)
        first.kill()
    assert (status, len(said.splitlines())) == (1, 1)
    assert "Another batch is writing to" in said
    assert [path.name for path in (tmp_path / "out").iterdir()] == [ledger.STATE]
    assert freemef(*arguments)[0] == 0

import json
import subprocess
import sys
import threading
import time

import numpy as np
import OpenEXR
import pytest
from scenes import expose, exposure_tags, landscape, read, with_box

from freemef_core.shoot import ledger


@pytest.fixture
def shoot(studio):
    for seed, name in enumerate(["hall", "kitchen 1.5", "庭"]):
        studio.shoot(landscape(96, 128, seed), prefix=f"shoot/{name}/")
    return studio.folder / "shoot"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def statuses(out):
    return {b["name"]: b["status"] for b in json.loads((out / "report" / "report.json").read_text())["brackets"]}


def test_results_equal_single_ones_and_come_with_a_sheet_and_a_report(freemef, studio, shoot, out):
    studio.shoot(landscape(96, 128, 5), prefix="shoot/IMG_")
    studio.save("shoot/single.png", expose(landscape(50, 60), 0))
    assert freemef("batch", shoot, "-o", out, "--format", "jpg, EXR")[0] == 0
    assert statuses(out) == dict.fromkeys(["hall", "kitchen 1.5", "庭", "IMG_0"], "fused")
    assert json.loads((out / "report" / "report.json").read_text())["singles"] == ["single.png"]
    assert read(out / "report" / "contact-sheet.jpg").std() > 10
    for name in ("kitchen 1.5.jpg", "kitchen 1.5.exr"):
        freemef("fuse", shoot / "kitchen 1.5", "-o", studio.folder / name)
        assert (out / name).read_bytes() == (studio.folder / name).read_bytes()


def test_a_dry_run_prints_the_grouping_and_writes_nothing(shoot, out, capsys):
    from freemef_core.cli import main

    assert main(["batch", str(shoot), "-o", str(out), "--dry-run"]) == 0
    assert "hall: 0.png, 1.png, 2.png" in capsys.readouterr().out
    assert not out.exists()


def test_bad_brackets_are_reported_and_the_rest_go_on(freemef, shoot, out):
    (shoot / "hall" / "1.png").write_bytes(b"")
    status, said = freemef("batch", shoot, "-o", out)
    assert status == 1
    assert "1.png is empty" in said
    assert sorted(path.stem for path in out.glob("*.jpg")) == ["kitchen 1.5", "庭"]


def test_only_what_is_unchanged_is_skipped(freemef, studio, shoot):
    out = shoot / "results"
    freemef("batch", shoot, "-o", out)
    (out / "hall.jpg").unlink()
    assert freemef("batch", shoot, "-o", out)[0] == 0
    assert statuses(out) == {"hall": "fused", "kitchen 1.5": "skipped", "庭": "skipped"}

    assert "--overwrite" in freemef("batch", shoot, "-o", out, "--look", "filmic")[1]
    assert set(statuses(out).values()) == {"failed"}

    studio.shoot(landscape(96, 128, 9), prefix="shoot/hall/")
    (out / "庭.jpg").write_text("retouched")
    assert freemef("batch", shoot, "-o", out)[0] == 1
    assert statuses(out) == {"hall": "failed", "kitchen 1.5": "skipped", "庭": "failed"}
    assert (out / "庭.jpg").read_text() == "retouched"
    assert freemef("batch", shoot, "-o", out, "--overwrite")[0] == 0
    assert statuses(out) == {"hall": "fused", "kitchen 1.5": "skipped", "庭": "fused"}


def test_results_may_not_go_among_the_frames(freemef, shoot):
    assert "beside the frames" in freemef("batch", shoot, "-o", shoot / "hall" / "..")[1]
    assert "one of the brackets" in freemef("batch", shoot, "-o", shoot / "hall")[1]


def many(studio, count):
    for seed in range(count):
        studio.shoot(landscape(96, 128, seed), prefix=f"many/{seed:02}/")
    return studio.folder / "many"


def wait_for_a_result(out):
    deadline = time.monotonic() + 120
    while not any(out.glob("*.png")) and time.monotonic() < deadline:
        time.sleep(0.01)


def test_the_same_command_finishes_after_a_kill(freemef, studio, out):
    arguments = ["batch", many(studio, 10), "-o", out, "--format", "png,exr"]
    with subprocess.Popen([sys.executable, "-m", "freemef_core", *arguments]) as process:
        wait_for_a_result(out)
        process.kill()
    assert freemef(*arguments)[0] == 0
    assert "fused" in statuses(out).values()
    assert [read(path).shape for path in out.glob("*.png")] == [(96, 128, 3)] * 10
    assert sorted(path.name for path in (out / ledger.STATE).iterdir() if path.is_dir()) == ["records", "thumbnails"]


def test_lock_gives_one_wall_one_brightness(freemef, studio, out):
    for name, (high, metered) in {"a": (2, 0), "b": (-3, 1)}.items():
        tile = with_box(landscape(high=high), 100, light=0.1)
        for stops in (metered - 2, metered, metered + 2):
            studio.save(f"tiles/{name}/{stops}.png", expose(tile, stops), exif=exposure_tags(stops))

    def difference(*options):
        assert freemef("batch", studio.folder / "tiles", "-o", out, "--format=png", "--look=filmic", *options)[0] == 0
        return np.ptp([read(out / f"{name}.png")[70:120, 105:125].mean() for name in "ab"])

    assert difference("--lock") < 2
    assert difference("--overwrite") > 15


def locked_tiles(freemef, studio, out, views, untagged):
    """Fuse two tiles that were metered a stop apart. Gives their linear pictures and what was said."""
    for name, view, metered in zip("ab", views, (0, 1), strict=True):
        stops = [metered + step for step in (-2, 0, 2)]
        tags = [None if f"{name}{i}" in untagged else stop for i, stop in enumerate(stops)]
        studio.shoot(view, stops, tags, prefix=f"tiles/{name}/")
    status, said = freemef("batch", studio.folder / "tiles", "-o", out, "--format=exr", "--lock")
    assert status == 0
    return [np.asarray(OpenEXR.File(str(out / f"{name}.exr")).channels()["RGB"].pixels) for name in "ab"], said


@pytest.mark.parametrize("untagged", ["b1", "b0 b1 b2", "a0 a1 a2"])
def test_lock_matches_a_bracket_without_tags_by_its_overlap(freemef, studio, out, untagged):
    wall = landscape(240, 480, low=-4, high=-1)
    (left, right), _ = locked_tiles(freemef, studio, out, [wall[:, :320], wall[:, 160:]], untagged)
    assert np.median(right[:, :160] / left[:, 160:]) == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("name", "ab")
def test_lock_names_a_bracket_that_it_cannot_match(freemef, studio, out, name):
    views = [landscape(240, 320, seed, low=-4, high=-1) for seed in (1, 2)]
    _, said = locked_tiles(freemef, studio, out, views, f"{name}0 {name}1 {name}2")
    assert [f"] {name}: done" in line for line in said.splitlines() if "not locked" in line] == [True]


def test_a_cluster_finishes_when_a_worker_is_killed(freemef, studio, out):
    import distributed
    import psutil

    folder = many(studio, 10)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster:
        victim = psutil.Process(cluster.workers[0].pid)
        killer = threading.Thread(target=lambda: (wait_for_a_result(out), victim.kill()))
        killer.start()
        status, _ = freemef("batch", folder, "-o", out, "--format=png", "--scheduler", cluster.scheduler_address)
        killer.join()
        assert not victim.is_running()
    assert status == 0
    assert len(list(out.glob("*.png"))) == 10
    freemef("fuse", folder / "07", "-o", studio.folder / "07.png")
    assert np.abs(read(out / "07.png") - read(studio.folder / "07.png").astype(int)).max() <= 1

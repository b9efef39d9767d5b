"""Cards, nested folders, and files that are no frames."""

import json
import os

import numpy as np
import pytest
from files.raw_files import SMOOTH, counts, mosaic, sensed, write_dng
from scenes import expose, exposure_tags, landscape, write_raw

from freemef_core import fuse_linear
from freemef_core.shoot.plan import plan_shoot

SCENES = [np.rot90(landscape(*(128, 96)[:: (-1) ** (turn + 1)], turn, high=0), turn) for turn in range(4)]
needs_links = pytest.mark.skipif(os.name == "nt", reason="making links needs a privilege on Windows")


def planned(root):
    plan = plan_shoot(root, root.parent / "out")
    assert not any(bracket.fault for bracket in plan.brackets)
    return {bracket.name: len(bracket.files) for bracket in plan.brackets}, list(map(plan.name_of, plan.singles))


def report_of(out):
    return json.loads((out / "report" / "report.json").read_bytes())


@pytest.mark.parametrize("start", ["card", "card/DCIM"])
def test_a_card_is_grouped_across_its_folders(studio, start):
    shots = [(0, 0), (0, -2), (0, 2), (1, 0), (2, 0), (2, -2), (2, 2), (3, 0), (3, -2), (3, 2)]
    for i, (scene, stops) in enumerate(shots):
        name = f"card/DCIM/{100 + i // 5}CANON/IMG_{i % 5}.JPG"
        studio.save(name, expose(SCENES[scene], stops), exif=exposure_tags(stops, 60 * scene + i))
    studio.save("card/PRIVATE/M4ROOT/THMBNL/C0001T01.JPG", expose(SCENES[0], 0))
    brackets, singles = planned(studio.folder / start)
    assert brackets == {"100CANON-IMG_0": 3, "100CANON-IMG_4": 3, "101CANON-IMG_2": 3}
    assert [name.removeprefix("DCIM/") for name in singles] == ["100CANON/IMG_3.JPG"]


def test_every_depth_is_fused_under_a_name_of_its_own(freemef, studio, tmp_path):
    folders = "day1/room", "day2/room", "day2", "day1-ROOM", "a/b/c/d"
    for seed, folder in enumerate(folders):
        studio.shoot(landscape(32, 48, seed), prefix=f"shoot/{folder}/")
    assert freemef("batch", tmp_path / "shoot", "-o", tmp_path / "out")[0] == 0
    made = {b["paths"][0].removesuffix("/0.png"): b["outputs"][0] for b in report_of(tmp_path / "out")["brackets"]}
    names = "day1-room-2", "day2-room", "day2", "day1-ROOM", "a-b-c-d"
    assert made == {folder: f"{name}.jpg" for folder, name in zip(folders, names, strict=True)}
    assert len({path.read_bytes() for path in (tmp_path / "out").glob("*.jpg")}) == len(folders)


@pytest.mark.parametrize("tagged", [True, False])
@pytest.mark.parametrize(
    "stops",
    [
        (-4, -2, 0, 2, 4, -3, -1, 1, 3),
        (-2, 0, 2, -1, 1, 3),
        (0, -2, 2, -4, 4, 6, 8),
        (0, 3, -1, 2, -3, 1),
        (0, -2, 2, 0),
        (4, 6, 8, -4, -6, -8),
    ],
    ids=str,
)
def test_one_bracket_in_a_subfolder_is_taken_at_its_word(studio, stops, tagged):
    studio.shoot(
        SCENES[0], stops, tagged, prefix="shoot/room/", curve=lambda light: np.tanh(3 * light**0.6) / np.tanh(3)
    )
    assert planned(studio.folder / "shoot") == ({"room": len(stops)}, [])


@pytest.mark.parametrize("tagged", [True, False])
@pytest.mark.parametrize(
    ("scenes", "stops", "expected"),
    [
        ((0, 0, 0, 0, 0, 0), (0, -2, 2, 0, -2, 2), ({"day-0": 3, "day-3": 3}, [])),
        ((0, 0, 0, 0, 0, 0), (0, -2, 2, 0.33, -1.67, 2.33), ({"day-0": 3, "day-3": 3}, [])),
        ((0, 0, 1, 1, 1), (0, -3, -1, 0, 1), ({"day-0": 2, "day-2": 3}, [])),
        ((0, 1, 1, 1, 2), (0, 0, -2, 2, 0), ({"day-1": 3}, ["day/0.png", "day/4.png"])),
    ],
)
def test_a_subfolder_that_clearly_holds_more_is_grouped(studio, scenes, stops, expected, tagged):
    studio.shoot([SCENES[scene] for scene in scenes], stops, tagged, prefix="shoot/day/")
    assert planned(studio.folder / "shoot") == expected


@pytest.mark.parametrize("options", [(), ("--strip-metadata",)])
def test_our_own_results_in_a_folder_are_passed_over_and_named(freemef, studio, tmp_path, options):
    folder = studio.shoot(landscape(32, 48), prefix="shoot/hall/")[0].parent
    # The DNG must not hide the frame of the same name, as a camera's RAW would.
    assert freemef("fuse", folder, "-o", folder / "hdr.jpg", "-o", folder / "1.dng", *options) == (0, "")
    status, said = freemef("fuse", folder, "-o", tmp_path / "again.jpg", *options)
    assert (status, said.count("is passed over: FreeMEF made it")) == (0, 2)
    assert (tmp_path / "again.jpg").read_bytes() == (folder / "hdr.jpg").read_bytes()
    assert "hall/hdr.jpg is passed over" in freemef("batch", folder.parent, "-o", tmp_path / "out")[1].replace(
        "\\", "/"
    )
    assert report_of(tmp_path / "out")["brackets"][0]["files"] == ["0.png", "1.png", "2.png"]
    assert [len(fuse_linear(folder).stops), len(fuse_linear([folder / "hdr.jpg"]).stops)] == [3, 1]


@needs_links
def test_every_picture_is_in_the_report(freemef, studio, tmp_path):
    shoot = tmp_path / "shoot"
    studio.shoot(SCENES[0], prefix="shoot/hall/", suffix=".jfif")
    studio.save("shoot/hall/3.gif", expose(SCENES[0], 4))
    studio.save("shoot/hall/4.bak", expose(SCENES[0], 4), format="JPEG")
    studio.shoot(SCENES[1], (-2, 0), prefix="shoot/linked/")
    (shoot / "linked" / "2.png").symlink_to("gone.png")
    (shoot / "linked" / "up").symlink_to("..")
    (shoot / "elsewhere").symlink_to("unplugged")
    write_raw(studio.save("shoot/single.jpg", expose(SCENES[2], 0)).with_suffix(".dng"), SCENES[2], 0)
    (shoot / "notes.txt").write_text("no picture")

    status, said = freemef("batch", shoot, "-o", tmp_path / "out")
    report = report_of(tmp_path / "out")
    assert status == 1
    assert [(b["status"], len(b["paths"])) for b in report["brackets"]] == [("fused", 3), ("failed", 3)]
    assert "2.png does not exist" in report["brackets"][1]["error"]
    assert report["singles"] == ["single.dng"]
    unusual = {"hall/3.gif", "hall/4.bak", "linked/up", "elsewhere"}
    assert {each["path"] for each in report["passed_over"]} == {*unusual, "single.jpg"}
    assert all(f"{name} is passed over" in said for name in unusual)


@pytest.mark.skipif(os.name == "nt", reason="whole paths are limited to 260 characters on Windows")
def test_the_longest_names_are_fused_and_remembered(freemef, studio, tmp_path):
    names = "a" * 248, "é" * 127 + "x", "é" * 127 + "y"
    for name in names:
        studio.shoot(landscape(32, 48), (-2, 0), prefix=f"shoot/{name}/")
    for expected in ("fused", "skipped"):
        assert freemef("batch", tmp_path / "shoot", "-o", tmp_path / "out")[0] == 0
        assert [bracket["status"] for bracket in report_of(tmp_path / "out")["brackets"]] == [expected] * 3
    assert len(list((tmp_path / "out").glob("*.jpg"))) == 3
    assert (tmp_path / "out" / f"{names[0]}.jpg").exists()


def test_earlier_results_inside_the_shoot_are_no_brackets(freemef, studio, tmp_path):
    studio.shoot(landscape(32, 48), prefix="shoot/hall/")
    freemef("batch", tmp_path / "shoot", "-o", tmp_path / "shoot" / "first")
    studio.save("shoot/first/retouched.jpg", expose(SCENES[0], 0))
    assert planned(tmp_path / "shoot") == ({"hall": 3}, [])


def test_a_raw_file_that_holds_a_bracket_is_one_by_itself(tmp_path):
    for name in ("loose", "one/a", "two/a", "two/b"):
        (path := tmp_path / "shoot" / f"{name}.dng").parent.mkdir(parents=True, exist_ok=True)
        write_dng(path, *(counts(mosaic(sensed(SMOOTH * 2.0**stops))) for stops in (0, -2, 2)))
    assert planned(tmp_path / "shoot") == (dict.fromkeys(["loose", "one", "two-a", "two-b"], 1), [])

"""Finding the brackets among loose files."""

import numpy as np
import pytest
from scenes import expose, exposure_tags, landscape, moved, write_raw

from freemef_core.shoot.plan import plan_shoot

SCENES = [landscape(96, 128, seed, high=0)[:: (-1) ** (seed // 2), :: (-1) ** seed] for seed in range(4)]
THREE, FIVE = (0, -2, 2), (-4, -2, 0, 2, 4)

# Each bracket is its scene and its stops in shooting order.
SHOOTS = {
    "mixed lengths and orders": [(0, THREE), (1, FIVE), (2, (2, 0, -2)), (3, (0, -3)), (0, (0, -1, 1, -2, 2, -3, 3))],
    "one tripod position": [(0, THREE), (0, THREE), (0, THREE)],
    "one position, other lengths": [(1, (-2, 0, 2)), (1, FIVE)],
    "one position, metered again": [(2, THREE), (2, (0.33, -1.67, 2.33))],
    "pairs": [(0, (0, -3)), (0, (0, -3)), (1, (0, -3))],
    "repeated exposures": [(0, (-3, -2, -1, 0, 1, 2, 2)), (1, (0, -2, 0, 2))],
    "single shots": [(0, (0,)), (1, THREE), (2, (0,)), (3, (1,))],
    "a burst": [(0, (0,)), (0, (0,)), (0, (0,))],
}
CLOCKS = {
    "right": lambda bracket, shot: 60 * bracket + shot,
    "no pause": lambda bracket, shot: shot,
    "stopped": lambda bracket, shot: 0,
    "wild": lambda bracket, shot: (shot * 7919) % 23 * 3600,
    "no exif": None,
}


def shoot(studio, brackets, clock, first=1, longer=0):
    groups, number = [], 0
    for i, (scene, stops) in enumerate(brackets):
        groups.append([])
        for stop in stops:
            pixels = expose(moved(SCENES[scene], number % 3), stop, seed=number)
            tags = {"exif": exposure_tags(stop + longer, clock(i, number))} if clock else {}
            groups[-1].append(studio.save(f"IMG_{(first + number) % 10_000}.jpg", pixels, **tags))
            number += 1
    return groups


def found(studio, **options):
    plan = plan_shoot(studio.folder, studio.folder / "out", **options)
    assert all(bracket.name == bracket.files[0].stem for bracket in plan.brackets)
    return sorted([*(list(bracket.files) for bracket in plan.brackets), *([path] for path in plan.singles)])


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("kind", SHOOTS)
def test_brackets_are_found(studio, kind, clock):
    expected = shoot(studio, SHOOTS[kind], CLOCKS[clock])
    assert found(studio) == sorted(expected)


def test_long_exposures_with_short_pauses_between_sets(studio):
    seconds = np.cumsum([0, 8, 2, 32 + 3, 8, 2]).tolist()
    expected = shoot(studio, [(0, THREE), (0, THREE)], lambda _, shot: seconds[shot], longer=9)
    assert found(studio) == sorted(expected)


def test_a_later_shot_of_the_same_view_is_single(studio):
    expected = shoot(studio, [(0, THREE), (0, (1,))], CLOCKS["right"])
    assert found(studio) == sorted(expected)


def test_the_file_counter_may_roll_over(studio):
    expected = shoot(studio, [(0, THREE), (1, FIVE), (2, THREE)], CLOCKS["right"], first=9995)
    assert found(studio) == sorted(expected)


def test_pairs_count_as_raw_and_sidecars_and_hidden_files_not_at_all(studio):
    (jpegs,) = shoot(studio, [(0, THREE)], None)
    raws = [write_raw(path.with_suffix(".DNG"), SCENES[0], stops) for path, stops in zip(jpegs, THREE, strict=True)]
    for name in ("IMG_1.xmp", "IMG_1.DNG.pp3", "._IMG_1.jpg", "Thumbs.db"):
        (studio.folder / name).write_text("not a picture")
    assert found(studio) == [raws]


def test_a_count_can_be_forced(studio):
    first, second = shoot(studio, [(0, THREE), (0, THREE)], None, first=8)
    assert found(studio, count=6) == [first + second]

"""Finding the brackets among loose files."""

import numpy as np
import pytest
from PIL.ExifTags import IFD, Base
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


def on_card(studio, shots):
    """Each shot is its view, the stops that the view gets, the stops that its tags state, and further tags."""
    paths = []
    for i, (view, stops, stated, more) in enumerate(shots):
        exif = exposure_tags(stated, 2 * i)
        exif[IFD.Exif].update(more)
        paths.append(studio.save(f"IMG_{i}.jpg", expose(view, stops, seed=i), exif=exif))
    return paths


def automatic(biases, metered=0, writes_bias=True):
    tags = ({Base.ExposureMode: 2, Base.ExposureBiasValue: float(bias * writes_bias)} for bias in biases)
    return [(SCENES[0], metered + bias, metered + bias, more) for bias, more in zip(biases, tags, strict=True)]


@pytest.mark.parametrize(
    ("whole", "begun", "metered", "writes_bias"),
    [(THREE, 2, 0.67, True), ((-2, 0, 2), 2, -1, True), (FIVE, 3, 1, True), (THREE, 1, 1, True), (THREE, 2, 0, False)],
)
def test_an_aborted_bracket_is_left_alone(studio, whole, begun, metered, writes_bias):
    single = SCENES[0], 0.33, 0.33, {Base.ExposureMode: 0}
    paths = on_card(
        studio, [single, *automatic(whole[:begun], metered, writes_bias), *automatic(whole, 0, writes_bias)]
    )
    assert found(studio) == [*([path] for path in paths[: 1 + begun]), paths[1 + begun :]]


def test_a_short_automatic_bracket_before_a_longer_one_is_whole(studio):
    paths = on_card(studio, [*automatic(THREE), *automatic((0, -2, 2, -4, 4))])
    assert found(studio) == [paths[:3], paths[3:]]


HAZE = [np.broadcast_to(np.geomspace(0.1, 0.1 * k, 96)[:, None, None], (96, 128, 3)) for k in (2, 3)]


@pytest.mark.parametrize(
    "shots",
    [
        [(HAZE[0], 0, 3, {}), (HAZE[1], 1.5, 0, {})],
        [(HAZE[0], 0, 0, {Base.FocalLength: 24.0}), (HAZE[1], 2, 2, {Base.FocalLength: 70.0})],
    ],
    ids=["the shorter exposure is the brighter", "the lens was zoomed"],
)
def test_featureless_views_are_told_apart_by_their_tags(studio, shots):
    paths = on_card(studio, shots)
    assert found(studio) == [[path] for path in paths]


def test_orientation_tags_may_differ_within_a_bracket_but_not_hide_another_view(studio):
    paths = []
    for i, (scene, stops, orientation) in enumerate([(0, 0, 1), (0, -2, 6), (0, 2, 3), (1, 1, 8)]):
        exif = exposure_tags(stops, i)
        exif[Base.Orientation] = orientation
        paths.append(studio.save(f"IMG_{i}.jpg", expose(SCENES[scene], stops), exif=exif))
    assert found(studio) == [paths[:3], paths[3:]]

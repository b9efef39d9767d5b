from dataclasses import replace

import cv2
import numpy as np
import pytest
from tone_scenes import VIEW, WALL, chroma, lightness, result_of, room, texture

from freemef_core import FreeMEFError, Result, tone_map
from freemef_core.base.look import LOOKS
from freemef_core.tone.grade import grade
from freemef_core.tone.grid import MIN_SLOPE, Grid

LOCAL = "natural", "interior", "night"


@pytest.mark.parametrize("look", LOCAL)
def test_a_view_keeps_the_contrast_of_a_frame_exposed_for_it(look):
    exposed = lightness(tone_map(result_of(room() / 11), "none")[VIEW])
    assert exposed.mean() == pytest.approx(60, abs=3)
    assert lightness(tone_map(result_of(room()), look)[VIEW]).std() > 0.85 * exposed.std()


def test_a_lamp_stands_out_from_its_glow():
    radius = np.hypot(*(np.indices((320, 480)) - 160))[..., None]
    light = 0.1 * texture((320, 480), 0.3) + np.where(radius < 30, 30, 2 * np.exp((30 - radius) / 12))
    shown = lightness(tone_map(result_of(light)))[..., None]
    assert shown[radius < 27].mean() - shown[(radius > 32) & (radius < 38)].mean() > 30


@pytest.mark.parametrize("look", LOCAL)
@pytest.mark.parametrize("colour", [(1, 1, 1), (1, 0.2, 0.02)])
def test_a_sun_is_the_brightest_thing_and_has_no_dark_ring(look, colour):
    radius = np.hypot(*(np.indices((320, 480)) - 120))
    light = 0.6 + np.where(radius < 5, 2000, 2000 / (radius + 1) ** 2)[..., None] * colour
    light[220:] = 0.05 * texture((100, 480), 0.6)
    shown = lightness(tone_map(result_of(light), look))[120, 120:]
    assert shown[0] > (97 if colour[2] == 1 else 85)
    assert (shown - np.minimum.accumulate(shown)).max() < 2.5


@pytest.mark.parametrize("look", LOCAL)
def test_a_clear_sky_has_no_halo_around_a_tower(look):
    light = np.full((800, 1200, 3), 2.0)
    light[500:] = light[200:, 503:703] = 0.06
    sky = tone_map(result_of(light), look)[light > 1]
    assert np.ptp(sky) < 0.025


def test_night_is_no_brighter_than_its_longest_exposure():
    street = result_of(0.015 * texture((320, 480), 1.5, grain=12), stops=(-4, -2, 0))
    longest, natural, night = (np.median(lightness(tone_map(street, look))) for look in ("none", "natural", "night"))
    assert night <= natural < longest + 3


def test_the_night_look_darkens_a_long_exposure_and_keeps_its_lights():
    natural, night = (lightness(tone_map(result_of(room()), look)) for look in ("natural", "night"))
    assert night[WALL].mean() < natural[WALL].mean() - 12
    assert night[VIEW].mean() > 60


def test_interior_does_not_turn_a_windows_bars_black():
    light = room(outside=40)
    light[60:180, 185:193] = 1
    assert lightness(tone_map(result_of(light), "interior"))[80:160, 187:191].mean() > 30


def test_white_begins_where_the_merge_put_what_clipped():
    """Here the merge has lifted it by 0.4 stops, and a cloud that one frame saw lies at the clipping level."""
    light = room(outside=6)
    light[60:110, 120:260], light[110:130, 120:260] = 16 * 2**0.4, 15.5
    shown = lightness(tone_map(result_of(light, ceiling=16)))[:, 130:250]
    assert shown[70:100].min() > 98
    assert shown[115:125].mean() < 97


def test_a_deep_scene_has_blacks():
    assert np.percentile(lightness(tone_map(result_of(0.15 * texture((320, 480), 1.8, grain=8)))), 1) < 8


@pytest.mark.parametrize("level", [0.25, 0.65], ids=["fog", "snow"])
def test_a_soft_scene_stays_soft_and_light(level):
    scene = result_of(level * texture((320, 480), 0.15, grain=8), stops=(-2, 0, 2))
    shot, shown = (lightness(tone_map(scene, look)) for look in ("none", "natural"))
    assert shown.std() < 1.25 * shot.std()
    assert shown.mean() > shot.mean() - 5


def test_interior_makes_walls_bright_and_neutral_and_leaves_daylight_alone():
    warm = result_of(room(cast=(1.35, 1, 0.6)))
    natural, interior = tone_map(warm), tone_map(warm, "interior")
    assert lightness(interior[WALL]).mean() > 65
    assert chroma(interior[WALL]).mean() < 0.4 * chroma(natural[WALL]).mean()
    assert chroma(interior[VIEW]).mean() < 1


@pytest.mark.parametrize("look", LOCAL)
@pytest.mark.parametrize("width", [768, 1500])
def test_a_full_panorama_has_no_seam(look, width):
    light = cv2.resize(room(), (width, width // 2))
    for turn in (0.22, 0.4, 0.57):  # beside the window, through it, and past it
        picture = tone_map(result_of(np.roll(light, -int(turn * width), 1)), look)
        before, seam, after = np.abs(np.diff(picture[:, [-2, -1, 0, 1]], axis=1)).mean((0, 2))
        assert seam < 1.3 * max(before, after) + 0.5 / 255


def test_a_wide_picture_that_is_not_a_panorama_does_not_wrap():
    assert not grade(result_of(cv2.resize(room(), (800, 300))), None).gain.wraps


@pytest.mark.parametrize("look", LOCAL)
def test_locked_tiles_match_where_they_overlap(look):
    light = np.hstack([room((1.3, 1, 0.7)), room((1.3, 1, 0.7), outside=0.1)[:, ::-1]]) * texture((320, 960), 0.3)
    left, right = result_of(light[:, :640]), result_of(light[:, 320:])
    right = replace(right, metering=grade(left, look).metering)
    assert np.abs(tone_map(left, look)[:, 400:560] - tone_map(right, look)[:, 80:240]).mean() < 1.5 / 255


def test_never_reversing_gives_the_nearest_rising_curve():
    rng = np.random.default_rng(0)
    grid = Grid.of(rng.normal(size=(16, 24)).astype(np.float32))
    rising = grid.holding(-0.5 * grid.levels)
    assert rising.never_reversing().values == pytest.approx(rising.values, abs=1e-5)
    shown = grid.holding(rng.normal(size=grid.values.shape)).never_reversing().values + grid.levels
    assert (np.diff(shown, axis=1) / np.diff(grid.levels, axis=0)).min() > 0.99 * MIN_SLOPE


@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize(
    ("size", "level"), [((1, 1), 0), ((1, 700), -1), ((700, 2), 1e-7), ((5, 3), 6e4), ((40, 60), 1e30)]
)
def test_any_size_and_brightness_gives_a_picture(look, size, level):
    picture = tone_map(Result.of_light(np.full((*size, 3), level)), look)
    assert picture.shape == (*size, 3)
    assert (picture < 0.02).all() if level < 1 else (picture > 0.7).all()


@pytest.mark.parametrize("dtype", ["float16", float, np.float32, "u1", np.dtype("uint16")])
def test_each_dtype_holds_the_same_picture(dtype):
    picture = tone_map(result_of(room()), dtype=dtype)
    top = np.iinfo(dtype).max if picture.dtype.kind == "u" else 1
    assert picture.dtype == dtype
    assert np.abs(picture / top - tone_map(result_of(room()))).max() < 0.002


@pytest.mark.parametrize("dtype", ["int16", int, bool, "uint32", complex, ">u2", str, "colour", 8])
def test_other_dtypes_are_refused(dtype):
    with pytest.raises(FreeMEFError, match="dtype"):
        tone_map(result_of(room()), dtype=dtype)


def test_a_hole_is_not_metered():
    light, valid = np.pad(room(), [(0, 200), (0, 0), (0, 0)]), np.pad(np.ones((320, 480), np.uint8), [(0, 200), (0, 0)])
    assert np.abs(tone_map(result_of(light, valid=valid))[:300] - tone_map(result_of(room()))[:300]).mean() < 0.01

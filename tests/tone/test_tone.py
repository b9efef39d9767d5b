import colorsys

import cv2
import numpy as np
import pytest
from scenes import landscape, with_box

from freemef_core import FreeMEFError, Look, Result, tone_map
from freemef_core.base.look import LOOKS
from freemef_core.image import srgb

STOPS = (-4, 0, 2)
RESULT = Result(landscape(low=-7, high=3), stops=STOPS)


@pytest.mark.parametrize("look", LOOKS)
@pytest.mark.parametrize("size", [(400, 600), (1600, 2400)])
def test_a_wall_beside_a_six_stop_window_stays_flat(look, size):
    height, width = size
    room = np.full((*size, 3), 0.1, np.float32)
    room[height // 4 : height // 2, width // 3 + 1 : width // 2 + 2] *= 64
    wall = tone_map(Result(room, stops=STOPS, ceiling=16), look)[room < 1]
    assert np.ptp(wall) / wall.mean() < 0.02


@pytest.mark.parametrize("look", LOOKS)
def test_a_preview_matches_the_export(look):
    result = Result(cv2.resize(RESULT.linear, (2400, 1800), interpolation=cv2.INTER_LINEAR), stops=STOPS)
    export = cv2.resize(tone_map(result, look), (700, 525), interpolation=cv2.INTER_AREA)
    assert np.abs(tone_map(result.shrunk(700), look) - export).mean() < 1 / 255


@pytest.mark.parametrize("look", ["natural", "interior", "filmic"])
@pytest.mark.parametrize("level", [0.05, 1, 6])
def test_hue_is_kept(look, level):
    orange = np.array([1, 0.35, 0.08])
    picture = tone_map(Result(with_box(RESULT.linear, 120, light=level * orange), stops=STOPS), look)
    found = colorsys.rgb_to_hsv(*srgb.decode(picture[95, 135]))[0]
    assert found == pytest.approx(colorsys.rgb_to_hsv(*orange)[0], abs=0.005)


def test_none_is_plain_srgb():
    assert np.abs(tone_map(RESULT, "none") - srgb.encode(RESULT.linear.clip(0, 1))).max() < 1e-4


def test_natural_shows_more_of_both_ends_and_interior_is_brighter():
    plain, natural, interior = (tone_map(RESULT, look) for look in ("none", "natural", "interior"))
    assert natural[:, -30:].std() > 3 * plain[:, -30:].std()
    assert interior[:, :90].mean() > natural[:, :90].mean() > plain[:, :90].mean()


@pytest.mark.parametrize(
    ("control", "measure"),
    {
        "exposure": np.mean,
        "highlights": lambda picture: picture[:, -40:].mean(),
        "shadows": lambda picture: picture[:, :40].mean(),
        "contrast": np.std,
        "saturation": lambda picture: picture.std(2).mean(),
        "temperature": lambda picture: (picture[..., 0] - picture[..., 2]).mean(),
        "tint": lambda picture: (picture.mean(2) - picture[..., 1]).mean(),
    }.items(),
)
def test_each_control_works_both_ways(control, measure):
    less, same, more = (measure(tone_map(RESULT, Look(**{control: value}))) for value in (-0.6, 0, 0.6))
    assert less + 0.003 < same < more - 0.003


@pytest.mark.parametrize("settings", [{"name": "vivid"}, {"exposure": 9}, {"tint": float("nan")}])
def test_a_bad_look_is_refused(settings):
    with pytest.raises(FreeMEFError):
        Look(**settings)

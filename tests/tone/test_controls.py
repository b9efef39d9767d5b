import cv2
import numpy as np
import pytest
from tone_scenes import VIEW, WALL, WINDOW, chroma, lightness, result_of, room, texture

from freemef_core import FreeMEFError, Look, tone_map
from freemef_core.base.look import LOOKS
from freemef_core.device import bands
from freemef_core.tone.aberration import measure_aberration

ROOM, WARM = result_of(room()), result_of(room(cast=(1.4, 1, 0.55)))
MASK = np.zeros(ROOM.size, np.uint8)
MASK[WINDOW] = 255
EVERYTHING = {
    **dict.fromkeys(("highlights", "shadows", "window_pull", "blacks", "clarity", "vibrance", "temperature"), 0.4),
    **{"white_balance": "auto", "remove_fringes": True, "area_mask": MASK},
}


@pytest.mark.parametrize("name", ["natural", "interior"])
@pytest.mark.parametrize("control", [{"highlights": -1}, {"window_pull": 1}])
def test_a_window_gets_darker_and_clearer_and_the_wall_stays(name, control):
    before, after = (lightness(tone_map(ROOM, Look(name, **values))) for values in ({}, control))
    assert after[VIEW].mean() < before[VIEW].mean() - 2
    assert after[VIEW].std() > 1.08 * before[VIEW].std()
    assert after[WALL].mean() == pytest.approx(before[WALL].mean(), abs=1 if "window_pull" in control else 7)


@pytest.mark.parametrize(
    ("control", "measure"),
    {
        "blacks": lambda picture: np.percentile(picture, 3),
        "whites": lambda picture: np.percentile(picture, 97),
        "clarity": lambda picture: picture[VIEW].std(),
        "vibrance": lambda picture: picture[WALL].std(2).mean(),
        "strength": lambda picture: picture[240:, :150].mean() - picture[VIEW].mean(),
    }.items(),
)
def test_each_further_control_works_both_ways(control, measure):
    less, same, more = (measure(tone_map(WARM, Look(**{control: value}))) for value in (-0.6, 0, 0.6))
    assert less + 0.005 < same < more - 0.005


def test_vibrance_spares_rich_colours():
    colours = result_of([[[0.3, 0.25, 0.2], [0.4, 0.03, 0.005]]])
    pale, rich = (chroma(tone_map(colours, Look("none", vibrance=1))) / chroma(tone_map(colours, "none")))[0]
    assert pale > 1.5
    assert 1 < rich < 1.15


def test_sharpening_steepens_an_edge_and_leaves_faint_noise_alone():
    light = 0.1 * texture((60, 90), 0.01, grain=0.5)
    light[:, 45:] *= 3
    edge = result_of(cv2.GaussianBlur(light, (0, 0), 1))
    soft, sharp = (tone_map(edge, Look("none", sharpening=amount)) for amount in (0, 1))
    assert np.diff(sharp, axis=1).max() > 1.3 * np.diff(soft, axis=1).max()
    assert np.abs(sharp - soft)[:, :35].max() < 1e-4


@pytest.mark.parametrize("name", LOOKS)
def test_a_masked_area_gets_its_own_exposure(name, tmp_path):
    cv2.imwrite(str(path := tmp_path / "mask.png"), MASK[::2, ::2])
    plain = tone_map(ROOM, name)
    for mask in (MASK, MASK > 0, cv2.resize(MASK, None, fx=3, fy=3) / 255, path, str(path)):
        masked = tone_map(ROOM, Look(name, area_mask=mask, area_exposure=-3))
        assert masked[VIEW].mean() < plain[VIEW].mean() - 0.25
        assert np.abs(masked - plain)[WALL].max() < 1e-4


@pytest.mark.parametrize("mask", [MASK.T, np.ones(5), np.ones((0, 0)), {}, "absent.png"])
def test_a_bad_area_mask_is_refused(mask):
    with pytest.raises(FreeMEFError):
        tone_map(ROOM, Look(area_mask=mask))


@pytest.mark.parametrize("balance", ["auto", "0.8, 0.9", "1,1"])
@pytest.mark.parametrize("cast", [(1.4, 1, 0.55), (0.75, 1, 1.4), (0.9, 1.1, 0.85)])
def test_white_balance_makes_a_grey_wall_grey_beside_a_red_sofa(balance, cast):
    light = room(cast)
    light[:120, 300:] *= np.float32([2.5, 0.3, 0.3])
    assert chroma(tone_map(result_of(light), Look(white_balance=balance))[WALL]).mean() < 1.5


def test_auto_white_balance_leaves_a_blue_sky_over_sand():
    light = np.full((200, 300, 3), [0.3, 0.22, 0.12], np.float32)
    light[:100] = 0.25, 0.36, 0.6
    assert np.abs(tone_map(result_of(light), Look(white_balance="auto")) - tone_map(result_of(light))).max() < 0.05


def test_the_cameras_white_balance_overrides_interiors():
    assert chroma(tone_map(WARM, Look("interior", white_balance="camera"))[WALL]).mean() > 15


@pytest.mark.parametrize("name", LOOKS)
@pytest.mark.parametrize(
    "control", [{"temperature": 1}, {"tint": -1}, {"white_balance": "auto"}, {"highlights": -1}, {"area_mask": MASK}]
)
def test_blown_whites_stay_white(name, control):
    blown = result_of(room(cast=(1.4, 1, 0.55), outside=500).clip(max=16), ceiling=16)
    view = tone_map(blown, Look(name, **control))[VIEW]
    assert view.min() > 0.96
    assert np.ptp(view, axis=2).max() < 0.005


@pytest.mark.parametrize("balance", ["daylight", "0.5", "640,480", "nan,0", "0,0,0", 5500])
def test_a_bad_white_balance_is_refused(balance):
    with pytest.raises(FreeMEFError, match="white balance"):
        Look(white_balance=balance)


def test_a_clipped_point_is_refused():
    with pytest.raises(FreeMEFError, match="clipped"):
        tone_map(result_of(room(outside=500).clip(max=16), ceiling=16), Look(white_balance="0.4,0.4"))


def through_lens(shifts, size=(900, 1300)):
    """Overlapping discs, some coloured, with red and blue magnified by these shares."""
    rng, light = np.random.default_rng(0), np.full((*size, 3), 0.1, np.float32)
    for _ in range(400):
        colour = rng.uniform(0.02, 0.7) * np.exp2(rng.normal(0, 0.4, 3))
        cv2.circle(light, rng.integers(size[::-1]).tolist(), int(rng.integers(15, 60)), colour.tolist(), -1)
    light = cv2.GaussianBlur(light, (0, 0), 1)
    for channel, shift in zip((0, 2), shifts, strict=True):
        zoom = cv2.getRotationMatrix2D(((size[1] - 1) / 2, (size[0] - 1) / 2), 0, 1 + shift)
        light[..., channel] = cv2.warpAffine(light[..., channel], zoom, size[::-1], borderMode=cv2.BORDER_REPLICATE)
    return result_of(light * rng.normal(1, 0.01, light.shape))


@pytest.mark.parametrize("shifts", [(0.0025, -0.0015), (-0.0008, 0.001)])
def test_fringes_are_measured_and_removed(shifts):
    result, true = through_lens(shifts), tone_map(through_lens((0, 0)), "none")
    assert measure_aberration(result).sum(1) == pytest.approx(shifts, abs=1e-4)
    before, after = (np.square(tone_map(result, Look("none", remove_fringes=on)) - true).mean() for on in (False, True))
    assert after < 0.3 * before


def test_no_fringes_are_found_where_there_are_none():
    noise = np.random.default_rng(0).uniform(size=(200, 300, 3))
    for result in (through_lens((0, 0)), *map(result_of, (noise, np.ones((50, 60, 3)), np.zeros((1, 1, 3))))):
        assert np.abs(measure_aberration(result)).max() < 1e-4


def test_bands_and_rows_leave_no_trace(monkeypatch):
    result, look = through_lens((0.002, -0.002), (320, 480)), Look(**EVERYTHING, sharpening=1)
    whole = tone_map(result, look, device="cpu")
    monkeypatch.setattr(bands, "CPU_PIXELS", 7000)
    assert np.abs(tone_map(result, look, rows=slice(50, 320), device="cpu") - whole[50:]).max() < 0.004


def test_a_preview_matches_the_export_with_every_control():
    result, look = result_of(cv2.resize(WARM.linear, (2400, 1600))), Look("interior", **EVERYTHING)
    export = cv2.resize(tone_map(result, look), (900, 600), interpolation=cv2.INTER_AREA)
    assert np.abs(tone_map(result.shrunk(900), look) - export).mean() < 1 / 255

"""Stops, the camera's curve, the reference and frames that do not belong."""

import cv2
import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base
from scenes import error_in_stops, expose, landscape, s_curve

from freemef_core import FreeMEFError, fuse_linear, load_exposure_stack
from freemef_core.base.stops import parse_stops
from freemef_core.image import srgb

SCENE = landscape()
CURVES = {
    "srgb": srgb.encode,
    "contrasty": s_curve,
    "gamma": lambda light: light ** (1 / 1.8),
    "film": lambda light: (1 - np.exp(-3.5 * light)) ** 0.6 / (1 - np.exp(-3.5)) ** 0.6,
}


@pytest.mark.parametrize("curve", CURVES)
def test_the_cameras_curve_is_recovered(studio, curve):
    linear = fuse_linear(studio.shoot(SCENE, curve=CURVES[curve]), reference="middle").linear
    midtones = (SCENE.min(2) > 0.01) & (SCENE.max(2) < 3)
    assert error_in_stops(linear * np.median((SCENE / linear)[midtones]), SCENE)[midtones].mean() < 0.06


@pytest.mark.parametrize(
    "tags", [None, (0, 0, 0), (2, 0, -2), (-6, 0, 1)], ids=["absent", "equal", "reversed", "wrong"]
)
def test_pixels_win_over_bad_tags(studio, tags):
    stack = load_exposure_stack(studio.shoot(SCENE, tagged=tags), reference="middle")
    assert stack.stops == pytest.approx((-2, 0, 2), abs=0.2)
    assert "estimated" in stack.summary()


@pytest.mark.parametrize(
    "settings",
    [
        [(1 / 250, 0.0, 100), (1 / 60, 0.0, 100), (1 / 15, 0.0, 100)],
        [(1 / 60, 11.0, 100), (1 / 60, 5.6, 100), (1 / 60, 2.8, 100)],
        [(1 / 60, 8.0, 100), (1 / 60, 8.0, 400), (1 / 30, 8.0, 800)],
    ],
    ids=["manual lens", "aperture", "iso"],
)
def test_shutter_aperture_and_iso_all_count(studio, settings):
    files = []
    for stops, values in zip((-2, 0, 2), settings, strict=True):
        exif = Image.Exif()
        exif[IFD.Exif] = dict(zip((Base.ExposureTime, Base.FNumber, Base.ISOSpeedRatings), values, strict=True))
        files.append(studio.save(f"{stops}.png", expose(SCENE, stops), exif=exif))
    assert np.diff(load_exposure_stack(files).stated_stops) == pytest.approx([2, 2])


@pytest.mark.parametrize("stops", [(-2, 0, 0, 2), (0, 0)])
def test_exposures_may_repeat(studio, stops):
    assert load_exposure_stack(studio.shoot(SCENE, stops), reference="middle").stops == pytest.approx(stops, abs=0.1)


def test_given_stops_may_come_in_any_order(studio):
    stack = load_exposure_stack(studio.shoot(SCENE, tagged=None), ev=[2, -2, 0], reference="frame0.png")
    assert stack.stops == pytest.approx((0, 2, 4), abs=0.05)


@pytest.mark.parametrize("text", ["-2,0,2", " -2, 0, +2 ", "\N{MINUS SIGN}2 0 2", "-6/3;0;2.0", "-2,0; 0; 2,0"])
def test_stops_as_people_type_them(text):
    assert parse_stops(text) == [-2, 0, 2]


@pytest.mark.parametrize("text", ["dark", "1/0", "nan", "1e999"])
def test_other_text_is_not_stops(text):
    with pytest.raises(FreeMEFError, match="not a list of stops"):
        parse_stops(text)


def test_auto_reference_is_well_exposed(studio):
    assert load_exposure_stack(studio.shoot(landscape(low=-5, high=-0.5), (-4, -2, 0, 2, 4))).reference == 2


def test_auto_reference_avoids_a_shaken_frame(studio):
    scene = landscape(low=-5, high=-1)
    assert load_exposure_stack(studio.shoot([scene, cv2.blur(scene, (11, 3)), scene], (-1, 0, 1))).reference != 1


def test_a_flash_frame_is_left_out_with_a_notice(studio):
    y, x = np.mgrid[:192, :256]
    flash = SCENE * (0.5 + 4 * np.exp(-((x - 100) ** 2 + (y - 130) ** 2) / 6000))[..., None]
    files = studio.shoot([SCENE, SCENE, SCENE, flash], (-2, 0, 2, 0))
    stack = load_exposure_stack(files)
    assert [frame.name for frame in stack.frames] == ["frame0.png", "frame1.png", "frame2.png"]
    assert "frame3.png is lit differently" in stack.notices[0]
    assert len(load_exposure_stack(files, keep_all=True).frames) == 4

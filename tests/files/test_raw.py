import cv2
import numpy as np
import pytest
from scenes import NEUTRAL, error_in_stops, landscape, s_curve, with_box, write_raw

from freemef_core import fuse, fuse_linear, load_exposure_stack, tone_map

SCENE = cv2.GaussianBlur(landscape(), (0, 0), 2)  # little for demosaicing to lose
STOPS = (-2, 0, 2)


def shoot(folder, scene=SCENE, **options):
    return [write_raw(folder / f"IMG_{i}.DNG", scene, stops, **options) for i, stops in enumerate(STOPS)]


def test_light_and_colour_are_true(tmp_path):
    result = fuse_linear(shoot(tmp_path), reference="middle")
    assert result.stops == pytest.approx(STOPS, abs=0.02)
    assert error_in_stops(result.linear, SCENE)[SCENE.max(2) < 3].mean() < 0.03


@pytest.mark.parametrize("saturation", [16383, 13500])
def test_highlights_stay_neutral_wherever_the_sensor_clips(tmp_path, saturation):
    ramp = np.geomspace(0.1, 40, 256, dtype=np.float32)[:, None]
    result = fuse_linear(shoot(tmp_path, with_box(SCENE, 0, size=(70, 256), light=ramp), saturation=saturation))
    grey = tone_map(result)[75:115, 8:-8].mean(0)
    assert np.ptp(grey, axis=1).max() < 0.04
    assert grey[-10:].min() > 0.97


def test_the_set_shares_one_white_balance(tmp_path):
    expected = fuse_linear(files := shoot(tmp_path), reference="middle").linear
    write_raw(files[0], SCENE, STOPS[0], neutral=NEUTRAL * (1.3, 1, 0.8))
    assert error_in_stops(fuse_linear(files, reference="middle").linear, expected).mean() < 0.005


def test_the_look_is_as_finished_as_a_jpeg_brackets(tmp_path, studio):
    raw, jpeg = fuse(shoot(tmp_path)), fuse(studio.shoot(SCENE, curve=s_curve))
    assert raw.mean() == pytest.approx(jpeg.mean(), abs=0.03)
    assert raw.std() == pytest.approx(jpeg.std(), rel=0.15)


def test_orientation_tags_and_a_wrong_extension(tmp_path):
    files = [path.rename(path.with_suffix(".tif")) for path in shoot(tmp_path, orientation=6)]
    assert np.diff(load_exposure_stack(files).stated_stops) == pytest.approx([2, 2])
    linear = fuse_linear(files, reference="middle").linear
    assert np.median(error_in_stops(linear, np.rot90(SCENE, -1))) < 0.03


def test_a_truncated_file_is_refused(tmp_path, freemef):
    files = shoot(tmp_path)
    files[1].write_bytes(files[1].read_bytes()[:50_000])
    status, message = freemef("fuse", *files, "-o", tmp_path / "out.jpg")
    assert status == 1
    assert "IMG_1.DNG" in message

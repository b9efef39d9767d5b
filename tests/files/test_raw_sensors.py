"""Clipping, hot pixels and files with several frames."""

import cv2
import numpy as np
import pytest
from raw_files import GRBG, SMOOTH, X_TRANS, counts, flat, light_of, mosaic, read_light, sensed, write_dng
from scenes import error_in_stops, landscape

from freemef_core import FreeMEFError, fuse_linear, load_exposure_stack
from freemef_core.files.exif import exposure_stops
from freemef_core.files.header import read_header
from freemef_core.files.raw.defects import find_hot
from freemef_core.files.read import read_frames


def sky(colour, low, high):
    """A gradient of one colour, over some ground to align by."""
    light = landscape(96, 256, high=-1)
    light[:56] = np.geomspace(low, high, 256)[:, None] * colour
    return light


def chroma(light):
    band = light[8:48, 8:-8].mean(0)
    return band / band.sum(1, keepdims=True)


def shoot(folder, light, stops=(-2, 0, 2)):
    return [write_dng(folder / f"{s}.dng", counts(mosaic(sensed(light * 2.0**s))), seconds=2.0**s / 64) for s in stops]


@pytest.mark.parametrize("colour", [(0.25, 0.5, 1), (0.3, 1, 0.4), (0.2, 0.8, 0.9), (1, 0.3, 0.8), (1, 0.55, 0.2)])
def test_a_colour_that_the_darkest_frame_holds_has_no_band(tmp_path, colour):
    light = sky(colour, 0.1, 3.5)
    linear = fuse_linear(shoot(tmp_path, light), reference="middle").linear
    assert np.abs(chroma(linear) - chroma(light)).max() < 0.02


@pytest.mark.parametrize("colour", [(0.5, 0.7, 1), (1, 0.7, 0.45), (1, 1, 1)])
def test_a_sky_keeps_its_hue_where_green_clips_in_every_frame(tmp_path, colour):
    light = sky(colour, 0.5, 1.25 / sensed(np.array(colour))[1])
    found = read_light(*shoot(tmp_path, light, [0]))
    assert np.abs(chroma(found) - chroma(light)).max() < 0.03


def test_each_iso_has_its_own_clipping_level(tmp_path):
    light, clips = sky((1, 1, 1), 0.1, 12), {50: 3000, 200: 3950, 800: 3600}
    files = [
        write_dng(tmp_path / f"{iso}.dng", counts(mosaic(sensed(light * iso / 200)), clip), iso=iso)
        for iso, clip in clips.items()
    ]
    assert np.abs(chroma(fuse_linear(files).linear) - 1 / 3).max() < 0.015


def test_white_does_not_depend_on_whether_anything_clipped(tmp_path):
    lit = SMOOTH.copy()
    lit[:20] = 9
    dull, bright = (read_light(write_dng(tmp_path / "a.dng", counts(mosaic(sensed(x)), 3300))) for x in (SMOOTH, lit))
    assert bright[40:].mean() == pytest.approx(dull[40:].mean(), rel=0.01)


@pytest.mark.parametrize("cell", [GRBG, X_TRANS, None])
def test_hot_pixels_go_and_stars_stay(tmp_path, cell):
    hot = [(0, 0), (515, 70), *((10 + 19 * (i // 9), 9 + 13 * (i % 9)) for i in range(36))]
    points = flat(0, 516, 516)  # LibRaw demosaics no smaller X-Trans picture
    for i, (row, column) in enumerate(hot[2:]):
        points[row + 9, column + 6] = [(1, 1, 1), (1, 0.2, 0.05), (0.05, 0.15, 0.4)][i % 3]
    colours = sensed(flat(0.02, 516, 516) + cv2.GaussianBlur(points, (0, 0), 0.6))
    clean = colours[..., 1] if cell is None else mosaic(colours, cell)
    spoilt = clean.copy()
    spoilt[tuple(np.transpose(hot))] += np.geomspace(0.03, 2, len(hot))
    expected, found = (read_light(write_dng(tmp_path / "a.dng", counts(x), cell=cell)) for x in (clean, spoilt))
    for row, column in hot:
        assert np.abs(found - expected)[max(row - 3, 0) : row + 4, max(column - 3, 0) : column + 4].max() < 0.01
    for row, column in hot[2:]:
        star = np.s_[row + 6 : row + 13, column + 3 : column + 10]
        assert found[star].max() > 0.05
        assert found[star].sum() == pytest.approx(expected[star].sum(), rel=0.05)


def test_fine_texture_is_not_taken_for_hot_pixels():
    sharp = np.exp2(np.random.default_rng(0).normal(-4, 0.8, (300, 400, 1))).astype(np.float32)
    signal = mosaic(sensed(cv2.GaussianBlur(sharp * flat(1, 300, 400), (0, 0), 0.55)))
    assert len(find_hot(counts(signal), GRBG, 256, 1 / sensed(np.ones(3)))) < signal.size / 5000


def test_a_file_that_holds_a_bracket_gives_every_frame(tmp_path):
    light = SMOOTH * 12
    path = write_dng(tmp_path / "a.dng", *(counts(mosaic(sensed(light * 2.0**stop))) for stop in (0, 2, -2, -4)))
    frames = read_frames([path])
    assert read_header(path).frame_count == len({frame.name for frame in frames}) == 4
    assert [frame.path for frame in frames] == [path] * 4
    assert [exposure_stops(frame.metadata) for frame in frames] == [-6, None, None, None]
    assert np.median(error_in_stops(light_of(frames[3]), light / 16)) < 0.1


def test_equal_frames_of_a_pixel_shift_count_as_one(tmp_path):
    path = write_dng(tmp_path / "a.dng", *(counts(mosaic(sensed(SMOOTH)), seed=seed) for seed in range(4)))
    assert len(read_frames([path])) == 1


def test_a_frame_inside_a_file_can_be_the_reference(tmp_path):
    path = write_dng(tmp_path / "a.dng", *(counts(mosaic(sensed(SMOOTH * 2.0**stop))) for stop in (0, 2, -2)))
    assert [load_exposure_stack([path], reference=name).reference for name in ("a.dng", "a.dng #2")] == [1, 2]
    with pytest.raises(FreeMEFError, match=r"one of: a\.dng, a\.dng #2, a\.dng #3"):
        load_exposure_stack([path], reference="a.dng #4")

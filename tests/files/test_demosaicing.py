"""LibRaw's demosaicing, and what refines it."""

import cv2
import numpy as np
import pytest
from scenes import write_raw

from freemef_core import fuse_linear
from freemef_core.files.raw import bayer
from freemef_core.training.scene import dead_leaves

CELL = np.array([[0, 1], [1, 2]])


def developed(tmp_path, scene):
    return fuse_linear([write_raw(tmp_path / "a.dng", scene, 0)]).linear


def test_sharp_grey_edges_get_little_false_colour(tmp_path, monkeypatch):
    grey = cv2.GaussianBlur(0.1 * np.exp2(dead_leaves(np.random.default_rng(0), (160, 200))[..., 1]), (0, 0), 0.5)
    scene = np.dstack([grey.clip(0, 0.9)] * 3)

    def false_colour():
        return np.ptp(np.sqrt(developed(tmp_path, scene).clip(0)), axis=2).mean()

    refined = false_colour()
    monkeypatch.setattr(bayer, "refine", lambda *arguments: None)
    assert refined < 0.75 * false_colour()


def test_a_small_coloured_light_keeps_most_of_its_colour(tmp_path):
    scene = np.full((64, 64, 3), 0.01, np.float32)
    scene[30:33, 31:34] = 0.8, 0.03, 0.03
    scene = cv2.GaussianBlur(scene, (0, 0), 0.7)
    found, true = (x[26:37, 27:38].mean((0, 1)) for x in (developed(tmp_path, scene), scene))
    np.testing.assert_allclose(found, true, atol=0.25 * true[0])


def test_the_edges_of_what_the_reference_clips_get_no_magenta_dots(tmp_path):
    scene = np.full((96, 128, 3), 2.5, np.float32)
    scene[::16], scene[:, ::13] = 1.5, 1
    scene = cv2.GaussianBlur(scene, (0, 0), 0.7)
    files = [write_raw(tmp_path / f"{stop}.dng", scene, stop) for stop in (-2, 0)]
    light = fuse_linear(files, reference=files[1]).linear[4:-4, 4:-4]
    assert (light[..., 1] < 0.6 * light[..., ::2].min(2)).mean() < 0.001


def test_wires_do_not_tint_the_sky_behind_them(tmp_path):
    """They are all that the frames have in common, and demosaicing colours them where the sky clips."""
    scene = np.full((160, 240, 3), (1.8, 2.2, 2.8), np.float32)
    for x in range(0, 240, 30):
        cv2.line(scene, (x, 20), (240 - 2 * x, 160), (0.1, 0.1, 0.1), 1 + x // 100)
    scene = cv2.GaussianBlur(scene, (0, 0), 0.6)
    files = [write_raw(tmp_path / f"{stop}.dng", scene, stop) for stop in (-2, 0, 2)]
    ratios = fuse_linear(files, reference="middle").linear[4:10].mean((0, 1)) / scene[0, 0]
    assert ratios.max() < 1.02 * ratios.min()


@pytest.mark.parametrize("size", [(5, 5), (65, 7), (130, 33), (191, 40)])
@pytest.mark.parametrize("shift", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_bands_leave_no_seam_and_measured_codes_stay(size, shift, monkeypatch):
    pixels, cell = np.random.default_rng(0).integers(0, 65_536, (*size, 3), np.uint16), np.roll(CELL, shift, (0, 1))
    banded, whole = pixels.copy(), pixels.copy()
    bayer.refine(banded, cell, np.array([65_000, 60_000, 63_000]))
    monkeypatch.setattr(bayer, "_ROWS", 256)
    bayer.refine(whole, cell, np.array([65_000, 60_000, 63_000]))
    np.testing.assert_array_equal(banded, whole)
    sites = np.tile(cell, size)[: size[0], : size[1], None]
    assert np.take_along_axis(pixels - whole, sites, 2).max() <= 1

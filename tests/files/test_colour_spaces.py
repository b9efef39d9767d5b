"""The colour space of finished files and of EXR."""

import io
from dataclasses import replace

import imagecodecs
import numpy as np
import OpenEXR
import pytest
from PIL import Image, ImageCms
from raw_files import flat, read_light
from scenes import landscape
from test_writing import exiftool, needs_exiftool

from freemef_core import Delivery, FreeMEFError, Look, Result, fuse_linear, save, tone_map
from freemef_core.base.options import Settings
from freemef_core.base.presets import Preset
from freemef_core.files import colour
from freemef_core.image import srgb
from freemef_core.photometry.response import STANDARD_RENDERING

RESULT = Result(landscape(48, 64), response=STANDARD_RENDERING)
NAMES = {"srgb": "sRGB", "display-p3": "Display P3", "adobe-rgb": "Adobe RGB"}
# From linear Rec.709, worked out from each standard's chromaticities.
TO_P3 = np.array([[0.822462, 0.177538, 0], [0.033194, 0.966806, 0], [0.017083, 0.072397, 0.910520]])
TO_ADOBE = np.array([[0.715126, 0.284874, 0], [0, 1, 0], [0, 0.041162, 0.958838]])
TO_ACESCG = np.array([[0.613097, 0.339523, 0.047379], [0.070194, 0.916354, 0.013452], [0.020616, 0.109570, 0.869815]])
WIDE = {"display-p3": (TO_P3, srgb.decode), "adobe-rgb": (TO_ADOBE, lambda values: values ** (563 / 256))}


@pytest.mark.parametrize("space", WIDE)
@pytest.mark.parametrize("look", [Look(), Look("interior", blacks=0.5, contrast=0.5, sharpening=0.5)])
def test_colours_inside_srgb_are_the_same_in_every_space(space, look):
    matrix, decode = WIDE[space]
    wanted = srgb.decode(tone_map(RESULT, look)) @ matrix.T
    assert np.abs(decode(tone_map(RESULT, look, colour_space=space)) - wanted).max() < 1e-3


@pytest.mark.parametrize("space", WIDE)
def test_a_colour_outside_srgb_is_kept(space):
    (matrix, decode), green = WIDE[space], np.array([0.02, 0.5, 0.1])
    result = Result(flat(np.linalg.solve(matrix, green), 8, 8))
    assert result.linear.min() < -0.05
    assert decode(tone_map(result, "none", colour_space=space))[4, 4] == pytest.approx(green, abs=1e-3)


@pytest.mark.parametrize("space", NAMES)
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_a_file_names_its_space_and_reads_back(tmp_path, space, suffix):
    save(RESULT, path := tmp_path / f"a.{suffix}", delivery=Delivery(8, 100, strip_metadata=True, colour_space=space))
    with Image.open(path) as file:
        assert NAMES[space] in ImageCms.getProfileDescription(io.BytesIO(file.info["icc_profile"]))
    assert np.abs(srgb.encode(read_light(path)) - tone_map(RESULT)).mean() < 0.004


@needs_exiftool
@pytest.mark.parametrize("space", NAMES)
def test_exiftool_finds_the_space(tmp_path, space):
    save(RESULT, tmp_path / "a.jpg", delivery=Delivery(colour_space=space, gain_map=True))
    tags = exiftool(tmp_path / "a.jpg")
    assert NAMES[space] in tags["ICC_Profile:ProfileDescription"]
    assert tags["EXIF:ColorSpace"] == (1 if space == "srgb" else 0xFFFF)


@pytest.mark.parametrize("space", NAMES)
def test_wide_frames_are_converted_to_the_space_that_is_asked_for(tmp_path, studio, space):
    source = studio.save("wide.png", np.full((32, 32, 3), (90, 150, 60), np.uint8), icc_profile=colour.adobe_rgb())
    save(fuse_linear([source]), tmp_path / "a.tif", look="none", delivery=Delivery(colour_space=space))
    assert np.abs(read_light(tmp_path / "a.tif") - read_light(source)).max() < 0.005


@pytest.mark.parametrize("space", WIDE)
def test_ultra_hdr_has_the_same_gain_in_every_space(tmp_path, space):
    def decoded(name):
        save(RESULT, path := tmp_path / "a.jpg", delivery=Delivery(gain_map=True, colour_space=name))
        data = path.read_bytes()
        return imagecodecs.jpeg8_decode(data[data.rindex(b"\xff\xd8\xff") :]), imagecodecs.ultrahdr_decode(data)

    (gains, hdr), (wide_gains, wide_hdr) = decoded("srgb"), decoded(space)
    assert gains.max() > 200
    assert np.abs(gains.astype(int) - wide_gains).mean() < 1
    assert wide_hdr[:, -10:, 1].mean(dtype=float) == pytest.approx(hdr[:, -10:, 1].mean(dtype=float), rel=0.05)


@pytest.mark.parametrize(("space", "matrix", "red"), [("rec709", np.eye(3), 0.64), ("acescg", TO_ACESCG, 0.713)])
def test_exr_has_its_primaries_and_reads_back(tmp_path, space, matrix, red):
    valid = np.ones(RESULT.size, np.uint8)
    valid[0] = 0
    save(replace(RESULT, valid=valid), path := tmp_path / "a.exr", delivery=Delivery(exr_space=space))
    file = OpenEXR.File(str(path))
    pixels = file.channels()["RGBA"].pixels
    assert file.header()["chromaticities"][0] == pytest.approx(red)
    assert np.array_equal(pixels[..., 3], valid)
    assert np.allclose(pixels[1:, :, :3], RESULT.linear[1:] @ matrix.T, rtol=1e-3)
    assert np.allclose(read_light(path)[1:], RESULT.linear[1:], rtol=0.01, atol=1e-4)


def test_an_unknown_space_is_refused():
    with pytest.raises(FreeMEFError, match="srgb, display-p3, adobe-rgb"):
        tone_map(RESULT, colour_space="p3")


def test_a_preset_holds_the_spaces_and_one_without_them_still_loads():
    preset = Preset(Settings(correct_lens=True), delivery=Delivery(colour_space="adobe-rgb", exr_space="acescg"))
    assert Preset.from_json(preset.to_json()) == preset
    assert Preset.from_json('{"version": 1, "delivery": {"quality": 90}}') == Preset(delivery=Delivery(quality=90))

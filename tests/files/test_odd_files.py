"""Tags that disagree, renders with many layers, holes, and arrays of odd shapes."""

import struct
import subprocess
import sys
from dataclasses import replace

import cv2
import imagecodecs
import numpy as np
import OpenEXR
import pillow_heif
import pytest
from PIL import Image, PngImagePlugin
from PIL.ExifTags import Base
from raw_files import light_of, read_light
from scenes import expose, landscape

from freemef_core import Delivery, FreeMEFError, Result, save
from freemef_core.files.exif import exposure_stops
from freemef_core.files.orientation import as_stored, upright
from freemef_core.files.read import read_frames
from freemef_core.image.metadata import Metadata

SCENE = landscape(64, 96, high=0)


def tagged(folder, name, pixels, orientation, suffix=".png"):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    Image.fromarray(pixels).save(folder / f"{name}{suffix}", exif=exif.tobytes(), quality=95)
    return folder / f"{name}{suffix}"


@pytest.mark.parametrize("odd", range(2, 9))
@pytest.mark.parametrize(("width", "suffix"), [(96, ".png"), (64, ".png"), (96, ".heic")])
def test_frames_whose_stored_pixels_line_up_take_the_references_orientation(tmp_path, odd, width, suffix):
    stored = [expose(SCENE[:, :width], stops) for stops in (-2, 0, 2)]
    files = [tagged(tmp_path, i, stored[i], tag, suffix) for i, tag in enumerate((odd, 1, 1))]
    for reference, orientation in ((files[0], odd), (files[2], 1), (None, 1)):
        for frame, pixels in zip(read_frames(files, reference), stored, strict=True):
            assert np.abs(frame.pixels - upright(pixels, orientation).astype(int)).mean() < 4


@pytest.mark.parametrize("odd", range(2, 9))
@pytest.mark.parametrize("width", [96, 64])
def test_frames_that_line_up_once_upright_are_left_so(tmp_path, odd, width):
    shown = [expose(SCENE[:, :width], stops) for stops in (-2, 0, 2)]
    files = [tagged(tmp_path, i, as_stored(shown[i], tag), tag) for i, tag in enumerate((odd, odd, 1))]
    assert all(map(np.array_equal, (frame.pixels for frame in read_frames(files)), shown))


@pytest.mark.parametrize("tag", [Base.RecommendedExposureIndex, Base.ISOSpeed, Base.StandardOutputSensitivity])
def test_an_iso_beyond_16_bits(tag):
    full = {Base.ExposureTime: (5, 1), Base.ISOSpeedRatings: (3, 65_535)}
    assert exposure_stops(Metadata(exif={**full, tag: (4, 204_800)})) == 11
    assert exposure_stops(Metadata(exif=full)) is None


def layer(prefix, light, letters="RGB"):
    return {prefix + letter: light[..., i].copy() for i, letter in enumerate(letters)}


@pytest.mark.parametrize(
    "parts",
    [
        {"": layer("Scene.AO.", SCENE * 0) | layer("Scene.Combined.", SCENE)},
        {"": layer("beauty.", SCENE * 0) | layer("", SCENE)},
        {"": layer("only.", SCENE, ("red", "green", "blue")) | {"Z": SCENE[..., 0].copy()}},
        {"albedo": layer("", SCENE * 0), "beauty": layer("", SCENE)},
        {"depth": {"Z": SCENE[..., 0].copy()}, "View.Combined": layer("View.Combined.", SCENE)},
    ],
)
def test_a_render_gives_its_picture_pass(tmp_path, parts):
    OpenEXR.File([OpenEXR.Part({}, channels, name) for name, channels in parts.items()]).write(str(tmp_path / "a.exr"))
    assert read_light(tmp_path / "a.exr") == pytest.approx(SCENE, rel=0.005)


def test_a_render_with_no_picture_pass_is_refused(tmp_path):
    OpenEXR.File({}, layer("diffuse.", SCENE) | layer("specular.", SCENE)).write(str(tmp_path / "a.exr"))
    with pytest.raises(FreeMEFError, match="no main layer"):
        read_light(tmp_path / "a.exr")


def test_an_exr_is_its_display_window(tmp_path):
    windows = {"dataWindow": [[-10, 25], [85, 88]], "displayWindow": [[0, 5], [99, 74]]}
    header = {name: tuple(np.array(corners, np.int32)) for name, corners in windows.items()}
    OpenEXR.File(header, layer("", SCENE)).write(str(tmp_path / "a.exr"))
    (frame,) = read_frames([tmp_path / "a.exr"])
    assert frame.size == (70, 100)
    assert light_of(frame)[20:, :86] == pytest.approx(SCENE[:50, 10:], rel=0.005)
    assert frame.valid.sum() == frame.valid[20:, :86].size


@pytest.mark.parametrize(("chunk", "contents"), [(b"gAMA", struct.pack(">I", 100_000)), (b"cICP", bytes([1, 8, 0, 1]))])
def test_a_png_that_says_it_is_linear(tmp_path, chunk, contents):
    info = PngImagePlugin.PngInfo()
    info.add(chunk, contents)
    Image.new("RGB", (8, 8), (51, 51, 51)).save(tmp_path / "a.png", pnginfo=info)
    assert read_light(tmp_path / "a.png") == pytest.approx(0.2, abs=0.005)


def test_an_avif_that_names_its_colours_by_number(tmp_path):
    green = np.full((16, 16, 3), (0, 200, 0), np.uint8)
    (tmp_path / "wide.avif").write_bytes(imagecodecs.avif_encode(green, primaries=9, transfer=13, speed=10))
    (tmp_path / "pq.avif").write_bytes(imagecodecs.avif_encode(green, primaries=9, transfer=16, speed=10))
    assert read_light(tmp_path / "wide.avif")[..., 0].max() < -0.2
    with pytest.raises(FreeMEFError, match="PQ"):
        read_light(tmp_path / "pq.avif")


@pytest.mark.parametrize(("suffix", "depth"), [("png", 8), ("png", 16), ("tif", 8), ("tif", 16), ("exr", None)])
def test_holes_are_transparent(tmp_path, suffix, depth):
    valid = np.ones(SCENE.shape[:2], np.uint8)
    valid[10:30, 60:80] = 0
    path = tmp_path / f"a.{suffix}"
    save(replace(Result(SCENE), valid=valid), path, delivery=Delivery(depth, long_edge=48))
    pixels = OpenEXR.File(str(path)).channels()["RGBA"].pixels if depth is None else cv2.imread(str(path), -1)
    assert np.array_equal(pixels[..., 3], valid[::2, ::2] * float(2**depth - 1 if depth else 1))
    assert np.array_equal(read_frames([path])[0].valid, valid[::2, ::2])


def test_shrinking_does_not_darken_a_holes_edge():
    pixels = np.ones((30, 30, 4), np.float32)
    pixels[7:20, 7:20] = 0
    small = Result.of_light(pixels).shrunk(10)
    assert 0 < small.valid.sum() < 100
    assert small.linear[small.valid == 1] == pytest.approx(1)


@pytest.mark.parametrize("grey", [np.full((4, 6), 0.2), np.full((4, 6, 1), 51, np.uint8), [[[0.2, 1]] * 6] * 4])
def test_light_may_be_grey(grey):
    assert Result.of_light(grey).linear == pytest.approx(np.full((4, 6, 3), 0.2))


@pytest.mark.parametrize(
    "odd", [np.ones(5), np.ones((3, 8, 8)), np.ones((1, 8, 8, 3)), np.ones((0, 8, 3)), "a", [[1], []]]
)
def test_other_arrays_are_refused(odd):
    with pytest.raises(FreeMEFError, match="Give grey"):
        Result.of_light(odd)


def test_the_table_of_formats_loads_no_heavy_library():
    code = "import sys, freemef_core.files.formats; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "PIL", "cv2", "torch", "rawpy"} & set(loaded)

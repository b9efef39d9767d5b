"""Lensfun's profiles, on RAW files of a made-up sensor that name a real camera and lens."""

import struct

import cv2
import lensfunpy
import numpy as np
import pytest
import tifffile
from PIL.ExifTags import Base
from raw_files import counts, flat, light_of, mosaic, opcode_list, rationals, sensed, write_dng

from freemef_core import fuse_linear, load_exposure_stack, sample_paths, save
from freemef_core.files.read import read_frames

HEIGHT, WIDTH = 128, 192
CANON = "Canon", "Canon EOS 5D Mark III"
ZOOM = "EF24-105mm f/4L IS USM"
VIGNETTE = 3, struct.pack(">7d", 0.5, 0, 0, 0, 0, 0.5, 0.5)
WARP = 1, struct.pack(">I8d", 1, 0.97, 0.03, 0, 0, 0, 0, 0.5, 0.5)
FRINGES = 1, struct.pack(">I20d", 3, *(v for scale in (1.001, 1, 0.999) for v in (scale, 0, 0, 0, 0, 0)), 0.5, 0.5)


def shot(path, light, camera=CANON, lens=ZOOM, focal=24, tags=(), **options):
    own = [(Base.FNumber, "2I", 1, (4, 1)), (Base.LensModel, "s", 0, lens), *tags]
    own += [(Base.FocalLength, "2I", 1, rationals(focal))] if focal else []
    write_dng(path, counts(mosaic(sensed(light))), tags=own, **options)
    with tifffile.TiffFile(path, mode="r+") as file:
        for tag, name in zip((Base.Make, Base.Model), camera, strict=True):
            file.pages.first.tags[tag].overwrite(name)
    return path


def corrected(path):
    return read_frames([path], correct_lens=True)[0]


@pytest.fixture(scope="module")
def zoom():
    """At 24 mm and f/4: the share of light that reaches each pixel, and the terms of the distortion."""
    database = lensfunpy.Database(load_common=False)
    lens = next(lens for lens in database.lenses if lens.model == "Canon EF 24-105mm f/4L IS USM")
    y, x = np.indices((HEIGHT, WIDTH)) - np.array([HEIGHT - 1, WIDTH - 1])[:, None, None] / 2
    squared = (x * x + y * y) / (x * x + y * y).max()
    falloff = np.polyval([*lens.interpolate_vignetting(24, 4, 1000).terms[::-1], 1], squared)
    return falloff[..., None].astype(np.float32), lens.interpolate_distortion(24).terms


def test_an_even_wall_comes_out_even_and_only_when_asked(tmp_path, zoom):
    path = shot(tmp_path / "a.dng", flat(0.3, HEIGHT, WIDTH) * zoom[0])
    plain, even = (cv2.blur(light_of(f)[..., 1], (5, 5)) for f in (read_frames([path])[0], corrected(path)))
    assert plain[3, 3] < 0.5 * plain[64, 96]
    assert np.abs(even[3:-3, 3:-3] / plain[64, 96] - 1).max() < 0.06


def test_a_bowed_line_comes_out_straight(tmp_path, zoom):
    (a, b, c), half = zoom[1], (HEIGHT - 1) / 2
    x, y = np.linspace(-2, 2, 4000), -0.85
    radius = np.hypot(x, y)
    scale = np.polyval([a, b, c, 1 - a - b - c], radius)  # PTLens's model, in units of half the height
    line = np.interp(np.arange(WIDTH), (WIDTH - 1) / 2 + half * x * scale, half + half * y * scale)
    light = np.exp(-(((np.arange(HEIGHT)[:, None] - line) / 2) ** 2))[..., None] * flat(0.2, HEIGHT, WIDTH)
    path = shot(tmp_path / "a.dng", light)

    def bow(frame):
        weights = light_of(frame)[:30, 8:-8, 1] ** 2
        return np.ptp((weights * np.arange(30)[:, None]).sum(0) / weights.sum(0))

    assert bow(read_frames([path])[0]) > 1.5
    assert bow(corrected(path)) < 0.4


def test_what_clipped_still_counts_as_clipped_and_corners_keep_their_range(tmp_path, zoom):
    paths = [shot(tmp_path / f"{level}.dng", flat(level, HEIGHT, WIDTH) * zoom[0]) for level in (0.2, 0.8, 40)]
    dark, bright, blown = read_frames(paths, correct_lens=True)
    assert (blown.light(blown.pixels) >= blown.clip[:, None, None]).all()
    assert (dark.light(dark.pixels) < dark.clip[:, None, None]).all()
    assert np.allclose(light_of(bright)[2:8, 2:8].mean(), 4 * light_of(dark)[60:68, 92:100].mean(), rtol=0.05)


@pytest.mark.parametrize(
    ("opcodes", "said"),
    [
        ([VIGNETTE], "distortion is corrected, and vignetting is left to the file's own"),
        ([WARP], "distortion is left to the file's own correction, and vignetting is corrected"),
        ([FRINGES], "distortion is corrected, and vignetting is corrected"),
        ([VIGNETTE, WARP], "distortion is left to the file's own correction, and vignetting is left"),
    ],
)
def test_nothing_is_corrected_twice(tmp_path, opcodes, said):
    path = shot(tmp_path / "a.dng", flat(0.1, HEIGHT, WIDTH), tags=[opcode_list(3, *opcodes)])
    own, frame = read_frames([path])[0], corrected(path)
    assert said in frame.notices[0]
    corner_gain = light_of(frame)[2:8, 2:8].mean() / light_of(own)[2:8, 2:8].mean()
    assert corner_gain == pytest.approx(1, abs=0.05) if VIGNETTE in opcodes else corner_gain > 2
    assert np.array_equal(own.pixels, frame.pixels) == (len(opcodes) == 2)


@pytest.mark.parametrize(
    ("camera", "lens", "focal", "said"),
    [
        (CANON, ZOOM, 50, "profile is Canon EF 24-105mm f/4L IS USM:"),
        (CANON, "EF24-105mm f/4L IS II USM", 50, "profile is Canon EF 24-105mm f/4L IS II USM:"),
        (("SONY", "ILCE-7M3"), "FE 24-70mm F2.8 GM", 24, "profile is FE 24-70mm f/2.8 GM:"),
        (("NIKON CORPORATION", "NIKON D750"), "24.0-120.0 mm f/4.0", 24, "24-120mm f/4G"),
        (("OLYMPUS CORPORATION", "E-M1MarkII"), "OLYMPUS M.12-40mm F2.8", 12, "12-40mm f/2.8"),
        (("FUJIFILM", "X100V"), "", 23, "profile is X100V & compatibles (Standard)"),
        (CANON, "50mm", 50, "no profile for the lens 50mm"),
        (CANON, "", 50, "no profile for the lens used"),
        (CANON, "Made-up 33mm f/3", 33, "no profile for the lens Made-up"),
        (CANON, ZOOM, 300, "no profile for the lens"),
        (CANON, ZOOM, None, "focal length is not in the file"),
        (("Made-up", "Sensor"), ZOOM, 24, "no profile of the camera Sensor"),
    ],
)
def test_the_notice_names_the_profile_or_says_that_there_is_none(tmp_path, camera, lens, focal, said):
    path = shot(tmp_path / "a.dng", flat(0.1), camera, lens, focal)
    frame, plain = corrected(path), read_frames([path])[0]
    assert said in frame.notices[0]
    assert not plain.notices
    assert np.array_equal(frame.pixels, plain.pixels) == (
        "profile is" not in frame.notices[0].replace("lens profile", "")
    )


def test_our_own_dng_is_corrected_once(tmp_path, zoom):
    path = shot(tmp_path / "a.dng", flat(0.3, HEIGHT, WIDTH) * zoom[0])
    for was_corrected in (False, True):
        save(fuse_linear([path], correct_lens=was_corrected), merged := tmp_path / "merged.dng")
        light = light_of(corrected(merged))
        assert light[2:8, 2:8].mean() == pytest.approx(light[60:68, 92:100].mean(), rel=0.06)


def test_a_bracket_gets_one_notice(tmp_path):
    paths = [shot(tmp_path / f"{n}.dng", flat(0.05 * n), seconds=n / 64) for n in (1, 4)]
    for files, words in ((paths, "Lensfun's profile"), (sample_paths()[:1], "for RAW files")):
        assert sum(words in notice for notice in load_exposure_stack(files, correct_lens=True).notices) == 1

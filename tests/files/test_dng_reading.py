"""A DNG's corrections and floats."""

import struct

import cv2
import numpy as np
import pytest
from PIL.ExifTags import Base
from raw_files import GRBG, SMOOTH, X_TRANS, counts, flat, mosaic, opcode_list, read_light, sensed, write_dng
from scenes import error_in_stops

from freemef_core import FreeMEFError, fuse_linear

HEIGHT, WIDTH = SMOOTH.shape[:2]
CENTRE = 0.45, 0.55


def from_centre():
    """Each pixel's place over the distance to the farthest corner, that distance, and the centre in pixels."""
    centre = np.array(CENTRE) * (WIDTH - 1, HEIGHT - 1)
    radius = np.hypot(WIDTH - 1 - centre[0], centre[1])
    y, x = np.indices((HEIGHT, WIDTH))
    return (x - centre[0]) / radius, (y - centre[1]) / radius, radius, centre


def shading(height, width):
    y, x = np.meshgrid(np.linspace(0, 1, height), np.linspace(0, 1, width), indexing="ij")
    return 1 + (x * x)[..., None] * (0.6, 1.4, 2.6) + y[..., None] * (1.5, 0.3, 0)


def gain_map(grid, top=0, left=0, pitch=1):
    rows, columns, planes = grid.shape
    box = struct.pack(">8I", top, left, HEIGHT, WIDTH, 0, planes, pitch, pitch)
    spacing = struct.pack(">2I4dI", rows, columns, 1 / (rows - 1), 1 / (columns - 1), 0, 0, planes)
    return 9, box + spacing + grid.astype(">f4").tobytes()


BY_SITE = opcode_list(2, *(gain_map(shading(9, 12)[..., [c]], *site, 2) for site, c in np.ndenumerate(GRBG)))
VIGNETTE = 3, struct.pack(">7d", 0.9, 0.5, 0, 0, 0.2, *CENTRE)


def vignetting():
    squared = from_centre()[0] ** 2 + from_centre()[1] ** 2
    return (1 + 0.9 * squared + 0.5 * squared**2 + 0.2 * squared**5)[..., None]


@pytest.mark.parametrize(
    ("tag", "gains"),
    [
        (BY_SITE, shading(HEIGHT, WIDTH)),
        (opcode_list(3, gain_map(shading(9, 12))), shading(HEIGHT, WIDTH)),
        (opcode_list(3, VIGNETTE), vignetting()),
    ],
)
@pytest.mark.parametrize("store", [counts, np.float32])
def test_shading_is_undone(tmp_path, tag, gains, store):
    light = read_light(write_dng(tmp_path / "a.dng", store(mosaic(sensed(flat(0.5)) / gains)), tags=[tag]))
    assert np.abs(cv2.blur(light, (9, 9)) / 0.5 - 1)[4:-4, 4:-4].max() < 0.035


def test_what_clipped_under_a_gain_map_stays_neutral_and_comes_from_a_darker_frame(tmp_path):
    light = SMOOTH.copy()
    light[:40] = np.geomspace(0.3, 3.5, WIDTH)[:, None]
    signal = mosaic(sensed(light) / shading(HEIGHT, WIDTH))
    files = [
        write_dng(tmp_path / f"{stop}.dng", counts(signal * 2.0**stop), seconds=2.0**stop, tags=[BY_SITE])
        for stop in (-2, 0, 2)
    ]
    assert (
        error_in_stops(fuse_linear(files, reference="middle").linear[4:34], light[4:34])[:, 4:-4].mean(0).max() < 0.06
    )
    blown = read_light(write_dng(tmp_path / "blown.dng", counts(signal * 0 + 2), tags=[BY_SITE]))
    assert (blown.max(2) / blown.min(2)).max() < 1.02


@pytest.mark.parametrize("planes", [1, 3])
def test_distortion_is_undone_and_vignetting_after_it(tmp_path, planes):
    terms = np.array([[0.97 + 0.01 * c, -0.09, 0.02, 0.01, 0.01, -0.015] for c in range(planes)])
    warp = 1, struct.pack(f">I{terms.size + 2}d", planes, *terms.ravel(), *CENTRE)
    stored, (x, y, radius, centre) = sensed(SMOOTH), from_centre()
    r2, expected = x * x + y * y, np.empty_like(stored)
    for c in range(3):
        k0, k1, k2, k3, t0, t1 = terms[c % planes]
        radial = k0 + k1 * r2 + k2 * r2**2 + k3 * r2**3
        to_x = x * radial + t0 * 2 * x * y + t1 * (r2 + 2 * x * x)
        to_y = y * radial + t1 * 2 * x * y + t0 * (r2 + 2 * y * y)
        places = (np.dstack([to_x, to_y]) * radius + centre).astype(np.float32)
        expected[..., c] = cv2.remap(stored[..., c], places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    found = read_light(write_dng(tmp_path / "a.dng", stored, tags=[opcode_list(3, warp, VIGNETTE)]))
    assert error_in_stops(sensed(found), expected * vignetting()).mean() < 0.005
    assert error_in_stops(stored, expected).mean() > 0.05


def test_a_fisheye_is_straightened(tmp_path):
    x, y, *_ = from_centre()
    ramp = flat(1) * (np.hypot(x, y) + 0.1)[..., None].astype(np.float32) / 2
    fisheye = 2, struct.pack(">I6d", 1, 1, -0.1, 0, 0, *CENTRE)
    found = read_light(write_dng(tmp_path / "a.dng", sensed(ramp), tags=[opcode_list(3, fisheye)]))
    angle = np.arctan(np.hypot(x, y))
    assert np.abs(found[..., 1] - (angle - 0.1 * angle**3 + 0.1) / 2).max() < 0.005


def test_listed_bad_pixels_are_filled(tmp_path):
    stored = counts(mosaic(sensed(flat(0.4))))
    stored[20, 31], stored[50, 50], stored[:, 90] = 0, 300, 310
    listed = 5, struct.pack(">9I", 1, 1, 1, 50, 50, 0, 90, HEIGHT, 91)
    light = read_light(write_dng(tmp_path / "a.dng", stored, tags=[opcode_list(1, (4, bytes(8)), listed)]))
    assert np.abs(light - 0.4).max() < 0.06


def test_an_unknown_correction_is_refused_unless_it_is_optional(tmp_path):
    stored = counts(mosaic(sensed(SMOOTH)))
    light = read_light(write_dng(tmp_path / "a.dng", stored, tags=[opcode_list(3, (99, b"data"), optional=True)]))
    assert np.median(error_in_stops(light, SMOOTH)) < 0.1
    with pytest.raises(FreeMEFError, match="opcode 99"):
        read_light(write_dng(tmp_path / "a.dng", stored, tags=[opcode_list(3, (99, b"data"))]))


@pytest.mark.parametrize("cell", [GRBG, X_TRANS, None])
@pytest.mark.parametrize(
    ("dtype", "white", "stops", "options"),
    [
        (np.float32, 1, 7, {}),
        (np.float32, 1, 0, {"compression": "adobe_deflate", "predictor": 3, "tile": (128, 128)}),
        (np.float16, 32768, 7, {"compression": "adobe_deflate", "predictor": 3, "tile": (128, 128)}),
    ],
)
def test_floats_keep_their_whole_range(tmp_path, cell, dtype, white, stops, options):
    steps = 100 / 8.0 ** np.arange(8)
    light = flat((1, 0.7, 0.4), 512, 512) * np.repeat(steps, 64)[:, None].astype(np.float32)
    light *= np.random.default_rng(0).uniform(0.999, 1.001, (512, 512, 1)).astype(np.float32)
    stored = sensed(light) * white / 2**stops
    frame = (stored if cell is None else mosaic(stored, cell)).astype(dtype)
    tags = [(Base.BaselineExposure, "2i", 1, (stops, 1))]
    found = read_light(write_dng(tmp_path / "a.dng", frame, cell=cell, white=white, tags=tags, **options))
    assert found[48, 32::64] == pytest.approx(light[48, 32::64], rel=0.02)


def test_a_merge_that_clipped_has_white_highlights(tmp_path):
    stored = mosaic(sensed(flat(1) * np.geomspace(0.1, 8, WIDTH, dtype=np.float32)[:, None])).clip(max=1)
    light = read_light(write_dng(tmp_path / "a.dng", stored))[48, 8:-8]
    assert (light.max(1) / light.min(1)).max() < 1.1

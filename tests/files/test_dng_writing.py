"""Our DNG, as LibRaw and the raw editors see it."""

import os
import shutil
import subprocess
from dataclasses import replace

import cv2
import numpy as np
import pytest
import rawpy
import tifffile
from PIL.ExifTags import Base
from raw_files import counts, mosaic, sensed, write_dng
from scenes import landscape, read

from freemef_core import Delivery, Result, fuse_linear, save
from freemef_core.image.metadata import Metadata

HALL = cv2.GaussianBlur(landscape(288, 400, low=-4.5, high=-2), (0, 0), 1.5)
HALL[40:70, 300:340] = 90  # a window
VALID = np.pad(np.ones((268, 391), np.uint8), [(20, 0), (0, 9)])
EDITORS = {
    "darktable-cli": lambda source, target: [source, target, "--core", "--library", ":memory:", "--disable-opencl"],
    "rawtherapee-cli": lambda source, target: ["-o", target, "-d", "-s", "-c", source],
}
# In so small a picture, RawTherapee's automatic correction of fringes makes up shifts, and so draws fringes.
SIDECAR = "[RAW]\nCA=false\n"


@pytest.mark.parametrize("size", [(33, 47), (256, 256), (300, 520)])
@pytest.mark.parametrize("high", [-3, 8, 19])
def test_it_reads_back_as_it_was_written(tmp_path, size, high):
    light = landscape(*size, high=high)
    light[:4, :4] = -0.1, 0.5, 0.05  # outside Rec.709
    save(Result(light), tmp_path / "a.dng")
    found = fuse_linear([tmp_path / "a.dng"]).linear
    assert (np.abs(found - light).max(2) / light.max(2)).max() < 0.01


def test_holes_are_a_transparency_mask_and_read_back(tmp_path):
    save(Result(HALL, valid=VALID), tmp_path / "a.dng")
    with tifffile.TiffFile(tmp_path / "a.dng") as file:
        mask = file.pages.first.pages[1]
        assert (mask.subfiletype, mask.photometric) == (4, tifffile.PHOTOMETRIC.MASK)
        assert np.array_equal(mask.asarray(), 255 * VALID)
    assert np.array_equal(fuse_linear([tmp_path / "a.dng"]).valid, VALID)


def test_equal_light_is_stored_as_equal_values_and_nothing_is_clipped(tmp_path):
    stored = []
    for tile in (HALL[:, :200], HALL):
        save(Result(tile), tmp_path / "a.dng")
        stored.append(tifffile.imread(tmp_path / "a.dng", key=0))
    assert np.array_equal(stored[0], stored[1][:, :200])
    assert stored[1].max() == pytest.approx(90, rel=1e-3)


def test_libraw_finds_the_colours_and_adobe_is_told_to_keep_the_shadows(tmp_path):
    light = HALL[100:]
    save(Result(light), tmp_path / "a.dng")
    with rawpy.imread(str(tmp_path / "a.dng")) as raw:
        codes = raw.postprocess(
            gamma=(1, 1), no_auto_bright=True, output_bps=16, use_camera_wb=True, adjust_maximum_thr=0
        )
    assert np.abs(codes / 65535 / light - 1).mean() < 0.01
    with tifffile.TiffFile(tmp_path / "a.dng") as file:
        assert file.pages.first.tags["DefaultBlackRender"].value == 1


@pytest.mark.parametrize("editor", EDITORS)
def test_an_editor_shows_it_as_it_shows_the_reference(tmp_path, editor):
    if not shutil.which(editor):
        pytest.skip(f"{editor} is not installed")

    def opened(path):
        home = {name: str(tmp_path) for name in ("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME")}
        path.with_suffix(".dng.pp3").write_text(SIDECAR)
        command = [editor, *EDITORS[editor](path, path.with_suffix(".jpg"))]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | home)
        return cv2.blur(read(path.with_suffix(".jpg"))[100:], (5, 5)).astype(float)

    expected = opened(write_dng(tmp_path / "frame.dng", counts(mosaic(sensed(HALL)))))
    # The editors have a black level, a crop and a colour profile of their own for this camera.
    named = replace(Result(HALL), metadata=Metadata({Base.Make: (2, b"SONY"), Base.Model: (2, b"ILCE-7RM3")}))
    save(named, tmp_path / "named.dng")
    save(named, tmp_path / "stripped.dng", delivery=Delivery(strip_metadata=True))
    assert np.abs(opened(tmp_path / "stripped.dng") - expected).mean() < 3
    assert np.abs(opened(tmp_path / "named.dng") - expected).mean() < 5
    save(replace(named, valid=VALID), tmp_path / "holes.dng")
    assert np.abs(opened(tmp_path / "holes.dng") - expected)[:, :380].mean() < 5

"""`freemef fuse`, and what it says about bad input."""

import errno
import logging
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from scenes import expose, landscape, read

from freemef_core import Result, fuse, fuse_linear, load_exposure_stack, sample_paths, save
from freemef_core.stages import load


@pytest.fixture
def refused(freemef, tmp_path):
    """Run a fusion that must fail with one line and no output. Gives the line."""

    def run(*arguments, out=tmp_path / "out.jpg"):
        before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
        status, message = freemef("fuse", *arguments, "-o", out)
        assert (status, len(message.splitlines())) == (1, 1)
        assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
        return message

    return run


def test_several_outputs_hold_what_python_gives(freemef, bracket, tmp_path):
    assert freemef("fuse", *bracket, "-o", tmp_path / "a.png", "-o", tmp_path / "a.tif", "--look", "interior")[0] == 0
    assert np.abs(read(tmp_path / "a.png") / 255 - fuse(bracket, "interior")).max() < 0.002
    assert np.abs(read(tmp_path / "a.tif") / 65535 - fuse(bracket, "interior")).max() < 1e-5


def test_the_sample_fuses(freemef, tmp_path):
    assert freemef("fuse", "--sample", "-o", tmp_path / "a.jpg") == (0, "")
    fused, (middle,) = read(tmp_path / "a.jpg"), (read(path) for path in sample_paths() if path.stem == "middle")
    assert np.corrcoef(fused.ravel(), middle.ravel())[0, 1] > 0.85
    # What the middle frame clips has detail again, which that frame alone could not give.
    freemef("fuse", sample_paths()[0].with_name("middle.jpg"), "-o", tmp_path / "alone.jpg")
    clipped = cv2.erode((middle.min(2) > 250).view(np.uint8), np.ones((9, 9))) > 0
    assert clipped.sum() > 1000
    assert fused[clipped].std(0).mean() > 3 * read(tmp_path / "alone.jpg")[clipped].std(0).mean() + 3


def test_verbose_shows_what_was_decided_and_what_libraries_wrote(freemef, bracket, tmp_path, monkeypatch):
    def talkative(*arguments, **options):
        os.write(2, b"a decoder's remark\n")
        logging.getLogger("tifffile").warning("a library's warning")
        return load_exposure_stack(*arguments, **options)

    monkeypatch.setattr(load, "load_exposure_stack", talkative)
    arguments = "fuse", *bracket, "--reference=middle", "--device=cpu", "--overwrite", "-o", tmp_path / "a.jpg"
    status, said = freemef(*arguments, "--verbose")
    assert status == 0
    for words in ("Reference: frame1.png", "frame0.png -2.0", "0.5 is 0.2", "Device: cpu", "remark", "warning"):
        assert words in said
    assert len(re.findall(r"took \d+\.\d+ s", said)) == 4
    assert freemef(*arguments) == (0, "")


def test_a_preset_is_saved_loaded_and_overridden(freemef, refused, bracket, tmp_path):
    def made(name, *options):
        assert freemef("fuse", *bracket, "-o", tmp_path / name, *options) == (0, "")
        return (tmp_path / name).read_bytes()

    preset, options = tmp_path / "warm.json", ("--look=filmic", "--tint=0.5", "--deghost=2", "--long-edge=50")
    assert made("a.jpg", *options, "--gain-map", "--save-preset", preset) == made("b.jpg", "--preset", preset)
    assert made("c.jpg", "--preset", preset, "--tint=0", "--no-gain-map") == made("d.jpg", *options, "--tint=0")
    assert "--overwrite" in refused(*bracket, "--save-preset", preset)
    assert "frame0.png" in refused(*bracket, "--save-preset", bracket[0], "--overwrite")


@pytest.mark.parametrize("option", ["--mask", "--area-mask"])
def test_a_mask_is_never_overwritten(refused, bracket, studio, option):
    mask = studio.save("mask.png", np.zeros((96, 128), np.uint8))
    assert "one of the inputs" in refused(*bracket, option, mask, "--overwrite", out=mask)


def test_piped_output_survives_a_legacy_encoding(studio):
    studio.shoot(landscape(32, 48), prefix="shoot/庭 é/")
    command = [sys.executable, "-m", "freemef_core", "batch", "-o", studio.folder / "out", "--dry-run"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([*command, studio.folder / "shoot"], capture_output=True, env=environment, check=True)
    assert done.stdout.decode("cp1252").startswith("\\u5ead é: 0.png")
    failed = subprocess.run([*command, studio.folder / "庭é"], capture_output=True, env=environment)
    assert "\\u5eadé cannot be listed" in failed.stderr.decode("cp1252")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "freemef_core", "fuse", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert not {"torch", "cv2", "numpy", "gradio"} & set(imports)


@pytest.mark.parametrize(("data", "words"), [(None, "does not exist"), (b"", "is empty"), (b"notes", "not a picture")])
def test_a_file_that_is_no_picture(refused, bracket, tmp_path, data, words):
    if data is not None:
        (tmp_path / "bad.jpg").write_bytes(data)
    message = refused(*bracket, tmp_path / "bad.jpg")
    assert "bad.jpg" in message
    assert words in message


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "tif", "webp", "avif", "exr", "dng"])
@pytest.mark.parametrize("share", [0.002, 0.6])
def test_a_truncated_file(refused, tmp_path, suffix, share):
    path = tmp_path / f"cut.{suffix}"
    if suffix in ("exr", "dng"):
        save(Result(landscape()), path)
    else:
        Image.fromarray(expose(landscape(), 0)).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    assert path.name in refused(path)


def test_frames_of_different_sizes(refused, bracket, studio):
    assert "small.png is 60 x 40 but frame0.png is 128 x 96" in refused(
        *bracket, studio.save("small.png", expose(landscape(40, 60), 0))
    )


def test_a_frame_with_no_data(refused, bracket, studio):
    assert "transparent all over" in refused(*bracket, studio.save("clear.png", np.zeros((96, 128, 4), np.uint8)))


def test_a_frame_of_another_scene(refused, freemef, studio, tmp_path):
    files = studio.shoot([landscape(), landscape(), np.flip(landscape(seed=1), 1)], (-2, 0, 1))
    assert "frame2.png does not show the same scene" in refused(*files)
    assert freemef("fuse", *files, "--no-align", "-o", tmp_path / "a.jpg")[0] == 0


def test_nearly_black_and_white_frames_are_not_another_scene(studio):
    assert len(fuse_linear(studio.shoot(landscape(), (-11, 0, 9), noise=2e-3)).stops) == 3


def test_too_many_frames_or_pixels_are_refused_before_decoding(refused, bracket, studio):
    assert "1 to 64 frames" in refused(*bracket * 22)
    path = studio.save("huge.bmp", np.zeros((2, 2, 3), np.uint8))
    data = path.read_bytes()
    path.write_bytes(data[:18] + struct.pack("<ii", 20_000, 13_000) + data[26:])
    assert "huge.bmp is 20000 x 13000, over the limit" in refused(path)
    path = studio.save("huge.jpg", np.zeros((2, 2, 3), np.uint8))
    path.write_bytes(path.read_bytes().replace(struct.pack(">BHH", 8, 2, 2), struct.pack(">BHH", 8, 13_000, 20_000)))
    assert "huge.jpg is 20000 x 13000, over the limit" in refused(path)


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--ev=-2,0", "do not fit 3 frames"),
        ("--reference=other.png", "does not name one of the frames"),
        ("--model=nothing.pth", "no model file"),
        ("--quality=0", "Use 1 to 100"),
        ("--exposure=7", "Use -5 to 5"),
    ],
)
def test_a_bad_option(refused, bracket, option, words):
    assert words in refused(*bracket, option)


def test_heic_without_its_extra_names_the_install_command(refused, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic")
    assert "pip install pillow-heif" in refused(tmp_path / "a.heic")


def test_nothing_is_overwritten_unasked_and_an_input_never(refused, freemef, bracket, tmp_path):
    assert "one of the inputs" in refused(*bracket, "--overwrite", out=bracket[0])
    (tmp_path / "out.jpg").write_text("mine")
    assert "--overwrite" in refused(*bracket)
    assert freemef("fuse", *bracket, "--overwrite", "-o", tmp_path / "out.jpg")[0] == 0


@pytest.mark.parametrize(("name", "words"), [("frame0.png/a.jpg", "cannot be written"), ("a.gif", "Use .jpg")])
def test_a_bad_target(refused, bracket, tmp_path, name, words):
    assert words in refused(*bracket, out=tmp_path / name)


def test_a_full_disk_keeps_the_old_file(refused, bracket, tmp_path, monkeypatch):
    def fill(path, *_):
        path.write_bytes(b"half a picture")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("freemef_core.files.jpeg.write", fill)
    (tmp_path / "out.jpg").write_text("mine")
    assert "No space left" in refused(*bracket, "--overwrite")


def test_a_file_name_cannot_steer_the_terminal(refused):
    assert "\x1b" not in refused(Path("\x1b[2J\n.jpg"))

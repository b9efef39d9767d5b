"""Damaged files are named, and no input is ever written over."""

import io

import numpy as np
import pytest
from PIL import Image
from scenes import expose, landscape

from freemef_core import FreeMEFError, fuse_linear, save
from freemef_core.files.formats import check_targets
from freemef_core.files.read import read_frames

PIXELS = expose(landscape(256, 384), 0, noise=2e-3)
KINDS = {
    "baseline": ("RGB", {}),
    "optimised": ("RGB", {"optimize": True}),
    "progressive": ("RGB", {"progressive": True}),
    "restarts": ("RGB", {"restart_marker_rows": 1}),
    "grey": ("L", {}),
    "cmyk": ("CMYK", {}),
}
DAMAGE = {
    "zeroed sector": lambda data, at: data[:at] + bytes(4096) + data[at + 4096 :],
    "erased sector": lambda data, at: data[:at] + b"\xff" * 4096 + data[at + 4096 :],
    "lost sector": lambda data, at: data[:at] + data[at + 4096 :],
    "cut": lambda data, at: data[:at],
    "cut and closed": lambda data, at: data[:at] + b"\xff\xd9",
    "zeroed end": lambda data, at: data[:at].ljust(len(data), b"\0"),
}


def jpeg(kind, pixels=PIXELS):
    mode, options = KINDS[kind]
    Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), "JPEG", quality=95, **options)
    return file.getvalue()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_jpeg_is_named(tmp_path, kind, damage):
    data = jpeg(kind)
    for share in (0.15, 0.4, 0.7):
        (tmp_path / "a.jpg").write_bytes(DAMAGE[damage](data, int(share * len(data))))
        with pytest.raises(FreeMEFError, match=r"a\.jpg is damaged"):
            read_frames([tmp_path / "a.jpg"])


@pytest.mark.parametrize("kind", KINDS)
def test_padding_and_trailers_are_no_damage(tmp_path, kind):
    data = jpeg(kind)
    (tmp_path / "a.jpg").write_bytes(data)
    (tmp_path / "padded.jpg").write_bytes(data[:-2] + bytes(3000) + data[-2:])
    (tmp_path / "trailer.jpg").write_bytes(data + bytes(5000) + b"a video")
    plain, *others = read_frames([tmp_path / name for name in ("a.jpg", "padded.jpg", "trailer.jpg")])
    assert all(np.array_equal(frame.pixels, plain.pixels) for frame in others)


def test_a_blown_sky_that_is_coded_as_zeros_is_no_damage(tmp_path):
    pixels = np.full((2000, 2000, 3), 255, np.uint8)
    pixels[-256:, :384] = PIXELS
    (tmp_path / "a.jpg").write_bytes(data := jpeg("optimised", pixels))
    assert bytes(4096) in data
    assert read_frames([tmp_path / "a.jpg"])[0].pixels[:1000].min() == 255


@pytest.mark.parametrize("name", ["{}", "new/../{}", "new/deeper/../../{}", "link/{}", "new/../link/{}", "hard.png"])
def test_an_input_is_never_replaced_under_any_name(tmp_path, bracket, name):
    (tmp_path / "link").symlink_to(tmp_path)
    (tmp_path / "hard.png").hardlink_to(bracket[0])
    before, target = bracket[0].read_bytes(), tmp_path / name.format(bracket[0].name)
    with pytest.raises(FreeMEFError, match="one of the inputs"):
        check_targets([target], bracket, overwrite=True)
    with pytest.raises(FreeMEFError, match="one of the inputs"):
        save(fuse_linear(bracket).shrunk(64), tmp_path / "other.jpg", target)
    assert bracket[0].read_bytes() == before
    assert not {"new", "other.jpg"} & {path.name for path in tmp_path.iterdir()}


def test_a_detour_does_not_hide_an_existing_file(tmp_path):
    (tmp_path / "kept.jpg").touch()
    with pytest.raises(FreeMEFError, match="exists"):
        check_targets([tmp_path / "new/../kept.jpg"], [], overwrite=False)

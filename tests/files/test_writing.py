"""Every output, read back by a reader that is not ours."""

import json
import shutil
import subprocess

import imagecodecs
import numpy as np
import OpenEXR
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from scenes import expose, exposure_tags, landscape, read

from freemef_core import Delivery, Result, fuse_linear, save, tone_map
from freemef_core.files import colour, xmp
from freemef_core.image import srgb

RESULT = Result(landscape(96, 128, high=3.5), stops=(-4, 0, 2))
PACKET = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{xmp.RDF}"><rdf:Description rdf:about=""
 xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" xmlns:tiff="http://ns.adobe.com/tiff/1.0/"
 xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
 GPano:ProjectionType="equirectangular" GPano:FullPanoWidthPixels="128" tiff:Orientation="6" crs:Exposure2012="+2">
<GPano:FullPanoHeightPixels>96</GPano:FullPanoHeightPixels><xmp:Label>夕焼け</xmp:Label>
</rdf:Description></rdf:RDF></x:xmpmeta>""".encode()

needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="exiftool is not installed")


def exiftool(path):
    return json.loads(subprocess.check_output(["exiftool", "-json", "-n", "-G0", path]))[0]


@pytest.fixture
def tagged(studio):
    files = []
    for stops in (-2, 0, 2):
        exif = exposure_tags(stops, second=10 + stops)
        exif.update({Base.Make: "Maker", Base.Model: "One", Base.Copyright: "© Zoë".encode(), Base.Orientation: 6})
        exif[IFD.Exif] |= {Base.LensModel: "24mm", Base.MakerNote: b"a preview"}
        exif[IFD.GPSInfo] = {GPS.GPSLatitudeRef: "S", GPS.GPSLatitude: (33.0, 30.0, 0.0)}
        files.append(studio.save(f"{stops}.jpg", expose(landscape(128, 96), stops), exif=exif, xmp=PACKET))
    return fuse_linear(files, reference="middle")


@pytest.mark.parametrize(
    ("name", "depth", "dtype"),
    [("a.png", None, "uint8"), ("a.PNG", 16, "uint16"), ("夕.tif", None, "uint16"), ("new/a.tiff", 8, "uint8")],
)
def test_lossless_formats_hold_the_picture(tmp_path, name, depth, dtype):
    save(RESULT, tmp_path / name, delivery=Delivery(depth))
    assert np.array_equal(read(tmp_path / name), tone_map(RESULT, dtype=dtype))


@pytest.mark.parametrize(
    ("options", "is_used"),
    [({}, True), ({"depth": 16}, False), ({"long_edge": 64}, False), ({"colour_space": "display-p3"}, False)],
)
def test_a_picture_that_the_caller_has_is_used_only_where_it_fits(tmp_path, options, is_used):
    save(RESULT, tmp_path / "a.png", delivery=Delivery(**options), picture=np.zeros((96, 128, 3), np.uint8))
    assert read(tmp_path / "a.png").any() != is_used


def test_quality_and_long_edge(tmp_path):
    save(RESULT, tmp_path / "fine.jpg")
    save(RESULT, tmp_path / "coarse.jpg", delivery=Delivery(quality=30))
    save(RESULT, tmp_path / "small.jpg", delivery=Delivery(long_edge=64))
    fine, coarse = (
        np.abs(read(tmp_path / name) / 255 - tone_map(RESULT)).mean() for name in ("fine.jpg", "coarse.jpg")
    )
    assert fine < 0.01 < coarse
    assert read(tmp_path / "small.jpg").shape == (48, 64, 3)


def test_exr_is_the_linear_light(tmp_path):
    save(RESULT, tmp_path / "a.exr", look="interior")
    assert np.array_equal(OpenEXR.File(str(tmp_path / "a.exr")).channels()["RGB"].pixels, RESULT.linear)


def test_libultrahdr_finds_brighter_highlights_and_the_same_shadows(tmp_path):
    save(RESULT, tmp_path / "a.jpg", delivery=Delivery(gain_map=True))
    hdr = imagecodecs.ultrahdr_decode((tmp_path / "a.jpg").read_bytes())[..., 1].astype(float)
    sdr = srgb.decode(read(tmp_path / "a.jpg")[..., 1] / 255)
    assert hdr[:, -10:].mean() > 4 * sdr[:, -10:].mean()
    assert hdr[:, :30].mean() == pytest.approx(sdr[:, :30].mean(), rel=0.05)


def test_a_gain_map_has_no_size_limit(tmp_path):
    save(Result(landscape(8, 8300)), tmp_path / "a.jpg", delivery=Delivery(gain_map=True))
    data = (tmp_path / "a.jpg").read_bytes()
    assert imagecodecs.jpeg8_decode(data[data.rindex(b"\xff\xd8\xff") :]).shape == (8, 8300)


@needs_exiftool
@pytest.mark.parametrize(
    ("suffix", "gain_map"), [("jpg", False), ("jpg", True), ("png", False), ("tif", False), ("dng", False)]
)
def test_the_references_metadata_carries_over(tmp_path, tagged, suffix, gain_map):
    save(tagged, out := tmp_path / f"out.{suffix}", delivery=Delivery(long_edge=64, gain_map=gain_map))
    tags = exiftool(out)
    expected = {
        "EXIF:DateTimeOriginal": "2026:05:01 00:00:10",
        "EXIF:Model": "One",
        "EXIF:LensModel": "24mm",
        "EXIF:Copyright": "© Zoë",
        "EXIF:GPSLatitude": 33.5,
        "EXIF:Orientation": 1,
        "XMP:ProjectionType": "equirectangular",
        "XMP:FullPanoWidthPixels": 64,
        "XMP:FullPanoHeightPixels": 48,
        "XMP:Label": "夕焼け",
    }
    assert {name: tags.get(name) for name in expected} == expected
    assert not {"XMP:Orientation", "XMP:Exposure2012", "EXIF:ThumbnailImage"} & tags.keys()
    assert b"a preview" not in out.read_bytes()


def test_exr_has_the_standard_attributes(tmp_path, tagged):
    save(tagged, tmp_path / "a.exr")
    header = OpenEXR.File(str(tmp_path / "a.exr")).parts[0].header
    assert (header["owner"], header["lensModel"], header["latitude"]) == ("© Zoë", "24mm", -33.5)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "dng", "exr"])
def test_one_option_strips_it_all(tmp_path, tagged, suffix):
    save(tagged, tmp_path / f"a.{suffix}", delivery=Delivery(strip_metadata=True), png_texts={"workflow": "24mm"})
    data = (tmp_path / f"a.{suffix}").read_bytes()
    assert not any(word in data for word in (b"Maker", b"24mm", b"2026:05", b"GPano", b"latitude"))


def test_xmp_that_is_too_long_for_a_jpeg_loses_only_its_bulk():
    bulky = PACKET.replace(b"<xmp:Label>", b"<xmp:Nickname>" + b"x" * 70_000 + b"</xmp:Nickname><xmp:Label>")
    packet = xmp.carried(bulky, limit=65_000)
    assert len(packet) < 65_000
    assert b"equirectangular" in packet


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_a_wide_gamut_is_kept(tmp_path, studio, suffix):
    green = np.full((32, 32, 3), (10, 150, 30), np.uint8)
    result = fuse_linear([studio.save("wide.png", green, icc_profile=colour.adobe_rgb())])
    save(result, tmp_path / f"a.{suffix}", look="none", delivery=Delivery(depth=8))
    with Image.open(tmp_path / f"a.{suffix}") as written:
        assert written.info["icc_profile"] == colour.adobe_rgb()
        assert np.abs(np.asarray(written, int) - green).max() <= 2
    assert tone_map(result, "none")[0, 0, 0] == 0  # outside sRGB

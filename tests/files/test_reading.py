"""The same scene gives the same picture however it was saved."""

import io

import cv2
import imagecodecs
import numpy as np
import OpenEXR
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps
from PIL.ExifTags import IFD, Base
from scenes import error_in_stops, expose, exposure_tags, landscape, read

from freemef_core import fuse, fuse_linear, load_exposure_stack, save, stack_images, tone_map
from freemef_core.files import colour, jpeg
from freemef_core.files.header import read_header
from freemef_core.files.thumbnail import read_thumbnail
from freemef_core.image import srgb

SCENE = landscape(96, 128, high=0.5)
DEEP = [expose(SCENE, stops, noise=0, dtype=np.uint16) for stops in (-2, 0, 2)]
REC2020 = 0.708, 0.292, 0.17, 0.797, 0.131, 0.046


def shallow(pixels):
    return (pixels / 257).round().astype(np.uint8)


def light(pixels):
    return srgb.decode(pixels / 65535).astype(np.float32)


def by_pillow(kind, mode="RGB", **options):
    return lambda path, pixels: Image.fromarray(shallow(pixels)).convert(mode).save(path, kind, **options)


def tiff(change=lambda pixels: pixels, **options):
    return lambda path, pixels: tifffile.imwrite(path, change(pixels), **{"photometric": "rgb", **options})


def tiff_in(icc):
    def convert(pixels):
        values = (pixels / 65535).astype(np.float32)
        converted = imagecodecs.cms_transform(values, colour.srgb_icc(), icc, colorspace="rgb", outcolorspace="rgb")
        return (converted.clip(0, 1) * 65535).round().astype(np.uint16)

    return tiff(convert, iccprofile=icc)


def with_extra(pixels, value):
    return np.dstack([pixels, np.full_like(pixels[..., 0], value)])


def heic(path, pixels):
    pillow_heif.from_bytes("RGB;16", pixels.shape[1::-1], pixels.tobytes()).save(path, quality=-1, chroma=444)


SAVERS = {
    "jpeg": by_pillow("JPEG", quality=98, subsampling=0),
    "progressive": by_pillow("JPEG", quality=98, subsampling=0, progressive=True),
    "cmyk": by_pillow("JPEG", "CMYK", quality=98),
    "mpo": by_pillow("MPO", quality=98, subsampling=0, save_all=True, append_images=[Image.new("L", (8, 8))]),
    "png": by_pillow("PNG"),
    "opaque png": by_pillow("PNG", "RGBA"),
    "deep png": lambda path, pixels: path.write_bytes(imagecodecs.png_encode(pixels)),
    "bmp": by_pillow("BMP"),
    "webp": by_pillow("WEBP", lossless=True),
    "avif": by_pillow("AVIF", quality=100, subsampling="4:4:4", speed=10),
    "deep avif": lambda path, pixels: path.write_bytes(
        imagecodecs.avif_encode(pixels >> 6, bitspersample=10, speed=10)
    ),
    "heic": heic,
    "lzw tiff": by_pillow("TIFF", compression="tiff_lzw"),
    "deep tiff": tiff(compression="zlib", predictor=True, byteorder=">"),
    "planar tiff": tiff(lambda pixels: pixels.transpose(2, 0, 1), planarconfig="separate", bigtiff=True, tile=(32, 32)),
    "tiff with a saved selection": tiff(lambda pixels: with_extra(pixels, 0), extrasamples=["unspecified"]),
    "float tiff": tiff(light),
    "adobe rgb": tiff_in(colour.adobe_rgb()),
    "linear rec. 2020": tiff_in(colour.make_profile(REC2020, colour.D65, gamma=1)),
    "exr": lambda path, pixels: OpenEXR.File({}, {"RGB": light(pixels).astype(np.float16)}).write(str(path)),
}


def fused(folder, kinds):
    files = [folder / f"Über 夕焼け {i}.JPG" for i in range(3)]
    for file, kind, pixels in zip(files, kinds, DEEP, strict=True):
        SAVERS[kind](file, pixels)
    return fuse(files, reference="middle", ev=[-2, 0, 2])


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return fused(tmp_path_factory.mktemp("plain"), ["deep png"] * 3)


@pytest.mark.parametrize("kind", SAVERS)
def test_every_format_under_any_name(tmp_path, expected, kind):
    assert np.abs(fused(tmp_path, [kind] * 3) - expected).mean() < 0.01


@pytest.mark.parametrize("kinds", [("jpeg", "deep tiff", "exr"), ("png", "adobe rgb", "linear rec. 2020")])
def test_formats_and_profiles_may_be_mixed(tmp_path, expected, kinds):
    assert np.abs(fused(tmp_path, kinds) - expected).mean() < 0.01


@pytest.mark.parametrize("kind", ["deep png", "deep tiff", "float tiff", "adobe rgb", "linear rec. 2020"])
def test_deep_files_keep_their_depth(tmp_path, kind):
    ramp = np.broadcast_to(np.linspace(30000, 30400, 64).astype(np.uint16)[:, None], (8, 64, 3)).copy()
    SAVERS[kind](tmp_path / "ramp", ramp)
    assert np.abs(fuse([tmp_path / "ramp"], "none") - ramp / 65535).max() < 2e-4


@pytest.mark.parametrize("mode", ["L", "LA", "P", "I;16"])
@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_greyscale(tmp_path, mode, kind):
    grey = DEEP[1][..., 1]
    image = Image.fromarray(grey) if mode == "I;16" else Image.fromarray(shallow(grey)).convert(mode)
    image.save(tmp_path / "grey", kind)
    assert np.abs(fuse([tmp_path / "grey"], "none") - grey[..., None] / 65535).max() < 0.004


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_orientation_is_applied_once(tmp_path, orientation, kind):
    pillow_heif.register_heif_opener()
    stored = Image.fromarray(shallow(DEEP[2])[:32, 40:88])
    stored.getexif()[Base.Orientation] = orientation
    stored.save(
        tmp_path / "turned", kind, exif=stored.getexif().tobytes(), **({} if kind == "TIFF" else {"quality": 95})
    )
    pixels = load_exposure_stack([tmp_path / "turned"]).frames[0].pixels
    assert np.abs(pixels - np.asarray(ImageOps.exif_transpose(stored), float)).mean() < 4


def test_exif_after_a_pngs_pixels_is_found(tmp_path):
    Image.fromarray(shallow(DEEP[1])).save(buffer := io.BytesIO(), "PNG", exif=exposure_tags(0))
    data = buffer.getvalue()
    start, end = data.index(b"eXIf") - 4, data.index(b"IDAT") - 4
    (tmp_path / "late.png").write_bytes(data[:start] + data[end:-12] + data[start:end] + data[-12:])
    assert load_exposure_stack([tmp_path / "late.png"]).stated_stops is not None


def test_damaged_exif_does_not_cost_the_picture(studio):
    path = studio.save("odd.jpg", shallow(DEEP[1]), exif=exposure_tags(0).tobytes()[:40])
    assert fuse([path]).shape == SCENE.shape


def test_a_cameras_adobe_rgb_is_recognised_without_a_profile(studio):
    exif = Image.Exif()
    exif[IFD.Exif] = {Base.ColorSpace: 0xFFFF, IFD.Interop: {1: "R03"}}
    green = np.full((16, 16, 3), (0, 200, 0), np.uint8)
    assert fuse_linear([studio.save("_MG_1.jpg", green, exif=exif)]).linear[..., 0].max() < -0.1


def test_alpha_means_no_data(studio):
    frames = [with_extra(shallow(pixels), 255) for pixels in DEEP]
    frames[1][20:50, 30:70] = frames[2][40:80, 10:40] = (255, 0, 255, 0)
    linear = fuse_linear(
        [studio.save(f"{i}.png", f) for i, f in enumerate(frames)], reference="middle", ev=[-2, 0, 2]
    ).linear
    assert cv2.blur(error_in_stops(linear, SCENE), (5, 5)).max() < 0.2


@pytest.mark.parametrize("stops", [[0], [-2, 0, 2]])
def test_light_above_white_survives_in_float_files(tmp_path, stops):
    scene = landscape(96, 128, high=7)
    for stop in stops:
        tifffile.imwrite(tmp_path / f"{stop}.tif", scene * 2**stop, photometric="rgb")
    linear = fuse_linear(sorted(tmp_path.iterdir()), reference="middle").linear
    assert np.percentile(error_in_stops(linear, scene), 99) < 0.05


def test_a_gain_map_jpeg_gives_its_main_picture(tmp_path, bracket, freemef):
    freemef("fuse", *bracket, "-o", tmp_path / "hdr.jpg", "--gain-map")
    result = fuse_linear([tmp_path / "hdr.jpg"])
    assert np.abs(tone_map(result, "none") * 255 - read(tmp_path / "hdr.jpg")).max() < 1.5
    save(result, tmp_path / "again.jpg")
    assert b"hdr-gain-map" not in (tmp_path / "again.jpg").read_bytes()


def test_arrays_stack_like_files():
    stack = stack_images([DEEP[2] / 65535, shallow(DEEP[0]), with_extra(DEEP[1], 65535)], reference=0)
    assert [frame.name for frame in stack.frames] == ["image 2", "image 3", "image 1"]
    assert stack.stops == pytest.approx((-4, -2, 0), abs=0.2)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".bmp", ".avif"])
def test_pillows_limit_on_size_does_not_apply_and_stays_as_the_host_set_it(studio, monkeypatch, suffix):
    files = studio.shoot(SCENE, tagged=None, suffix=suffix)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert load_exposure_stack(files).size == read_thumbnail(read_header(files[0]), 96).shape[:2] == (96, 128)
    assert Image.MAX_IMAGE_PIXELS == 100


def test_an_oversized_preview_is_refused_before_decoding(studio, monkeypatch):
    monkeypatch.setattr(jpeg, "MAX_PIXELS", 100)
    with pytest.raises(OSError, match="too large"):
        jpeg.read_draft(studio.save("a.jpg", expose(SCENE, 0)).read_bytes(), 96)

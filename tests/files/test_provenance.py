import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import Base
from scenes import landscape, write_raw

from freemef_core import Delivery, Result, sample_paths, save
from freemef_core.files.provenance import made_by_freemef
from freemef_core.files.read import read_frames

RESULT = Result(landscape(32, 48))


@pytest.mark.parametrize("delivery", [Delivery(), Delivery(strip_metadata=True, gain_map=True, depth=16)])
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "exr", "dng"])
def test_every_output_is_known_under_any_name(tmp_path, suffix, delivery):
    save(RESULT, tmp_path / f"a.{suffix}", delivery=delivery)
    assert made_by_freemef((tmp_path / f"a.{suffix}").rename(tmp_path / "IMG_1.JPG"))


def test_photographs_and_unreadable_files_are_not_ours(tmp_path, bracket):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "cut.png").write_bytes(bracket[0].read_bytes()[:20])
    others = [tmp_path, tmp_path / "empty.jpg", tmp_path / "cut.png", tmp_path / "missing.jpg"]
    raw = write_raw(tmp_path / "a.dng", RESULT.linear, 0)
    assert not any(map(made_by_freemef, [*bracket, *sample_paths(), raw, *others]))


def test_what_an_editor_exports_is_the_editors(tmp_path):
    save(RESULT, tmp_path / "a.jpg")
    with Image.open(tmp_path / "a.jpg") as image:
        image.getexif()[Base.Software] = "An editor"
        image.save(tmp_path / "edited.jpg", exif=image.getexif())
    assert not made_by_freemef(tmp_path / "edited.jpg")


def test_frames_know_their_files(tmp_path, studio):
    paths = [studio.save("a.jfif", np.zeros((32, 48, 3), np.uint8)), write_raw(tmp_path / "a.dng", RESULT.linear, 0)]
    assert [frame.path for frame in read_frames(paths)] == paths

"""Through ComfyUI's API: nothing is overwritten, lost or turned the wrong way."""

import json
import shutil

import numpy as np
import pytest
from comfy_host import RESTORE, SAVE, TONE, basic, node, workflow
from PIL import Image
from scenes import expose, exposure_tags, landscape, read, with_box
from servers import ROOT

from freemef_core import fuse, fuse_linear
from freemef_core.files.exr import read_exr
from freemef_core.files.orientation import as_stored

# Editor workflows store values by position. Rows may be added to the end of each of these, and nowhere else.
WIDGET_ORDER = {
    "LoadExposureStack": "files folder reference stops keep_all correct_lens",
    "StackFromImages": "reference stops",
    "AlignRSSM": "model align precision device",
    "GuidedRestore": "deghost mask_frame denoise image",
    "ToneMap": "look exposure highlights shadows contrast saturation temperature tint window_pull blacks whites "
    "clarity strength vibrance sharpening white_balance remove_fringes area_exposure",
    "SavePicture": "filename_prefix format quality long_edge strip_metadata colour_space exr_space",
    "FuseFolder": "folder output_folder formats group lock overwrite gain_map strip_metadata model deghost look "
    "exposure highlights shadows contrast saturation temperature tint reference stops align quality long_edge depth "
    "keep_all precision denoise window_pull blacks whites clarity strength vibrance sharpening white_balance "
    "remove_fringes correct_lens colour_space exr_space device",
}


@pytest.fixture
def small(inputs):
    inputs.shoot(landscape(48, 64), prefix="small/")
    return lambda **changes: basic(folder="small/", **changes)


@pytest.mark.parametrize("name", WIDGET_ORDER)
def test_widgets_keep_their_places(host, name):
    widgets = [
        widget
        for group in ("required", "optional")
        for widget, (kind, _) in host.inputs_of(f"FreeMEF_{name}").get(group, {}).items()
        if kind in ("STRING", "COMBO", "BOOLEAN", "INT", "FLOAT")
    ]
    assert widgets[: len(pinned := WIDGET_ORDER[name].split())] == pinned


def test_the_usual_words_find_the_nodes(host):
    aliases = host.client.get("/object_info/FreeMEF_GuidedRestore").json()["FreeMEF_GuidedRestore"]["search_aliases"]
    assert all(word in " ".join(aliases) for word in ("hdr", "bracket", "deghost", "merge"))


@pytest.mark.parametrize("prefix", ["holiday/", "", "a%batch_num%", "%width%"])
def test_save_picture_never_overwrites(host, small, prefix):
    first, second = (host.run(small(filename_prefix=prefix, exposure=stops)).files(SAVE)[0] for stops in (-1, 1))
    assert read(first).mean() < read(second).mean()
    assert "%" not in first.name
    assert first.parent.name == ("holiday" if prefix == "holiday/" else "output")


def test_an_exr_is_among_the_jobs_images(host, small):
    assert [file.suffix for file in host.run(small(format="linear EXR")).files(SAVE)] == [".png", ".exr"]


def test_an_edited_image_loses_neither_hdr_nor_alpha_silently(host, inputs, small):
    def saved(format, alpha):
        pixels = np.dstack([expose(landscape(48, 64), 0), np.full((48, 64), 255, np.uint8)])
        pixels[:10, :, 3] = alpha
        prompt = small(format=format) | {
            "load": node("LoadImage", image=inputs.save(f"alpha{alpha}.png", pixels).name),
            "rgba": node("JoinImageWithAlpha", image=["load", 0], alpha=["load", 1]),
        }
        prompt[SAVE]["inputs"]["image"] = ["rgba", 0]
        return host.run(prompt)

    assert np.asarray(Image.open(saved("PNG", 0).files(SAVE)[0]))[[5, 20], 5, 3].tolist() == [0, 255]
    assert "Save Image" in saved("PNG", 128).error
    assert "JPEG has no transparency" in saved("JPEG", 0).error
    assert all("Put Edit Back" in saved(format, 255).error for format in ("Ultra HDR JPEG", "linear EXR", "linear DNG"))


def test_what_no_frame_saw_is_painted_and_the_rest_keeps_its_light(host, inputs):
    files = inputs.shoot(with_box(landscape(96, 128), 30, 30, (30, 30), (99, 99, 99)), prefix="sun/")
    prompt = workflow("Inpaint what no frame saw", api=True)
    prompt["1"]["inputs"]["folder"], prompt[SAVE]["inputs"]["format"] = "sun/", "linear EXR"
    run = host.run(prompt)
    guessed, light, before = read(run.files("10")[0])[..., 0], read_exr(run.files(SAVE)[1]), fuse_linear(files).linear
    assert guessed[35:55, 35:55].min() > 240
    assert (guessed == 0).mean() > 0.8
    assert 0.7 * light[45, 45, 0] > light[45, 45, 2]
    np.testing.assert_allclose(light[guessed == 0], before[guessed == 0], 0.02, 1e-3)


@pytest.mark.parametrize("orientation", [3, 6])
def test_a_mask_lands_where_it_was_painted_on_a_turned_jpeg(host, inputs, orientation):
    scene, files = landscape(96, 128), []
    for stops, view in ((-2, with_box(scene, 20, 20, (20, 20))), (0, scene)):
        exif, stored = exposure_tags(stops), as_stored(expose(view, stops), orientation)
        exif[0x112] = orientation
        files.append(inputs.save(f"turned{orientation}/{stops}.jpg", stored, exif=exif, quality=95))
    mask = np.zeros((96, 128), np.uint8)
    mask[10:50, 10:50] = 255
    expected = fuse(files, reference="0.jpg", mask=mask, mask_frame="-2.jpg")
    upright = np.dstack([expose(scene, 0), 255 - mask])
    # The mask editor shows the stored pixels of a JPEG, but the upright ones of a preview.
    for i, ground in enumerate((as_stored(upright, orientation), upright)):
        prompt = basic(folder=f"turned{orientation}/", reference="0.jpg", mask_frame="-2.jpg")
        name = inputs.save(f"clipspace-painted-masked-{orientation}{i}.png", ground).name
        prompt["load"], prompt[RESTORE]["inputs"]["mask"] = node("LoadImage", image=f"{name} [input]"), ["load", 1]
        assert np.abs(read(host.run(prompt).files(SAVE)[0]) / 255 - expected).max() < 0.02


def test_the_authors_model_replaces_the_frame_map(host, small):
    run = host.run(small(model="FreeMEF.pth"))
    assert run.panel(RESTORE)["legend"] == []
    assert np.abs(read(run.files(RESTORE)[0]).astype(int) - read(run.files(SAVE)[0])).max() <= 1


def test_errors_list_what_may_be_typed(host, small):
    assert "auto, middle or one of: 0.png, 1.png, 2.png." in host.run(small(reference="3")).error
    assert "Drop the exposures" in host.run(basic(folder="(the files above)")).error
    key = host.run(small()).panel(TONE)["preview"]
    assert "auto, camera" in host.client.post("/freemef/look", json={"key": key, "inputs": {"white_balance": "x"}}).text


def test_thumbnails_stay_inside_the_hosts_folders(host):
    answer = host.client.post("/freemef/bracket", json={"files": "../server.log", "folder": ""}).json()
    assert "is outside ComfyUI's input folder" in answer["error"]


def test_each_shoot_and_each_look_has_its_own_place(host, inputs):
    def place(folder, **changes):
        prompt = workflow("Fuse a whole shoot", api=True)
        prompt["1"]["inputs"] |= {"folder": folder, "output_folder": "apart", "formats": "jpg,", **changes}
        run = host.run(prompt)
        return run.error or run.panel("1")["place"]

    for seed, shoot in enumerate(("monday", "tuesday")):
        inputs.shoot(landscape(48, 64, seed=seed), prefix=f"{shoot}/IMG_000")
    output = host.folder / "output" / "apart"
    assert place("monday/") == "apart"
    first = (output / "IMG_0000.jpg").read_bytes()
    assert place("monday/", look="filmic") == place("monday/", look="filmic") == "apart/monday"
    assert place("monday/", look="night") == "apart/monday-2"
    assert place("tuesday/", overwrite=True) == "apart/tuesday"
    assert (output / "IMG_0000.jpg").read_bytes() == first
    assert json.loads((output / "report" / "report.json").read_bytes())["brackets"][0]["status"] == "fused"
    assert place("monday/", look="night", overwrite=True) == "apart"
    assert (output / "IMG_0000.jpg").read_bytes() != first
    assert place("tuesday/", reference="no.jpg").startswith("No bracket could be fused.")
    assert "Type any of jpg" in place("monday/", formats="gif")


def test_an_output_folder_of_0_1_0_keeps_its_results_and_its_shoot(host, inputs, tmp_path):
    """That version did not mark whose folder it is."""

    def outcome(output_folder, folder="earlier/", **changes):
        prompt = workflow("Fuse a whole shoot", api=True)
        prompt["1"]["inputs"] |= {"folder": folder, "output_folder": output_folder, **changes}
        panel = host.run(prompt).panel("1")
        return panel["place"], {each["line"].split(": ")[1].split(".")[0] for each in panel["brackets"]}

    def pictures(folder):
        return {file.name: file.read_bytes() for file in folder.glob("*.jpg")}

    shutil.unpack_archive(ROOT / "tests" / "shoot" / "released-0.1.0.zip", tmp_path)
    shutil.copytree(tmp_path / "shoot", inputs.folder / "earlier")
    inputs.shoot(landscape(32, 48, seed=5), prefix="later/IMG_", suffix=".jpg")
    inputs.shoot(landscape(32, 48, seed=6), prefix="elsewhere/DSC_", suffix=".jpg")
    old = shutil.copytree(tmp_path / "node", host.folder / "output" / "old")
    assert outcome("old", "elsewhere/") == ("old/elsewhere", {"done"})
    assert outcome("old", "later/") == ("old/later", {"done"})
    assert outcome("old", look="filmic") == ("old/earlier", {"done"})
    assert (old / "report" / "report.json").read_bytes() == (tmp_path / "node" / "report" / "report.json").read_bytes()
    assert outcome("old") == ("old", {"already done"})
    assert pictures(old) == pictures(tmp_path / "node")

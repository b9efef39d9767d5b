"""The nodes and the workflows, in a real ComfyUI. Set COMFYUI_DIR to a checkout whose requirements are installed."""

import base64
import copy
import json

import numpy as np
import pytest
from comfy_host import ALIGN, LOAD, RESTORE, SAVE, TONE, basic, node, prompt_in, workflow
from PIL import Image
from scenes import Studio, expose, landscape, read, with_box, write_raw
from servers import ROOT, wait_for

from freemef_core import Look, fuse, fuse_linear, sample_paths, tone_map
from freemef_core.files.exr import read_exr

TEMPLATES = sorted(path.stem for path in (ROOT / "workflows").glob("*.json"))
# Each holds a released workflow in both forms. They are never edited.
RELEASED = sorted((ROOT / "tests" / "nodes" / "released").glob("*/*.json"))


def test_every_input_has_a_tooltip_and_every_node_a_help_page(host):
    ours = {name: info for name, info in host.client.get("/object_info").json().items() if name.startswith("FreeMEF_")}
    assert {f"FreeMEF_{name}" for name in ("LoadExposureStack", "AlignRSSM", "GuidedRestore", "ToneMap")} < ours.keys()
    for name, info in ours.items():
        assert all(
            spec[1].get("tooltip") for kind in ("required", "optional") for spec in info["input"].get(kind, {}).values()
        )
        assert host.client.get(f"/extensions/ComfyUI-FreeMEF/docs/{name}.md").is_success


def test_the_templates_are_listed_with_thumbnails(host):
    assert sorted(host.client.get("/api/workflow_templates").json()["ComfyUI-FreeMEF"]) == TEMPLATES
    assert all(host.client.get(f"/api/workflow_templates/ComfyUI-FreeMEF/{name}.jpg").is_success for name in TEMPLATES)


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_runs_in_the_editor_and_agrees_with_its_twin(host, editor, authors_checkpoint, name):
    editor.evaluate("graph => app.loadGraphData(graph)", workflow(name))
    assert prompt_in(editor) == host.with_defaults(workflow(name, api=True))
    if name == "The authors checkpoint":  # that network takes a quarter of a minute on the sample
        files = Studio(host.folder / "input").shoot(landscape(40, 56), prefix="small")
        editor.evaluate("names => app.graph.getNodeById(1).widgets[0].value = names", "\n".join(f.name for f in files))
        expected = fuse(files, model=authors_checkpoint, align=False, reference="middle")
    else:
        expected = fuse(sample_paths())
    run = host.run_in(editor)
    assert run.error is None
    saved = host.folder / "output" / "FreeMEF" / "bright.jpg" if name == "Fuse a whole shoot" else run.files(SAVE)[0]
    assert np.abs(read(saved) / 255 - expected).mean() < (0.05 if name == "Generated images" else 0.02)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name} {path.stem}")
def test_a_released_workflow_keeps_its_meaning_and_runs(host, editor, inputs, path):
    released = json.loads(path.read_bytes())
    editor.evaluate("graph => app.loadGraphData(graph)", released["editor"])
    assert prompt_in(editor) == host.with_defaults(copy.deepcopy(released["api"]))
    inputs.save("released/bright.jpg", expose(landscape(40, 56), 2))
    inputs.shoot(landscape(40, 56), (-2, 0), prefix="released/")
    for each in released["api"].values():  # a small bracket, since the templates' test runs the sample
        if "folder" in each["inputs"] and "mask" not in path.stem:
            each["inputs"]["folder"] = "released/"
        if "output_folder" in each["inputs"]:
            each["inputs"]["output_folder"] = "released"
    run = host.run(released["api"])
    assert run.error is None
    assert "execution_success" in run.events


def test_the_demos_workflow_puts_each_value_in_its_own_widget(editor):
    from freemef_demo.workflow import WIDGETS, matching_workflow

    numbers = [row for _, rows in WIDGETS.values() for row in rows if row.limits]
    shown = {row.widget_name: row.limits[1] - row.step * (1 + i % 5) for i, row in enumerate(numbers)}
    shown |= {"look": "filmic", "reference": "dark.jpg", "format": "PNG", "strip_metadata": True}
    editor.evaluate("graph => app.loadGraphData(graph)", json.loads(matching_workflow(shown)))
    sent = {name: value for each in prompt_in(editor).values() for name, value in each["inputs"].items()}
    assert {name: sent[name] for name in shown} == pytest.approx(shown)


def test_fuse_folder_takes_the_command_lines_options(host, inputs):
    files = inputs.shoot(landscape(96, 128), prefix="options/room/")
    prompt = workflow("Fuse a whole shoot", api=True)
    prompt["1"]["inputs"] |= {"folder": "options/", "output_folder": "options", "formats": "png"}
    prompt["1"]["inputs"] |= {"reference": "0.png", "stops": "-3 0 3", "align": False, "long_edge": 64, "depth": 16}
    assert host.run(prompt).error is None
    expected = tone_map(fuse_linear(files, reference="0.png", ev=[-3, 0, 3], align=False).shrunk(64))
    assert np.abs(read(host.folder / "output" / "options" / "room.png") / 65535 - expected).max() < 0.002


def test_a_saved_workflow_and_a_dropped_png_reload_unchanged(host, editor):
    editor.evaluate("graph => app.loadGraphData(graph)", workflow("Generated images"))
    editor.evaluate("() => app.graph.getNodeById(4).widgets[1].value = 0.5")
    expected, saved = prompt_in(editor), editor.evaluate("() => JSON.stringify(app.graph.serialize())")
    png = host.run_in(editor).files(SAVE)[0]
    for name, kind, data in (("a.json", "application/json", saved.encode()), ("a.png", "image/png", png.read_bytes())):
        editor.evaluate("graph => app.loadGraphData(graph)", workflow("Fuse a bracket"))
        drop = "([name, type, text]) => app.handleFile(new File([Uint8Array.fromBase64(text)], name, {type}))"
        editor.evaluate(drop, [name, kind, base64.b64encode(data).decode()])
        assert prompt_in(editor) == expected


def test_raw_files_upload_in_one_dialog(host, editor, tmp_path):
    files = [write_raw(tmp_path / f"夕 {stops}.DNG", landscape(), stops) for stops in (-2, 0, 2)]
    editor.evaluate("graph => app.loadGraphData(graph)", workflow("Fuse a bracket"))
    with editor.expect_file_chooser() as dialog:
        editor.evaluate("() => app.graph.getNodeById(1).widgets.find(w => w.type == 'button').callback()")
    assert ".cr3" in dialog.value.element.evaluate("input => input.accept")
    dialog.value.set_files(files)
    wait_for(lambda: prompt_in(editor)[LOAD]["inputs"]["files"])
    run = host.run_in(editor)
    assert np.abs(read(run.files(SAVE)[0]) / 255 - fuse(files)).mean() < 0.015
    assert sorted(map(round, run.panel(LOAD)["stops"])) in ([-4, -2, 0], [-2, 0, 2], [0, 2, 4])


def test_only_what_changed_runs_again(host, inputs):
    files = inputs.shoot(landscape(96, 128), prefix="day/")
    host.run(basic(folder="day/"))
    run = host.run(basic(folder="day/", look="interior", tint=0.5))
    assert {LOAD, ALIGN, RESTORE} <= set(run.events["execution_cached"]["nodes"])
    assert np.abs(read(run.files(SAVE)[0]) / 255 - fuse(files, Look("interior", tint=0.5))).max() < 0.005
    inputs.shoot(landscape(96, 128, seed=1), prefix="day/")
    assert not host.run(basic(folder="day/")).events["execution_cached"]["nodes"]


def test_tone_map_takes_a_painted_area(host, inputs):
    files, mask = inputs.shoot(landscape(96, 128), prefix="area/"), np.zeros((96, 128, 3), np.uint8)
    mask[:, 64:] = 255
    prompt = basic(folder="area/")
    prompt["mask"] = node("LoadImageMask", image=inputs.save("area.png", mask).name, channel="red")
    prompt[TONE]["inputs"] |= {"area_mask": ["mask", 0], "area_exposure": -2}
    expected = fuse(files, Look(area_mask=mask[..., 0] / 255, area_exposure=-2))
    assert np.abs(read(host.run(prompt).files(SAVE)[0]) / 255 - expected).max() < 0.005
    assert expected[:, 70:].mean() < fuse(files)[:, 70:].mean() - 0.1


def test_names_may_be_typed_as_people_do(host, inputs):
    inputs.shoot(landscape(48, 64), prefix="typed")
    run = host.run(basic(files='\ufeff typed0.png \r\n\r\n"typed1.png"\r\ntyped2.png [input]\r\n', stops=" -2; 0; +2"))
    assert read(run.files(SAVE)[0]).shape == (48, 64, 3)


def test_no_path_leaves_the_hosts_folders(host, inputs):
    (outside, *_) = Studio(host.folder).shoot(landscape(48, 64), prefix="private/")
    (inputs.folder / "links").mkdir()
    (inputs.folder / "links" / "link.png").symlink_to(outside)
    for change in (
        {"files": "../private/0.png"},
        {"files": str(outside)},
        {"folder": "../private"},
        {"folder": "links/"},
    ):
        assert "is outside ComfyUI's input folder" in host.run(basic(**change)).error
    assert "outside" in host.run(basic(filename_prefix="../escaped")).error
    for change in ({"folder": "links/"}, {"output_folder": "../escaped"}):
        prompt = workflow("Fuse a whole shoot", api=True)
        prompt["1"]["inputs"] |= change
        assert "is outside" in host.run(prompt).error


def test_bad_input_gets_the_cores_words(host, inputs):
    (inputs.folder / "empty.jpg").touch()
    assert host.run(basic(files="empty.jpg")).error.startswith("empty.jpg is empty. Copy or export it again.")


def test_linear_image_masks_and_tone_mapping_any_image(host, inputs):
    scene = landscape()
    files = inputs.shoot([with_box(scene, left) for left in (60, 100, 140)], prefix="walk/")
    exr = {"format": "exr", "format.bit_depth": "32-bit float", "format.input_color_space": "linear"}
    prompt = basic(folder="walk/", reference="middle") | {
        "exr": node("SaveImageAdvanced", images=[RESTORE, 1], filename_prefix="linear", **exr),
        "motion": node("MaskPreview", mask=[RESTORE, 2]),
        "extreme": node("MaskPreview", mask=[RESTORE, 3]),
    }
    prompt[TONE]["inputs"] |= {"result": [RESTORE, 1], "look": "filmic"}
    run = host.run(prompt)
    np.testing.assert_allclose(read_exr(run.files("exr")[0]), fuse_linear(files, reference="middle").linear, 1e-3, 1e-5)
    motion, extreme = (read(run.files(name)[0])[..., 0] / 255 for name in ("motion", "extreme"))
    assert motion[70:120, 65:85].mean() > 0.9 > 0.05 > motion[:40].mean()
    assert extreme[:, -15:].mean() > 0.9 > 0.05 > extreme[:, 100:150].mean()
    assert 60 < read(run.files(SAVE)[0]).mean() < 200


def test_separate_images_stack_and_an_edit_keeps_the_cameras_metadata(host, inputs):
    files = inputs.shoot(landscape(96, 128), prefix="single")
    loads = {f"load{i}": node("LoadImage", image=file.name) for i, file in enumerate(files)}
    slots = {f"images.image{i}": [name, 0] for i, name in enumerate(loads)}
    prompt = (
        basic(stack=["images", 0])
        | loads
        | {"images": node("FreeMEF_StackFromImages", **slots, reference="2", stops="-2 0 2")}
    )
    assert np.abs(read(host.run(prompt).files(SAVE)[0]) / 255 - fuse(files, reference="middle")).mean() < 0.005

    prompt = basic(files="\n".join(file.name for file in files)) | loads
    prompt[SAVE]["inputs"]["image"] = ["load0", 0]
    with Image.open(host.run(prompt).files(SAVE)[0]) as saved:
        assert np.abs(np.asarray(saved, int) - read(files[0])).max() <= 1
        assert saved.getexif().get_ifd(0x8769)[0x829D] == 8
        assert json.loads(saved.info["prompt"]).keys() == prompt.keys()


def test_cancel_stops_a_shoot_and_the_next_run_finishes_it(host, inputs):
    for number in range(12):
        for stops in (-2, 0):
            inputs.save(f"shoot/{number}/{stops}.png", expose(landscape(seed=number), stops))
    prompt, output = workflow("Fuse a whole shoot", api=True), host.folder / "output" / "shoot"
    prompt["1"]["inputs"] |= {"folder": "shoot/", "output_folder": "shoot"}
    number = host.submit(prompt)
    wait_for(lambda: any(output.glob("*.jpg")))
    host.client.post("/interrupt")
    assert "execution_interrupted" in host.outcome(number).events
    finished = {file.stem for file in output.glob("*.jpg")}
    assert len(finished) < 12
    reported = json.loads((output / "report" / "report.json").read_bytes())["brackets"]
    assert {each["name"] for each in reported if each["status"] != "cancelled"} == finished
    lines = host.run(prompt).outputs["2"]["text"][0].splitlines()
    assert {line.partition(":")[0] for line in lines if "already done" in line} == finished
    assert len(list(output.glob("*.jpg"))) == 12

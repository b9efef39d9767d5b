"""What a user does with the mouse in ComfyUI's editor. Each test waits for a condition, and none for a time."""

import base64
import re
from datetime import date

import numpy as np
import pytest
from comfy_host import ALIGN, LOAD, RESTORE, SAVE, TONE, basic, prompt_in, workflow
from files.raw_files import counts, mosaic, sensed, write_dng
from PIL import Image
from scenes import expose, exposure_tags, landscape, read, with_box
from servers import wait_for

from freemef_core import fuse
from freemef_core.files.orientation import as_stored

DROP = """([target, files]) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of files) {
        const type = name.endsWith("png") ? "image/png" : "image/jpeg";
        dataTransfer.items.add(new File([Uint8Array.fromBase64(text)], name, { type }));
    }
    const { x, y, width, height } = target.getBoundingClientRect();
    const details = { dataTransfer, bubbles: true, cancelable: true, clientX: x + width / 2, clientY: y + height / 2 };
    for (const type of ["dragover", "drop"]) target.dispatchEvent(new DragEvent(type, details));
}"""
WORKFLOWS = "app.extensionManager.workflow"


def use_vue_nodes(editor, is_on):
    editor.evaluate("on => app.extensionManager.setting.set('Comfy.VueNodes.Enabled', on)", is_on)


@pytest.fixture(params=["canvas", "vue"])
def either_editor(request, editor):
    use_vue_nodes(editor, request.param == "vue")
    yield editor
    use_vue_nodes(editor, False)


def open_template(editor, name="Fuse a bracket", **widgets):
    editor.evaluate("graph => app.loadGraphData(graph)", workflow(name))
    for widget, value in widgets.items():
        choose(editor, widget, value)


def choose(editor, name, value):
    """Set a widget as the editor does for a user."""
    script = """([name, value]) => {
        const widget = app.graph.nodes.flatMap((node) => node.widgets ?? []).find((widget) => widget.name === name);
        widget.value = value;
        widget.callback?.(value);
    }"""
    editor.evaluate(script, [name, value])


def drop(editor, selector, files):
    contents = [[file.name, base64.b64encode(file.read_bytes()).decode()] for file in files]
    editor.evaluate(DROP, [editor.wait_for_selector(f"{selector}:visible"), contents])


def wait_for_frames(editor, names):
    script = "names => [...document.querySelectorAll('.freemef-frame:has(img)')].map((e) => e.title).join() == names"
    editor.wait_for_function(script, arg=",".join(names))


def paint(editor, node, size, point):
    """Dab the host's mask editor at a pixel of the node's picture, which it must show at this width and height."""
    editor.wait_for_function(f"() => (app.canvas.draw(true, true), app.graph.getNodeById({node}).imgs?.length)")
    editor.evaluate(f"""() => {{
        app.canvas.selectNode(app.graph.getNodeById({node}));
        return app.extensionManager.command.execute("Comfy.MaskEditor.OpenMaskEditor");
    }}""")
    canvases = "[...document.querySelectorAll('.mask-editor-dialog canvas')]"
    editor.wait_for_function(f"() => {canvases}[0]?.width === {size[0]} && {canvases}[0].checkVisibility()")
    dialog, (x, y) = editor.locator(".mask-editor-dialog"), point

    def is_painted():
        box = dialog.locator("canvas").first.bounding_box()
        editor.mouse.click(box["x"] + box["width"] * x / size[0], box["y"] + box["height"] * y / size[1])
        return editor.evaluate(f"() => {canvases}[2].getContext('2d').getImageData({x}, {y}, 1, 1).data[3] > 250")

    wait_for(is_painted)
    dialog.get_by_role("button", name="Save").click()
    dialog.wait_for(state="detached")


def loader(editor):
    return prompt_in(editor)[LOAD]["inputs"]


def test_dropped_files_become_the_bracket_and_thumbnails_edit_it(host, either_editor, studio):
    editor, files = either_editor, studio.shoot(landscape(48, 64), prefix="é夕 <b>", suffix=".jpg")
    open_template(editor, format="PNG")
    wait_for_frames(editor, ["dark.jpg", "middle.jpg", "bright.jpg"])
    drop(editor, "textarea", files[:2])
    wait_for_frames(editor, [file.name for file in files[:2]])
    with editor.expect_file_chooser() as dialog:
        editor.get_by_title("Add frames").click()
    dialog.value.set_files(files[2])
    wait_for_frames(editor, [file.name for file in files])
    editor.get_by_title(files[2].name, exact=True).click()
    editor.get_by_text("-4.0 stops").wait_for()
    editor.get_by_title(f"Remove {files[0].name}").click()
    wait_for_frames(editor, [file.name for file in files[1:]])
    assert len(prompt_in(editor)) == 5
    saved = read(host.run_in(editor).files(SAVE)[0]) / 255
    assert np.abs(saved - fuse(files[1:], reference=files[2].name)).max() < 0.005


def test_a_run_waits_for_an_upload_that_stays_with_its_own_tab(host, editor, studio):
    files, held = studio.shoot(landscape(48, 64, seed=3), (-2, 0), prefix="slow"), []
    open_template(editor, format="PNG")
    editor.route("**/upload/image", lambda route: held.append(route), times=1)
    drop(editor, ".freemef-frames", files)
    editor.get_by_text("Uploading 1 of 2").wait_for()
    stored = editor.evaluate(f"() => JSON.stringify({WORKFLOWS}.activeWorkflow.activeState)")
    assert "slow1.png" in stored  # which is what a reload brings back
    with editor.expect_response("**/api/prompt") as answer:
        editor.evaluate("""() => new Promise((asked) => {
            const { api } = app, queuePrompt = api.queuePrompt;
            api.queuePrompt = (...all) => (asked(), (api.queuePrompt = queuePrompt), api.queuePrompt(...all));
            app.queuePrompt(0, 1);
        })""")
        open_template(editor, "Generated images")
        wait_for(lambda: editor.evaluate("true") and held)[0].continue_()
    saved = read(host.outcome(answer.value.json()["prompt_id"]).files(SAVE)[0]) / 255
    assert np.abs(saved - fuse(files)).max() < 0.005
    assert loader(editor)["files"] == ""


def test_a_file_over_the_limit_gets_another_way_in_and_no_other_picture(host, editor):
    open_template(editor)
    editor.evaluate("""() => {
        const file = Object.defineProperty(new File([], "huge.tif"), "size", { value: 2 ** 30 });
        return app.graph.getNodeById(1).onDragDrop({ dataTransfer: { files: [file] } });
    }""")
    editor.get_by_text(re.compile("huge.tif was not uploaded: .* 100 MB. Copy the bracket into")).wait_for()
    assert "huge.tif" in host.run(prompt_in(editor)).error


def test_the_node_fuses_the_folder_or_the_files_that_it_shows(editor, inputs):
    inputs.shoot(landscape(48, 64), (-2, 0), prefix="shown/a")
    open_template(editor, files="shown/a0.png", reference="a0.png")
    wait_for_frames(editor, ["a0.png"])
    assert loader(editor)["folder"] == "(the files above)"
    choose(editor, "folder", "(sample bracket)")
    wait_for_frames(editor, ["dark.jpg", "middle.jpg", "bright.jpg"])
    assert (loader(editor)["files"], loader(editor)["reference"]) == ("", "auto")


def test_a_workflow_png_that_is_dropped_on_the_node_opens(host, editor, inputs):
    inputs.shoot(landscape(48, 64), prefix="again/")
    open_template(editor, folder="again/", format="PNG", filename_prefix="%date:yyyy%/again")
    years = {str(date.today().year)}
    png = host.run_in(editor).files(SAVE)[0]
    assert png.parent.name in {*years, str(date.today().year)}
    open_template(editor)
    drop(editor, ".freemef-frames", [png])
    editor.wait_for_function("() => app.graph.getNodeById(1)?.widgets[1].value === 'again/'")
    assert loader(editor)["files"] == ""


def test_a_mask_painted_on_guided_restore_takes_the_area_from_the_clicked_frame(host, editor, inputs):
    scene = landscape(96, 128)
    inputs.shoot([scene, scene, with_box(scene, 58, 42, (12, 12), (0.1, 0.005, 0.005))], prefix="paint/")
    open_template(editor, "Handheld with motion and a mask", folder="paint/", format="PNG")
    plain = read(host.run_in(editor).files(SAVE)[0])[48, 64].astype(int)
    editor.get_by_role("button", name="2.png (").last.click()
    paint(editor, RESTORE, (128, 96), (64, 48))
    assert prompt_in(editor)[RESTORE]["inputs"]["mask_frame"] == "2.png"
    red, green, _ = read(host.run_in(editor).files(SAVE)[0])[48, 64].astype(int)
    assert red - green > plain[0] - plain[1] + 40
    choose(editor, "folder", "(sample bracket)")
    assert prompt_in(editor)[RESTORE]["inputs"]["image"] == ""


@pytest.mark.parametrize(("orientation", "size", "point"), [(3, (128, 96), (97, 65)), (6, (96, 128), (30, 97))])
def test_a_mask_painted_on_a_turned_jpeg_lands_where_it_was_painted(host, editor, inputs, orientation, size, point):
    """The editor shows the stored pixels, in which the point is where the upright picture has (30, 30)."""
    scene, folder = landscape(96, 128), f"sideways{orientation}/"
    for stops, view in ((-2, with_box(scene, 24, 24, (12, 12), (0.1, 0.005, 0.005))), (0, scene)):
        (exif := exposure_tags(stops))[0x112] = orientation
        inputs.save(f"{folder}{stops}.jpg", as_stored(expose(view, stops), orientation), exif=exif, quality=95)
    open_template(editor, folder=folder, reference="0.jpg", mask_frame="-2.jpg", format="PNG")
    node = editor.evaluate(
        """name => {
            const node = app.graph.add(LiteGraph.createNode("LoadImage"));
            node.connect(1, app.graph.getNodeById(3), "mask");
            node.widgets[0].callback(node.widgets[0].value = name);
            return node.id;
        }""",
        f"{folder}0.jpg",
    )
    editor.wait_for_function(
        f"() => (app.canvas.draw(true, true), app.graph.getNodeById({node}).imgs?.[0].src.includes('0.jpg'))"
    )
    paint(editor, node, size, point)
    red, green, _ = read(host.run_in(editor).files(SAVE)[0])[30, 30].astype(int)
    assert red > 1.6 * green


def test_the_thumbnails_and_the_legend_show_the_stops_that_were_merged(host, editor, inputs):
    scene = landscape(96, 128)
    views = {-2: with_box(scene, 20, 20, (50, 30), 1.5), 0: scene}  # it misleads the estimate before alignment
    for stops, view in views.items():
        inputs.save(f"shaken/{stops}.png", expose(view, stops))
    open_template(editor, folder="shaken/", reference="0.png")
    run = host.run_in(editor)
    first, merged = (f"{stops:+.1f}" for stops in (run.panel(LOAD)["stops"][0], run.panel(ALIGN)["stops"][0]))
    assert first != merged
    editor.get_by_text(f"{merged} stops").wait_for()
    editor.get_by_role("button", name=f"-2.png ({merged})").wait_for()


def test_a_frame_inside_a_raw_file_can_be_clicked_as_the_reference(host, editor, inputs):
    write_dng(inputs.folder / "all.dng", *(counts(mosaic(sensed(landscape(48, 64) * gain))) for gain in (1, 0.25)))
    open_template(editor, files="all.dng", reference="all.dng")
    assert host.run_in(editor).panel(LOAD)["reference"] == 1
    editor.get_by_title("all.dng #2", exact=True).click()
    assert host.run_in(editor).panel(RESTORE)["reference"] == "all.dng #2"


def test_tone_map_shows_a_sliders_effect_without_a_run(host, editor, inputs, tmp_path):
    inputs.shoot(landscape(96, 128), prefix="live/")
    open_template(editor, folder="live/")
    host.run_in(editor)
    first = editor.get_by_alt_text("After").get_attribute("src")
    choose(editor, "exposure", -2)
    editor.wait_for_function("first => document.querySelector('img[alt=After]').src !== first", arg=first)
    (tmp_path / "a.jpg").write_bytes(base64.b64decode(editor.get_by_alt_text("After").get_attribute("src")[23:]))
    expected = read(host.run(basic(folder="live/", exposure=-2)).files(SAVE)[0])
    assert np.abs(np.asarray(Image.open(tmp_path / "a.jpg"), int) - expected).mean() < 4
    assert prompt_in(editor)[TONE]["inputs"]["exposure"] == -2


def test_sockets_count_from_1_and_an_error_shows_on_its_node(host, editor, inputs):
    inputs.shoot(landscape(48, 64), prefix="counted/")
    open_template(editor, "Generated images", folder="counted/")
    labels = "all => app.graph.getNodeById(7).inputs.filter((i) => !i.widget).map((i) => i.label).join() === all"
    editor.wait_for_function(labels, arg="image 1,image 2")
    editor.evaluate("() => app.graph.getNodeById(7).widgets[0].value = '0'")
    host.run_in(editor)
    editor.locator(".freemef-error", has_text="Set reference to auto, middle or a number from 1 to 3.").wait_for()
    editor.evaluate("() => app.graph.getNodeById(7).widgets[0].value = 'image 3'")
    assert host.run_in(editor).error is None
    editor.wait_for_function(labels, arg="images 1 to 3,image 4")
    assert not editor.locator(".freemef-error:visible").count()


def test_a_shoots_results_and_frames_open_from_the_node(host, editor, inputs):
    files = inputs.shoot(landscape(48, 64), prefix="linked/hall/")
    open_template(editor, "Fuse a whole shoot", folder="linked/", output_folder="linked", formats="jpg exr")
    host.run_in(editor)
    for file in (host.folder / "output" / "linked" / "hall.exr", files[1]):
        address = editor.get_by_role("link", name=file.name).get_attribute("href")
        assert host.client.get(address).content == file.read_bytes()

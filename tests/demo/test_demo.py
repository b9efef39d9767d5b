"""The demo, as a real server in a real browser."""

import json
import os
import re
import shutil
from pathlib import Path

import comfy_host
import httpx
import numpy as np
import psutil
import pytest
from demo_visitor import STATE, Visitor, expect
from files.raw_files import counts, mosaic, sensed, write_dng
from gradio_client import Client, handle_file
from PIL import Image
from scenes import landscape, read, with_box
from servers import serving

from freemef_core import Look, Preset, fuse, read_preset

EXPORT = "Make the full-size file"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    # The environment asks for an open server, and must be ignored.
    environment = {"GRADIO_SERVER_NAME": "0.0.0.0", "GRADIO_TEMP_DIR": str(folder / "cache")}
    with serving(["-m", "freemef_core", "demo", "--port"], folder, **environment) as (address, process):
        yield address, psutil.Process(process.pid)


@pytest.fixture
def user(browser, server, tmp_path):
    yield (visitor := Visitor(browser, server[0], tmp_path))
    # A reload cuts off the requests that are under way, which is no fault of a script.
    faults = [fault for fault in visitor.faults if not re.search("fetch|network|abort", str(fault), re.IGNORECASE)]
    visitor.page.unroute_all(behavior="ignoreErrors")
    visitor.page.context.close()
    assert faults == []


@pytest.fixture
def moving(studio):
    """A red box is at the left, in the middle and at the right in turn."""
    scene = landscape(96, 128, low=-4, high=-2)
    return studio.shoot([with_box(scene, left, 33, (30, 16)) for left in (16, 56, 96)], (-1, 0, 1))


def boxes_in(picture):
    """Whether the box is at each of its three places."""
    colours = [picture[40:56, left + 4 : left + 12].reshape(-1, 3).astype(float) for left in (16, 56, 96)]
    return [bool(np.mean(each[:, 0] > 1.6 * each[:, 1]) > 0.9) for each in colours]


def test_the_picture_and_the_file_follow_the_reference_and_deghost(user, moving):
    user.upload(moving)
    assert np.abs(user.picture() - fuse(moving) * 255).mean() < 3
    user.choose_reference("frame0.png")
    assert boxes_in(sharp := user.picture()) == [True, False, False]
    user.open("Fusing")
    user.slide("Deghost", 0)
    assert np.abs(user.picture() - sharp).max() > 20
    user.open("File")
    user.choose_format("16-bit TIFF")
    user.press(EXPORT)
    expected = fuse(moving, reference="frame0.png", deghost=0)
    assert np.abs(read(user.download("fused.tif")) / 65535 - expected).max() < 0.001


def test_a_file_is_on_offer_only_while_it_matches_the_controls(user, bracket, tmp_path):
    user.upload(bracket)
    user.press(EXPORT)
    assert Image.open(user.download("fused.jpg")).getexif().get_ifd(0x8769).get(0x829A)  # the exposure time
    user.open("File", "More on the file")
    user.page.get_by_label("Strip metadata").check()
    expect(user.links).to_have_count(0)
    user.press(EXPORT)
    assert not Image.open(user.download("fused.jpg")).getexif().get_ifd(0x8769).get(0x829A)
    assert [name.split("/")[1] for name in user.unpack("comfyui-workflow.zip", tmp_path)] == ["workflow.json"]
    user.choose_format("PNG")
    expect(user.links).to_have_count(0)

    # One control is changed just before an export, and one during it.
    _, resume = user.stall("file")
    user.page.get_by_label("Long edge").fill("64")
    user.press(EXPORT)
    expect(user.status).to_contain_text("Waiting")
    user.open("Look", "More controls")
    user.slide("Saturation", -1)
    resume()
    picture = read(user.download("fused.png"))
    assert picture.shape == (48, 64, 3)
    assert np.ptp(picture, axis=2).max() < 4

    user.box("Saturation").fill("")
    expect(user.links).to_have_count(0)
    assert np.abs(user.picture() - fuse(bracket) * 255).mean() < 3


def test_the_sample_and_own_frames_never_mix_and_the_reference_stays(user, studio, server, tmp_path):
    files = studio.shoot(landscape(96, 128), prefix="IMG_20260101_12000")
    user.press("Two frames, filmic")
    expect(user.frames).to_contain_text("The sample is a rendered scene.")
    expect(user.page.get_by_label("filmic", exact=True)).to_be_checked()
    user.press(EXPORT)
    workflow, *frames = user.unpack("comfyui-workflow.zip", tmp_path)
    assert [Path(frame).name for frame in frames] == ["dark.jpg", "middle.jpg"]
    assert json.dumps("\n".join(frames)) in (tmp_path / workflow).read_text()
    user.upload(files[:2])
    expect(user.frames.locator(".tile span")).to_have_text([file.name for file in files[:2]])
    expect(user.page.get_by_role("button", name="Try the sample")).to_be_hidden()
    user.choose_reference(files[0].name)
    (bad := tmp_path / "a b.jpg").write_text("notes")
    user.upload([files[2], bad], 3)
    expect(user.frames.locator(".tile b")).to_have_text(["reference", "+2.0", "+4.0"])
    expect(user.frames).to_contain_text("a b.jpg is not a picture that FreeMEF reads")
    assert user.frames.locator("span").evaluate_all("all => all.every(name => name.scrollWidth <= name.clientWidth)")
    user.press(f"Remove {files[1].name}")
    expect(user.frames.locator(".tile b")).to_have_text(["reference", "+4.0"])
    user.upload(studio.shoot(landscape(48, 128), [0], prefix="small"), 3)
    expect(user.status).to_contain_text("128 x 48")
    user.press("Remove small0.png")
    assert user.picture().shape == (96, 128, 3)
    assert all(url.startswith((server[0], "data:", "blob:")) for url in user.requests)


def test_cancel_while_queued_keeps_the_last_picture_and_its_settings(user, bracket):
    user.upload(bracket)
    shown = user.picture()
    seen, resume = user.stall("picture")
    user.open("Fusing")
    user.slide("Denoise", 0)
    expect(user.status).to_contain_text("Waiting")
    user.press("Cancel")
    expect(user.box("Denoise")).to_have_value("1")
    user.wait_for(lambda: any(request["want"] == "cancel" for request in seen))
    resume()
    assert (user.picture() == shown).all()


def test_a_reload_keeps_everything_and_lost_files_are_explained(user, bracket, tmp_path):
    preset = Preset(look=Look("filmic", exposure=1.0, tint=0.5))
    (tmp_path / "mine.json").write_text(preset.to_json())
    with user.page.expect_file_chooser() as dialog:
        user.press("Load a preset")
    dialog.value.set_files(tmp_path / "mine.json")
    user.until("state.controls.tint === 0.5 && state.controls.exposure === 1 && state.controls.look === 'filmic'")
    user.upload(bracket)
    user.choose_reference("frame2.png")
    user.picture()
    uploads = list(map(Path, user.page.evaluate(STATE)["files"]))
    os.utime(uploads[0], (0, 0))
    user.page.reload()
    expect(user.box("Exposure")).to_have_value("1")
    assert np.abs(user.picture() - fuse(bracket, preset.look, reference="frame2.png") * 255).mean() < 3
    assert uploads[0].stat().st_mtime > 0  # its hour begins again
    user.press(EXPORT)
    assert read_preset(user.download("preset.json")) == preset
    user.press("Reset the look")
    expect(user.box("Exposure")).to_have_value("0")
    assert np.abs(user.picture() - fuse(bracket, reference="frame2.png") * 255).mean() < 3

    uploads[0].unlink()
    user.slide("Exposure", 2)
    expect(user.status).to_contain_text("Add them again")
    user.upload(bracket)
    assert np.abs(user.picture() - fuse(bracket, Look(exposure=2), reference="frame2.png") * 255).mean() < 3


def test_on_a_phone_the_picture_stays_in_view_and_100_percent_reaches_the_corner(user, studio):
    files = studio.shoot(landscape(400, 600))
    user.page.set_viewport_size({"width": 390, "height": 700})
    user.upload(files)
    assert user.picture(".map").shape[1] == 600
    assert user.picture("#histogram").std() > 10
    user.box("Contrast").scroll_into_view_if_needed()
    expect(user.page.locator("#result")).to_be_in_viewport(ratio=0.99)
    assert user.page.evaluate("document.documentElement.scrollWidth") <= 390
    _, resume = user.stall("detail")
    user.press("100 %")
    expect(user.status.locator("progress")).to_be_visible()
    user.drag((0.7, 0.5), (0.3, 0.2))
    resume()
    user.page.wait_for_function("""() => {
        const [part, sheet] = [".after .detail", ".sheet"].map(s => document.querySelector(s).getBoundingClientRect());
        return part.width && Math.abs(part.right - sheet.right) + Math.abs(part.bottom - sheet.bottom) < 0.5;
    }""")
    corner = user.picture(".after .detail")
    assert np.abs(corner - fuse(files)[-len(corner) :, -corner.shape[1] :] * 255).mean() < 3


def test_the_wheel_and_a_pinch_zoom_about_their_place(user, studio):
    def share_at(x, y):
        box = sheet.bounding_box()
        return pytest.approx(((x - box["x"]) / box["width"], (y - box["y"]) / box["height"]), abs=0.005)

    user.page.set_viewport_size({"width": 390, "height": 700})
    user.upload(studio.shoot(landscape(200, 400), (-2, 0)))
    user.picture()
    fitted = (sheet := user.page.locator("#result .sheet")).bounding_box()
    x, y = fitted["x"] + 0.7 * fitted["width"], fitted["y"] + 0.4 * fitted["height"]
    user.page.mouse.move(x, y)
    user.page.mouse.wheel(0, -300)
    expect(user.page.locator("#result .right")).to_contain_text(f"{2 * fitted['width'] / 4:.0f} %")
    assert share_at(x, y) == (0.7, 0.4)
    touch = user.page.context.new_cdp_session(user.page)
    for kind, gap in (("touchStart", 20), ("touchMove", 30), ("touchEnd", 30)):
        fingers = [{"x": x - gap, "y": y}, {"x": x + gap, "y": y}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    user.wait_for(lambda: sheet.bounding_box()["width"] == pytest.approx(3 * fitted["width"], abs=2))
    assert share_at(x, y) == (0.7, 0.4)
    user.page.mouse.wheel(0, 2000)
    user.wait_for(lambda: sheet.bounding_box() == fitted)


def test_brushes_take_areas_from_several_frames_and_a_click_picks_white(user, moving):
    user.upload(moving)
    user.choose_reference("frame1.png")
    plain = user.picture()
    assert boxes_in(plain) == [False, True, False]
    user.page.get_by_label("Tool", exact=True).select_option(label="Brush: area exposure")
    user.page.get_by_label("Brush size").fill("0.12")
    user.use("Brush: take from frame0.png", (0.19, 0.3), (0.19, 0.7))
    user.use("Brush: take from frame2.png", (0.81, 0.3), (0.81, 0.7))
    assert boxes_in(user.picture()) == [True, True, True]
    user.press(EXPORT)
    assert boxes_in(read(user.download("fused.jpg"))) == [True, True, True]
    user.press("Undo stroke")
    assert boxes_in(user.picture()) == [True, True, False]
    user.press("Undo stroke")

    user.use("Brush: area exposure", (0.5, 0.1))
    change = user.picture() - plain
    assert change[5:14, 60:68].mean() < -15
    assert np.abs(change[48:]).mean() < 1
    user.press("Undo stroke")
    user.use("Pick white", (0.25, 0.8))
    point = user.page.evaluate(STATE)["controls"]["white_balance"]
    assert Look(white_balance=point).white_point == pytest.approx((0.25, 0.8), abs=0.005)
    assert np.abs(user.picture() - fuse(moving, Look(white_balance=point), reference="frame1.png") * 255).mean() < 3
    user.page.get_by_text("More controls").click()
    expect(user.page.get_by_label("White balance")).to_have_value(point)


def test_a_frame_inside_a_raw_file_can_be_the_reference_or_give_an_area(user, tmp_path):
    scene, lefts = landscape(96, 128, low=-4, high=-2), {0: 56, -1: 16, 1: 96}
    views = (with_box(scene, left, 33, (30, 16)) * 2.0**stops for stops, left in lefts.items())
    user.upload([write_dng(tmp_path / "a.dng", *(counts(mosaic(sensed(view))) for view in views))])
    user.choose_reference("a.dng #2")
    assert boxes_in(user.picture()) == [True, False, False]
    expect(user.frames.locator(".tile b")).to_have_text(["reference", "+1.0", "+2.0"])
    user.use("Brush: take from a.dng #3", *((x, y) for x in (0.78, 0.84) for y in (0.3, 0.7)))
    assert boxes_in(user.picture()) == [True, False, True]


def test_several_brackets_dropped_on_the_picture_come_back_as_a_zip_with_one_look(user, studio, tmp_path):
    brackets = [studio.shoot(landscape(96, 128, seed), prefix=name) for seed, name in enumerate("ab")]
    user.page.locator("#desk").evaluate(
        """(desk, files) => {
            const dataTransfer = new DataTransfer();
            for (const [name, bytes] of files) dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
            desk.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        [[file.name, list(file.read_bytes())] for files in brackets for file in files],
    )
    user.slide("Exposure", 1)
    user.page.get_by_label("Bracket", exact=True).select_option(index=1)
    assert np.abs(user.picture() - fuse(brackets[1], Look(exposure=1)) * 255).mean() < 3
    user.press("Make all 2 files")
    names = user.unpack("fused.zip", tmp_path)
    assert names == ["01-a0.jpg", "02-b0.jpg"]
    for name, files in zip(names, brackets, strict=True):
        assert np.abs(read(tmp_path / name) - fuse(files, Look(exposure=1)) * 255).mean() < 4


@pytest.mark.skipif("COMFYUI_DIR" not in os.environ, reason="COMFYUI_DIR is not set")
def test_the_workflow_gives_the_same_pixels_in_comfyui(user, moving, browser, tmp_path):
    """With two frames that have one name, a reference, areas from three frames, an area exposure and a look."""
    (tmp_path / "other").mkdir()
    user.upload([*moving[:2], shutil.move(moving[2], tmp_path / "other" / "frame1.png")])
    user.choose_reference("frame1-2.png")
    user.slide("Shadows", 0.5)
    user.use("Brush: take from frame0.png", (0.19, 0.3), (0.19, 0.7))
    user.use("Brush: take from frame1.png", (0.5, 0.3), (0.5, 0.7))
    user.use("Brush: take from frame1-2.png", (0.1, 0.5), (0.6, 0.5))
    user.use("Brush: area exposure", (0.4, 0.1), (0.6, 0.1))
    user.open("File")
    user.choose_format("PNG")
    user.press(EXPORT)
    expected, folder = read(user.download("fused.png")), tmp_path / "host"
    workflow = folder / "input" / user.unpack("comfyui-workflow.zip", folder / "input")[0]
    with comfy_host.started(os.environ["COMFYUI_DIR"], folder) as host:
        editor = host.open_editor(browser)
        editor.evaluate("graph => app.loadGraphData(graph)", json.loads(workflow.read_text()))
        saved = host.run_in(editor).files("5")[0]
        editor.context.close()
    assert np.abs(read(saved) - expected.astype(int)).max() <= 1


def test_it_listens_on_loopback_alone(server):
    assert {c.laddr.ip for c in server[1].net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}


def test_a_server_path_cannot_be_named(server, bracket):
    def fused(paths):
        named = [{"path": str(path), "meta": {"_type": "gradio.FileData"}} for path in paths]
        event = client.post("/call/fuse", json={"data": [named]}).json()["event_id"]
        return client.get(f"/call/fuse/{event}").text

    with httpx.Client(base_url=f"{server[0]}/gradio_api", trust_env=False, timeout=60) as client:
        # The same request works for uploads, so only the paths can be why the other fails.
        uploaded = client.post("/upload", files=[("files", (path.name, path.read_bytes())) for path in bracket]).json()
        assert "fused.jpg" in fused(uploaded)
        assert client.get(f"/file={bracket[0]}").status_code == 403
        answer = fused(bracket)
    assert "event: error" in answer
    assert "fused.jpg" not in answer


def test_the_endpoint_gives_the_default_jpeg_and_memory_stays_flat(server, studio, freemef, tmp_path):
    files, memory = studio.shoot(landscape(256, 384)), []
    client = Client(server[0], verbose=False, download_files=tmp_path, analytics_enabled=False)
    for _ in range(50):
        returned = client.predict(list(map(handle_file, files)), api_name="/fuse")
        memory.append(server[1].memory_info().rss)
    client.close()
    freemef("fuse", *files, "-o", tmp_path / "expected.jpg")
    assert np.abs(read(returned) - read(tmp_path / "expected.jpg").astype(int)).mean() < 0.1
    assert min(memory[-10:]) - max(memory[:15]) < 30e6

"""The demo, as a real server in a real browser."""

import json
import time

import httpx
import numpy as np
import psutil
import pytest
from freemef_demo import visits
from gradio_client import Client, handle_file
from scenes import landscape, read
from servers import serving, wait_for

from freemef_core import Look, Preset, fuse, read_preset

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    # The environment asks for an open server, and must be ignored.
    environment = {"GRADIO_SERVER_NAME": "0.0.0.0", "GRADIO_TEMP_DIR": str(folder / "cache")}
    with serving(["-m", "freemef_core", "demo", "--port"], folder, **environment) as (address, process):
        yield address, psutil.Process(process.pid)


class Visitor:
    def __init__(self, browser, address, folder, width=1500):
        self.page, self.folder, self.requests = browser.new_page(viewport={"width": width, "height": 900}), folder, []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.goto(address)
        self.frames = self.page.get_by_label("Frames")

    def upload(self, files):
        self.page.locator("#uploads input[type=file]").set_input_files(files)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def source(self, selector):
        return self.page.locator(f"{selector} img").last.get_attribute("src", timeout=60_000)

    def picture(self, selector="#result"):
        (path := self.folder / "shown").write_bytes(self.page.request.get(self.source(selector)).body())
        return read(path)

    def download(self, row):
        with self.page.expect_download() as started:
            self.page.locator("#downloads a").nth(row).click(timeout=60_000)
        return started.value.path()


@pytest.fixture
def visitor(browser, server, tmp_path):
    yield lambda **options: Visitor(browser, server[0], tmp_path, **options)
    for context in browser.contexts:
        context.close()


@pytest.mark.parametrize("count", [2, 3, 7])
def test_uploads_fuse_and_download(visitor, studio, count):
    files, user = studio.shoot(landscape(), np.linspace(-3, 1, count).tolist()), visitor()
    user.upload(files)
    user.press("Fuse")
    expected = fuse(files) * 255
    assert np.abs(user.picture() - expected).mean() < 4
    assert len(user.frames.input_value().splitlines()) == count + 1
    user.page.get_by_label("Format").click()
    user.page.get_by_role("option", name="16-bit TIFF").click()
    user.press("Make the full-size file")
    assert np.abs(read(user.download(0)) / 257 - expected).max() < 0.1


def test_fuse_waits_for_a_slow_upload(visitor, bracket):
    user, held = visitor(), []
    user.page.route("**/gradio_api/upload?*", lambda route: held.append(route))
    user.upload(bracket)
    wait_for(lambda: user.page.wait_for_timeout(50) or held)
    expect(user.page.get_by_role("button", name="Fuse", exact=True)).to_be_disabled()
    held[0].continue_()
    user.press("Fuse")
    assert user.picture().shape == (96, 128, 3)


def test_folded_controls_reach_the_file_and_a_stale_file_is_withdrawn(visitor, bracket):
    user = visitor()
    user.upload(bracket)
    user.press("Fuse")
    shown = user.source("#result")
    for title in ("More controls", "More on the file"):
        user.page.get_by_text(title).click()
    user.page.get_by_label("number input for Saturation").fill("-1")
    wait_for(lambda: user.source("#result") != shown)
    user.page.get_by_label("Long edge").fill("64")
    user.press("Make the full-size file")
    picture = read(user.download(0))
    assert picture.shape == (48, 64, 3)
    assert np.ptp(picture, axis=2).max() < 4
    user.page.get_by_label("Strip metadata").check()
    expect(user.page.locator("#downloads a")).to_have_count(0)


def test_a_preset_sets_the_controls_and_comes_back_with_the_file(visitor, bracket, tmp_path):
    preset = Preset(look=Look("filmic", exposure=1.0, tint=0.5))
    (tmp_path / "mine.json").write_text(preset.to_json())
    user = visitor()
    with user.page.expect_file_chooser() as dialog:
        user.press("Load a preset")
    dialog.value.set_files(tmp_path / "mine.json")
    expect(user.page.get_by_label("number input for Exposure")).to_have_value("1")
    user.upload(bracket)
    user.press("Fuse")
    assert np.abs(user.picture() - fuse(bracket, preset.look) * 255).mean() < 4
    user.press("Make the full-size file")
    assert read_preset(user.download(2)) == preset


def test_the_sample_and_every_view_of_it(visitor, server):
    user = visitor()
    user.press("Try the sample")
    first, shown = user.picture().mean(), user.source("#result")
    user.page.get_by_label("number input for Exposure").fill("1")
    wait_for(lambda: user.source("#result") != shown)
    assert user.picture().mean() > first + 20
    assert user.picture("#histogram").std() > 10
    user.page.get_by_role("tab", name="100 %").click()
    assert user.picture("#crop").shape == (582, 900, 3)
    user.page.get_by_role("tab", name="Which frame went where").click()
    assert user.picture("#map").shape[1] == 960

    user.press("Make the full-size file")
    values = {node["type"]: node["widgets_values"] for node in json.loads(user.download(1).read_text())["nodes"]}
    assert values["FreeMEF_ToneMap"][:2] == ["natural", 1]
    assert values["FreeMEF_LoadExposureStack"][:3] == ["", "(sample bracket)", "middle.jpg"]
    assert all(url.startswith((server[0], "data:", "blob:")) for url in user.requests)


def test_frames_can_be_removed_and_added_and_the_reference_chosen(visitor, bracket):
    user = visitor()
    user.upload(bracket[:2])
    wait_for(lambda: "frame1.png" in user.frames.input_value())
    user.upload(bracket[2:])
    wait_for(lambda: "frame2.png" in user.frames.input_value())
    user.page.get_by_label("Remove this file").first.click()
    wait_for(lambda: "frame0.png" not in user.frames.input_value())
    user.page.get_by_label("Reference").click()
    user.page.get_by_role("option", name="frame2.png").click()
    user.press("Fuse")
    user.picture()
    assert "+0.0  frame2.png  (reference)" in user.frames.input_value()


def test_a_bad_file_gets_the_cores_words_as_text(visitor, bracket, tmp_path):
    (bad := tmp_path / "a & b.jpg").write_text("notes")
    user = visitor()
    user.upload([*bracket, bad])
    user.press("Fuse")
    expect(user.page.locator(".toast-body.error")).to_contain_text("b.jpg is not a picture that FreeMEF reads")


def test_two_visitors_each_get_their_own(visitor, studio):
    brackets = [studio.shoot(landscape(size, 128, size), prefix=f"{size}/") for size in (64, 96)]
    users = [visitor(), visitor(width=390)]
    for user, files in zip(users, brackets, strict=True):
        user.upload(files)
        user.press("Fuse")
    assert [len(user.picture()) for user in users] == [64, 96]
    assert users[1].page.evaluate("document.documentElement.scrollWidth") <= 390
    (third := visitor()).press("Make the full-size file")
    expect(third.page.locator(".toast-body.error")).to_contain_text("There is no result")


def test_cancel_stops_the_work(visitor, studio):
    user = visitor()
    user.upload(studio.shoot(landscape(600, 900), np.linspace(-3, 3, 12).tolist(), suffix=".jpg"))
    user.press("Fuse")
    expect(user.page.get_by_text("Fusing").first).to_be_visible()
    user.press("Cancel")
    expect(user.page.locator(".toast-body.error")).to_contain_text("Cancelled")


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


def test_idle_and_surplus_visits_are_forgotten(monkeypatch):
    kept = visits.Visits()
    first = kept.of("first")
    assert kept.of("first") is first
    for key in range(visits.MAX_VISITS):
        kept.of(str(key))
    assert kept.forget("first") is None
    monkeypatch.setattr(visits, "IDLE_SECONDS", 0)
    kept.of("idle")
    time.sleep(0.5)
    assert kept.forget("idle") is None

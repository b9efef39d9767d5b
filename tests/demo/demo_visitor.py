"""Use the demo's page as a visitor does. Every wait is for a condition."""

import base64
import io
import zipfile

import numpy as np
import pytest
from PIL import Image
from servers import wait_for

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=120_000)

STATE = "JSON.parse(sessionStorage.getItem('freemef-state-1'))"


class Visitor:
    def __init__(self, browser, address, folder, width=1440):
        self.page, self.folder = browser.new_page(viewport={"width": width, "height": 900}), folder
        self.requests, self.faults = [], []
        self.page.set_default_timeout(120_000)
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.faults.append(error))
        self.page.goto(address)
        self.page.wait_for_function(f"() => !!{STATE}")
        self.page.wait_for_selector("#uploads input[type=file]", state="attached")
        self.status, self.links, self.frames = map(self.page.locator, ("#status", "#downloads a", "#frames"))

    def upload(self, files, total=None):
        """`total` is the number of files that the page then has, if it is not all of these and no others."""
        self.page.locator("#uploads input[type=file]").set_input_files(files)
        self.until(f"!state.isSample && state.files.length === {total or len(files)}")

    def until(self, condition):
        self.page.wait_for_function(f"() => {{ const state = {STATE}; return {condition}; }}")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def open(self, tab, folded=None):
        self.page.get_by_role("tab", name=tab, exact=True).click()
        if folded:
            self.page.get_by_text(folded).click()
        # Gradio makes a tab's controls when it opens, and takes a value that comes in the same instant for their first.
        self.page.evaluate("async () => { for (let i = 0; i < 20; i++) await new Promise(requestAnimationFrame); }")

    def box(self, label):
        return self.page.get_by_label(f"number input for {label}", exact=True)

    def slide(self, label, value):
        self.box(label).fill(str(value))
        self.until(f"state.controls.{label.lower().replace(' ', '_')} === {value}")

    def choose_format(self, name):
        self.page.get_by_label("Format", exact=True).click()
        self.page.get_by_role("option", name=name, exact=True).click()
        self.until(f"state.controls.format === '{name}'")

    def choose_reference(self, name):
        self.picture()  # the thumbnails are sorted when it arrives
        self.frames.get_by_text(name, exact=True).click()

    def use(self, tool, *points):
        self.picture()
        self.page.get_by_label("Tool", exact=True).select_option(label=tool)
        self.drag(*points)

    def drag(self, *points):
        """Press at the first point, move through the rest and let go. Points are shares of the picture's size."""
        sheet, mouse = self.page.locator("#result .sheet").bounding_box(), self.page.mouse
        for i, (x, y) in enumerate(points):
            mouse.move(sheet["x"] + x * sheet["width"], sheet["y"] + y * sheet["height"])
            if i == 0:
                mouse.down()
        mouse.up()

    def picture(self, selector=".after img"):
        """What is shown once the page has nothing left to do."""
        self.page.wait_for_selector("#desk[data-picture=current][aria-busy=false]")
        source = self.page.locator(f"#desk {selector}").first.get_attribute("src")
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2])))).astype(int)

    def download(self, name):
        with self.page.expect_download() as started:
            self.links.filter(has_text=name).click()
        started.value.save_as(path := self.folder / name)
        return path

    def unpack(self, name, folder):
        with zipfile.ZipFile(self.download(name)) as archive:
            archive.extractall(folder)
            return archive.namelist()

    def stall(self, want):
        """Answer each request of this kind as a busy server does. Returns all requests, and a way to stop."""
        seen, is_stalled = [], [True]

        def answer(route):
            seen.append(route.request.post_data_json["data"])
            if is_stalled and seen[-1]["want"] == want:
                route.fulfill(json={"done": None})
            else:
                route.continue_()

        self.page.route("**/component_server*/**", answer)
        return seen, is_stalled.clear

    def wait_for(self, condition):
        """Playwright runs its handlers only inside one of its own calls."""
        wait_for(lambda: self.page.wait_for_timeout(10) or condition())

"""Time one bracket through a ComfyUI and a demo that are running on this computer.

    python benchmarks/served.py DARK.jpg MIDDLE.jpg BRIGHT.jpg --comfyui PORT --demo PORT

It leaves its uploads and pictures in ComfyUI's input and output folders. The demo's page is timed in Chromium,
and only once, since the demo keeps what it has fused.
"""

import argparse
import json
import shutil
import time
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import httpx
from gradio_client import Client, handle_file
from playwright.sync_api import sync_playwright
from speed import Rows, best

WORKFLOW = Path(__file__).parent.parent / "workflows" / "api" / "Fuse a bracket.json"
LOAD, RESTORE, TONE, SAVE = "1", "3", "4", "5"
NEXT_PICTURE = "old => { const { src } = document.querySelector('.draft'); return src !== old && src; }"


class ComfyUI:
    def __init__(self, port: int) -> None:
        self.client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60)

    def uploaded(self, files: list[Path]) -> str:
        """Their names, a line each. The names are new, so that the host has nothing cached."""
        folder = {"subfolder": uuid4().hex}
        for file in files:
            self.client.post("/upload/image", data=folder, files={"image": (file.name, file.read_bytes())})
        return "\n".join(f"{folder['subfolder']}/{file.name}" for file in files)

    def run(self, changes: dict[str, dict[str, Any]]) -> None:
        """The workflow that fuses a bracket, with these inputs by node. One with a "class_type" is a new node."""
        prompt = json.loads(WORKFLOW.read_bytes())
        for node, change in changes.items():
            prompt[node] = (
                change if "class_type" in change else prompt[node] | {"inputs": prompt[node]["inputs"] | change}
            )
        number = self.client.post("/prompt", json={"prompt": prompt}).raise_for_status().json()["prompt_id"]
        while not (history := self.client.get(f"/history/{number}").json()):
            time.sleep(0.05)
        if not history[number]["status"]["completed"]:
            raise RuntimeError(history[number]["status"])


def comfyui(files: list[Path], port: int) -> Rows:
    host = ComfyUI(port)
    loads = [{LOAD: {"files": host.uploaded(files)}} for _ in range(4)]
    yield "ComfyUI, files to saved JPEG", f"{min(best(partial(host.run, load), 1) for load in loads):.2f} s"
    looks = (loads[-1] | {TONE: {"shadows": x}} for x in (0.1, 0.2, 0.3))
    yield "ComfyUI, another look", f"{min(best(partial(host.run, look), 1) for look in looks):.2f} s"


def demo(files: list[Path], port: int) -> Rows:
    client = Client(f"http://127.0.0.1:{port}", verbose=False, analytics_enabled=False)
    seconds = best(lambda: client.predict(list(map(handle_file, files)), api_name="/fuse"), 4)
    yield "The demo's `/fuse`, with upload and download", f"{seconds:.2f} s"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"http://127.0.0.1:{port}")
        with page.expect_response(lambda response: "/upload?" in response.url):
            page.locator("#uploads input[type=file]").set_input_files(files)
        uploaded, shown = time.perf_counter(), None
        for name in ("the reference", "a fused draft"):
            shown = page.wait_for_function(NEXT_PICTURE, arg=shown, polling=50)
            yield f"The demo's page after the upload, {name}", f"{time.perf_counter() - uploaded:.2f} s"
        page.wait_for_selector("#desk[data-picture=current]")
        yield "The demo's page after the upload, the finished preview", f"{time.perf_counter() - uploaded:.2f} s"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--comfyui", type=int, required=True)
    parser.add_argument("--demo", type=int, required=True)
    options = parser.parse_args()
    for row in (*comfyui(options.files, options.comfyui), *demo(options.files, options.demo)):
        print("| {} | {} |".format(*row))

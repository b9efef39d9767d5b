"""One real ComfyUI for all of the nodes' tests. Set COMFYUI_DIR to a checkout whose requirements are installed."""

import os
import shutil

import comfy_host
import pytest
from scenes import Studio


@pytest.fixture(scope="session")
def host(tmp_path_factory, authors_checkpoint):
    if "COMFYUI_DIR" not in os.environ:
        pytest.skip("COMFYUI_DIR is not set")
    with comfy_host.started(os.environ["COMFYUI_DIR"], tmp_path_factory.mktemp("host")) as started:
        shutil.copy(authors_checkpoint, started.folder / "models" / "freemef")  # the pack has made that folder
        yield started


@pytest.fixture(scope="module")
def editor(host, browser):
    return host.open_editor(browser)


@pytest.fixture
def inputs(host):
    return Studio(host.folder / "input")

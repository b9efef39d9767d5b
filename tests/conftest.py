import os
import shutil

import pytest
import torch
from authors.make_checkpoint import seeded_state
from scenes import Studio, landscape

from freemef_core.cli import main

BROWSER_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def studio(tmp_path):
    return Studio(tmp_path)


@pytest.fixture
def bracket(studio):
    """Three small tripod frames, two stops apart."""
    return studio.shoot(landscape(96, 128))


@pytest.fixture
def freemef(capfd):
    """Run the command line. Gives its exit status and what it said on standard error."""

    def run(*arguments):
        return main([str(argument) for argument in arguments]), capfd.readouterr().err

    return run


@pytest.fixture(scope="session")
def authors_checkpoint(tmp_path_factory):
    """The authors' layout, with seeded stand-in values."""
    path = tmp_path_factory.mktemp("authors") / "FreeMEF.pth"
    torch.save({"params": seeded_state(0), "params_ema": seeded_state(1)}, path)
    return path


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("Chromium is not on the PATH, and CHROMIUM is not set")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=BROWSER_FLAGS)

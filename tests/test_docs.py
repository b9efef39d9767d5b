"""The docs' code blocks run, and their links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from scenes import Studio, landscape, write_raw

from freemef_core.cli import build_parser

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def commands(page):
    """The arguments of each `freemef` command, however the page starts it."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    found = (re.match(r"(?:freemef|python run\.py|.* -m freemef_core) (?!test\b)(.*)", line) for line in lines)
    return [shlex.split(match[1], comments=True) for match in found if match]


def scripts(page):
    """Calls to a running demo are left to the demo's tests."""
    return [block for block in blocks(page, "python") if "gradio_client" not in block]


def benchmarks():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    return sorted(set(re.findall(r"benchmarks/\w+\.py", text)))


@pytest.fixture
def examples(tmp_path, monkeypatch, authors_checkpoint):
    """A working folder with small files under the names that the docs use."""
    studio, scene = Studio(tmp_path), landscape(48, 64)
    for i, (frame, name) in enumerate(
        zip(studio.shoot(scene, suffix=".jpg"), ("dark", "middle", "bright"), strict=True)
    ):
        shutil.copy(frame, tmp_path / f"{name}.jpg")
        frame.rename(tmp_path / f"IMG_{i + 1}.jpg")
        write_raw(tmp_path / f"IMG_{i + 1}.CR3", scene, 2 * i - 2)
    for folder in ("card/DCIM/100CANON", "shoot/hall"):
        studio.shoot(scene, prefix=f"{folder}/IMG_", suffix=".jpg")
    shutil.copy(authors_checkpoint, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", list(filter(scripts, PAGES)), ids=lambda page: page.name)
def test_python_blocks_run_in_order(page, examples):
    names = {}
    for block in scripts(page):
        exec(block, names)
    assert names.keys() > {"__builtins__"}


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_commands_run(page, examples, freemef):
    """Those that serve, train, or need a cluster or a training run are only parsed."""
    for arguments in commands(page):
        build_parser().parse_args(arguments)
        needs_more = "--scheduler" in arguments or any(word.startswith(("runs/", "hf://")) for word in arguments)
        if arguments[0] in ("fuse", "batch") and not needs_more:
            status, said = freemef(*arguments, "--overwrite")
            assert status == 0, f"{shlex.join(arguments)}: {said}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", benchmarks())
def test_benchmarks_start(name, tmp_path):
    run = subprocess.run([sys.executable, ROOT / name, "--help"], cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout.startswith("usage:"), run.stderr

"""install.py, with the real pip on small stand-in hosts. Packages are empty wheels, so nothing is fetched."""

import os
import runpy
import shutil
import subprocess
import sys
import venv
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
LINES = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if not line.startswith("#")]
REQUIREMENTS = [Requirement(line) for line in LINES]
HOST = "numpy==1.26.4", "torch==2.5.1+cu124"
PIP = find_spec("pip")

pytestmark = pytest.mark.skipif(PIP is None, reason="there is no pip to lend to the hosts")


def write_wheel(folder, name, version, needs=None):
    stem = f"{name.replace('-', '_')}-{version}"
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        needed = f"Requires-Dist: {needs}\n" if needs else ""
        wheel.writestr(
            f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needed}"
        )
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
        if name.startswith("opencv"):
            wheel.writestr("cv2.py", f"print('{name} {version}')")


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """pip's settings for a folder of wheels in which, as on PyPI, the newest of some need NumPy 2."""
    folder = tmp_path_factory.mktemp("wheels")
    for each in REQUIREMENTS:
        write_wheel(folder, each.name, next(bound.version for bound in each.specifier if bound.operator == ">="))
    for name, version in [("numpy", "1.24.0"), ("numpy", "1.26.4"), ("numpy", "2.4.0"), ("torch", "2.5.1+cu124")]:
        write_wheel(folder, name, version)
    write_wheel(folder, "opencv-contrib-python", "4.10")
    write_wheel(folder, "opencv-python-headless", "4.11")
    write_wheel(folder, "opencv-python-headless", "5.1", needs="numpy>=2")
    if sys.version_info < (3, 13):  # NumPy 1.26 goes no further
        write_wheel(folder, "imagecodecs", "2026.3.6", needs="numpy>=2")
    lent = tmp_path_factory.mktemp("lent")
    shutil.copytree(Path(PIP.origin).parent, lent / "pip")
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "PYTHON"))}
    settings = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": folder.as_uri()}
    return clean | settings | {"PYTHONPATH": str(lent)}


@pytest.fixture
def python(tmp_path, environment):
    """Runs the Python of a new, empty host."""

    def run(*arguments, succeeds=True):
        done = subprocess.run([program, *arguments], env=environment, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode == 0) == succeeds, done.stderr
        return done.stdout if succeeds else done.stderr

    venv.create(tmp_path / "a host", symlinks=os.name != "nt")
    program = tmp_path / "a host" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    return run


def installed(python):
    listing = "import importlib.metadata as m; print(*(f'{d.name}=={d.version}' for d in m.distributions()))"
    return set(python("-c", listing).split())


def test_a_host_keeps_its_opencv_numpy_and_torch(python):
    """In the order of ComfyUI-Manager: requirements.txt with no constraints, and then install.py."""
    python("-m", "pip", "install", *HOST, "opencv-contrib-python")
    python("-m", "pip", "install", "--requirement", ROOT / "requirements.txt")
    python(ROOT / "install.py")
    assert python(ROOT / "prestartup_script.py") == ""
    assert python("-c", "import cv2").strip() == "opencv-contrib-python 4.10"
    assert {*HOST, "einops==0.7"} <= installed(python)


@pytest.mark.parametrize("script", ["install.py", "prestartup_script.py"])
def test_a_host_with_no_opencv_gets_one_that_suits_its_numpy(python, script):
    python("-m", "pip", "install", *HOST)
    python(ROOT / script)
    assert python("-c", "import cv2").strip() == "opencv-python-headless 4.11"
    assert {*HOST, "einops==0.7"} <= installed(python)


def test_a_host_that_is_too_old_is_left_as_it_was(python):
    python("-m", "pip", "install", "numpy==1.24.0")
    assert "beside numpy==1.24.0" in python(ROOT / "install.py", succeeds=False).splitlines()[-1]
    assert installed(python) == {"numpy==1.24.0"}


def test_the_package_and_the_pack_need_the_same_libraries():
    project = pytest.importorskip("tomllib").loads((ROOT / "pyproject.toml").read_text())["project"]
    floors = {f"{each.name}{bound}" for each in REQUIREMENTS for bound in each.specifier if bound.operator == ">="}
    opencv, torch = runpy.run_path(ROOT / "install.py")["OPENCV"], runpy.run_path(ROOT / "run.py")["TORCH"]
    assert torch in floors
    assert floors | {opencv} == {line for line in project["dependencies"] if not line.startswith("scikit-image")}

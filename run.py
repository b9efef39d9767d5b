"""Run FreeMEF from a fresh clone, with nothing installed but Python.

    python run.py fuse --sample -o fused.jpg    any `freemef` command
    python run.py test                          the tests; further arguments go to pytest

The first run makes .venv here and installs into it. Later runs install again only if the requirements changed.
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TORCH = "torch>=2.5"
HAS_TORCH = "import importlib.util, sys; sys.exit(importlib.util.find_spec('torch') is None)"
ADVISE = "import sys; from freemef_core.device.choice import idle_card_advice as advice; sys.exit(advice() or 0)"


def install_torch() -> None:
    """Have uv choose PyTorch's build for this computer. If that fails, pip takes its default build later.

    That default cannot use an NVIDIA card on Windows, and on Linux it brings 5 GB of CUDA even where there is no card.
    """
    uv = [str(PYTHON), "-m", "uv", "pip", "install", "--python", str(PYTHON), "--torch-backend=auto", TORCH]
    impatient = {"UV_HTTP_RETRIES": "1", **os.environ}  # PyTorch's own index is out of reach behind many firewalls
    if subprocess.call([PYTHON, "-m", "pip", "install", "uv>=0.8"]) or subprocess.call(uv, env=impatient):
        print("PyTorch's own index gave no build for this computer, so pip's default one is used.", file=sys.stderr)


def set_up(extra: str) -> None:
    """Install the project, with the optional dependencies named `extra` if there is one."""
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes())
    wanted.update(os.fsencode(ROOT))
    stamp = ENVIRONMENT / f"installed-{extra}-{wanted.hexdigest()[:16]}"
    if stamp.exists():
        return
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    if subprocess.call([PYTHON, "-c", HAS_TORCH]):
        install_torch()
    if subprocess.call([PYTHON, "-m", "pip", "install", "--editable", f".[{extra}]" if extra else "."], cwd=ROOT):
        sys.exit("The installation failed. pip's message is above.")
    stamp.touch()
    subprocess.call([PYTHON, "-c", ADVISE])


def main(arguments: list[str]) -> int:
    command = arguments[0] if arguments else ""
    set_up(command if command in ("test", "demo") else "")
    try:
        if command == "test":
            return subprocess.call([PYTHON, "-m", "pytest", *arguments[1:]], cwd=ROOT)
        return subprocess.call([PYTHON, "-m", "freemef_core", *arguments])
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

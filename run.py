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
REQUIREMENTS = "pyproject.toml", "requirements.txt", "requirements-cli.txt"
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def set_up(extra: str) -> None:
    """Install the project, with the optional dependencies named `extra` if there is one."""
    wanted = hashlib.sha256(b"".join((ROOT / name).read_bytes() for name in REQUIREMENTS))
    wanted.update(os.fsencode(ROOT))
    stamp = ENVIRONMENT / f"installed-{extra}-{wanted.hexdigest()[:16]}"
    if stamp.exists():
        return
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    if subprocess.call([PYTHON, "-m", "pip", "install", "--editable", f".[{extra}]" if extra else "."], cwd=ROOT):
        sys.exit("The installation failed. pip's message is above.")
    stamp.touch()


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

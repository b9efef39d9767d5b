"""Install what the nodes need into ComfyUI's environment, and leave its OpenCV, NumPy and PyTorch as they are.

Run it with ComfyUI's own Python. ComfyUI-Manager does so by itself.
"""

import subprocess
import sys
import tempfile
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

REQUIREMENTS = Path(__file__).resolve().with_name("requirements.txt")
OPENCV = "opencv-python-headless>=4.8"
KEPT = "numpy", "torch"  # other packs are compiled against these


def pins() -> list[str]:
    """The host's versions of the packages that must stay."""
    return [f"{name}=={found.version}" for name in KEPT for found in list(metadata.distributions(name=name))[:1]]


def installer() -> list[str]:
    """The command that installs into this Python. An environment that uv made has no pip."""
    if find_spec("pip"):
        return [sys.executable, *["-s"] * sys.flags.no_user_site, "-m", "pip", "install"]
    uv = [sys.executable, "-m", "uv"] if find_spec("uv") else ["uv"]
    return [*uv, "pip", "install", "--python", sys.executable]


def main() -> None:
    wanted = ["--requirement", str(REQUIREMENTS), *([] if find_spec("cv2") else [OPENCV])]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pins.txt").write_text("\n".join(pins()), encoding="utf-8")
        try:  # uv would split the path of a constraints file at its spaces, so the name is relative
            subprocess.run([*installer(), "--constraint", "pins.txt", *wanted], cwd=folder, check=True)
        except FileNotFoundError:
            sys.exit("This Python has neither pip nor uv. Run it with `-m ensurepip`, and then run install.py again.")
        except subprocess.CalledProcessError:
            sys.exit(f"FreeMEF's packages could not be installed beside {', '.join(pins())}. The reason is above.")


if __name__ == "__main__":
    main()

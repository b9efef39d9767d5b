"""Finish an installation that was made with `pip install -r requirements.txt` alone, on a host that has no OpenCV.

ComfyUI runs this before it loads any pack. The Registry forbids installing at run time, so its archive does not hold
this file; ComfyUI-Manager runs install.py there.
"""

import subprocess
import sys
from importlib import invalidate_caches
from importlib.util import find_spec
from pathlib import Path

if find_spec("cv2") is None:
    print("FreeMEF needs OpenCV, which this ComfyUI lacks. It is running its install.py to add it.", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name("install.py")], check=True)
    invalidate_caches()

"""The tool that FreeMEF's speed is measured against: OpenCV's AlignMTB and Mertens, which do not deghost.

python benchmarks/peer.py OUT.jpg FRAME...
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import cv2


def fuse(out: str, names: Sequence[str], read: Callable[[str], Any] = cv2.imread) -> None:
    frames = list(map(read, names))
    cv2.createAlignMTB().process(frames, frames)
    cv2.imwrite(out, cv2.convertScaleAbs(cv2.createMergeMertens().process(frames), alpha=255))


if __name__ == "__main__":
    fuse(sys.argv[1], sys.argv[2:])

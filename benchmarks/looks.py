"""Score finished pictures against the frames that they were made from. docs/looks.md defines the figures.

    freemef batch BRACKETS -o PICTURES
    python benchmarks/looks.py BRACKETS PICTURES

BRACKETS has a folder of 8-bit frames for each bracket, and PICTURES a JPEG of the same name.
"""

import argparse
from dataclasses import astuple, dataclass, fields
from pathlib import Path

import cv2
import numpy as np

LONG_EDGE = 960
STRIDE = 24  # pixels between blocks, which are twice as wide
IDEAL_LIGHTNESS, USABLE_LIGHTNESS = 60, (35, 85)  # a block's mean L* in the frame that shows it best
MIN_CONTRAST, MIN_CHROMA, MIN_BLOCKS = 6, 8, 8  # with less, there is nothing to keep
BLOWN_LIGHTNESS = 98


@dataclass(frozen=True)
class Scores:
    contrast: float
    colour: float
    black: float
    lift: float
    blown: float


def read_lab(path: Path) -> np.ndarray:
    pixels = cv2.imread(str(path))
    if pixels is None:
        raise SystemExit(f"{path} cannot be read.")
    size = np.rint(np.array(pixels.shape[1::-1]) * LONG_EDGE / max(pixels.shape)).astype(int).tolist()
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(small / np.float32(255), cv2.COLOR_BGR2Lab)


def block_statistics(lab: np.ndarray) -> np.ndarray:
    """Mean L*, its standard deviation, and mean chroma, shaped (3, blocks)."""
    lightness = lab[..., 0].astype(float)
    planes = np.dstack([lightness, np.square(lightness), np.linalg.norm(lab[..., 1:], axis=2)])
    means = cv2.blur(planes, (2 * STRIDE, 2 * STRIDE))[STRIDE : 1 - STRIDE : STRIDE, STRIDE : 1 - STRIDE : STRIDE]
    mean, square, chroma = means.reshape(-1, 3).T
    return np.stack([mean, np.sqrt((square - mean * mean).clip(0)), chroma])


def score(frames: list[np.ndarray], picture: np.ndarray) -> Scores:
    """Frames run from dark to bright. All are in Lab."""
    shot = np.stack([block_statistics(frame) for frame in frames])
    chosen = np.abs(shot[:, 0] - IDEAL_LIGHTNESS).argmin(0)
    best, shown = shot[chosen, :, np.arange(len(chosen))].T, block_statistics(picture)
    is_highlight = (chosen < np.median(chosen)) & (USABLE_LIGHTNESS[0] < best[0]) & (best[0] < USABLE_LIGHTNESS[1])
    shares = []
    for row, minimum in enumerate((MIN_CONTRAST, MIN_CHROMA), 1):
        counted = np.flatnonzero(is_highlight & (best[row] > minimum))
        shares.append(np.median(shown[row, counted] / best[row, counted]) if len(counted) >= MIN_BLOCKS else np.nan)
    black, median = np.percentile(picture[..., 0], [1, 50])
    blown = 100 * np.mean(picture[..., 0] > BLOWN_LIGHTNESS)
    return Scores(shares[0], shares[1], black, median - np.median(frames[-1][..., 0]), blown)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("brackets", type=Path)
    parser.add_argument("pictures", type=Path)
    options = parser.parse_args()
    rows = {}
    for folder in sorted(filter(Path.is_dir, options.brackets.iterdir())):
        frames = sorted(map(read_lab, folder.iterdir()), key=lambda lab: lab[..., 0].mean())
        rows[folder.name] = astuple(score(frames, read_lab(options.pictures / f"{folder.name}.jpg")))
    summaries = {"mean": np.nanmean, "lowest": np.nanmin, "highest": np.nanmax}
    rows |= {name: summary(list(rows.values()), 0) for name, summary in summaries.items()}  # type: ignore[operator]
    print(" " * 24, *(f"{column.name:>8}" for column in fields(Scores)))
    for name, figures in rows.items():
        print(f"{name:24}", *(f"{figure:8.2f}" for figure in figures))


if __name__ == "__main__":
    main()

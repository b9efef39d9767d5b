"""Look for ghosts and melting in real brackets, which have no known answer.

    python benchmarks/ghosts.py FOLDER [--model NAME]

FOLDER has a subfolder for each bracket. Each is fused with its middle frame as the reference.

Ghosts: where the reference is well exposed, the result should show what it shows. The figure is the share of those
pixels that are over a third of a stop from it.

Melting: where the reference is clipped, each patch of detail in the result should be a shifted copy of a patch in a
darker frame. The figure is the share of those patches that are bent or made up. Patches that the result leaves blank,
because something hid them in every darker frame, are counted apart as guessed.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from freemef_core import ExposureStack, Result, align_rssm, guided_restore, load_exposure_stack, load_model
from freemef_core.files.listing import frames_named

WELL_EXPOSED = 0.02, 0.7  # shares of the clipping level
PATCH, REACH = 32, 48  # pixels
MIN_DETAIL = 0.03  # the deviation of a patch's band-passed log light
MIN_CORRELATION = 0.8


def ghosts(stack: ExposureStack, result: Result) -> float:
    frame = stack.frames[stack.reference]
    own = np.moveaxis(frame.light(frame.pixels), 0, 2)
    exposed = (own[..., 1] > WELL_EXPOSED[0]) & ((own / frame.clip).max(2) < WELL_EXPOSED[1])
    stops = np.log2(result.linear[..., 1].clip(1e-6) / (own @ frame.primaries[1]).clip(1e-6)) * exposed
    blurred = cv2.GaussianBlur(stops.astype(np.float32), (0, 0), max(stack.size) / 500)
    return 100 * float((np.abs(blurred[exposed]) > 1 / 3).mean())


def melting(stack: ExposureStack, result: Result) -> tuple[int, int]:
    """How many patches are in no darker frame, and how many were judged."""
    frame = stack.frames[stack.reference]
    clipped = (frame.light(frame.pixels) / frame.clip[:, None, None]).max(0) >= 1
    darker = [_detail(each.light(each.pixels)[1]) for each in stack.frames[: stack.reference]]
    ours, melted, judged = _detail(result.linear[..., 1]), 0, 0
    for top, left in np.ndindex(*(side // PATCH for side in stack.size)):
        y, x = top * PATCH, left * PATCH
        patch = np.s_[y : y + PATCH, x : x + PATCH]
        if darker and clipped[patch].mean() > 0.75 and ours[patch].std() > MIN_DETAIL:
            around = np.s_[max(y - REACH, 0) : y + PATCH + REACH, max(x - REACH, 0) : x + PATCH + REACH]
            best = max(cv2.matchTemplate(each[around], ours[patch], cv2.TM_CCOEFF_NORMED).max() for each in darker)
            melted, judged = melted + int(best < MIN_CORRELATION), judged + 1
    return melted, judged


def _detail(light: np.ndarray) -> np.ndarray:
    stops = np.log(light.clip(0) + np.float32(1e-3))
    return cv2.GaussianBlur(stops, (0, 0), 1) - cv2.GaussianBlur(stops, (0, 0), 4)


def main(folder: Path, model: str) -> None:
    network = load_model(model)
    print("| Bracket | Ghosts | Melted patches | Guessed |\n| --- | --- | --- | --- |")
    for bracket in sorted(path for path in folder.iterdir() if path.is_dir()):
        fused = align_rssm(load_exposure_stack(frames_named(bracket)[0], reference="middle"), network)
        result = guided_restore(fused)
        melted, judged = melting(fused.stack, result)
        guessed = 0 if result.guessed is None else 100 * result.guessed.mean()
        print(f"| {bracket.name} | {ghosts(fused.stack, result):.2f} % | {melted} of {judged} | {guessed:.1f} % |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="bundled")
    main(**vars(parser.parse_args()))

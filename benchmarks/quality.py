"""Render brackets from HDR scenes, fuse them, and score them against the true radiance.

    python benchmarks/quality.py SCENES [--brackets 60] [--seed 0] [--model NAME] [--denoise 1]

SCENES holds linear .exr or .hdr pictures that the model was not trained on. The brackets take turns through the scenes,
the three kinds, and five sets of stops. Each has a random camera, whose curve FreeMEF has to recover.
"""

import argparse
import math
from pathlib import Path

import numpy as np

from freemef_core import load_model
from freemef_core.training.corpus import read_maps
from freemef_core.training.scoring import BRACKETS, KINDS, bracket_of_kind, fused_light, score

SIZE = 320, 480


def main(scenes: Path, brackets: int, seed: int, model: str, denoise: float) -> None:
    maps, network, scores = list(read_maps(scenes)), load_model(model), []
    for number in range(brackets):
        first, kind = number // len(KINDS) % len(maps), KINDS[number % len(KINDS)]
        rng, stops = np.random.default_rng([seed, number]), BRACKETS[number % len(BRACKETS)]
        rendered = bracket_of_kind(rng, maps[first:] + maps[:first], kind, stops, SIZE)
        scores.append((kind, score(fused_light(rendered, network, denoise=denoise), rendered)))

    rows = {"All": [each.psnr for _, each in scores]}
    rows |= {kind.capitalize(): [each.psnr for of, each in scores if of == kind] for kind in KINDS}
    rows["Moving, only where it moved"] = [each.where_moved for _, each in scores if not math.isnan(each.where_moved)]
    print("| PSNR-mu in dB | Mean | Worst tenth |\n| --- | --- | --- |")
    for name, values in rows.items():
        print(f"| {name} | {np.mean(values):.1f} | {np.mean(sorted(values)[: math.ceil(len(values) / 10)]):.1f} |")
    print(f"\nBlotches in the worst still scene: {max(each.blotches for of, each in scores if of != 'moving'):.2f} %")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--brackets", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", default="bundled")
    parser.add_argument("--denoise", type=float, default=1)
    main(**vars(parser.parse_args()))

"""Make released-0.1.0.zip: a tiny shoot, and the folders that version 0.1.0 finished from it.

Run it from the root of a checkout of that version (commit 3794521):

    PYTHONPATH=.:tests python PATH/TO/make_released.py PATH/TO/released-0.1.0
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

# The options of each finished folder. A model file is named by a word that the reader replaces.
RUNS = {
    "default": "--format jpg,exr",
    "options": "--look interior --shadows 0.3 --deghost 1 --ev=-2,0,2 --quality 80 --long-edge 40 --strip-metadata",
    "locked": "--lock --no-align",
    "own model": "--model OWN",
    "authors model": "--model AUTHORS",
}


def main(archive):
    import torch
    from authors.make_checkpoint import seeded_state
    from freemef_core.job import Job
    from scenes import Studio, landscape

    from freemef_core import Look, cli
    from freemef_core.shoot.plan import plan_shoot
    from freemef_core.shoot.run import fuse_shoot

    with TemporaryDirectory() as kept, TemporaryDirectory() as scratch:
        shoot, models = Path(kept, "shoot"), {"OWN": "freemef_core/weights/freemef.safetensors"}
        torch.save({"params": seeded_state(0)}, models.setdefault("AUTHORS", f"{scratch}/FreeMEF.pth"))
        for seed, prefix in enumerate(["hall/", "IMG_"]):
            Studio(shoot).shoot(landscape(32, 48, seed), prefix=prefix, suffix=".jpg")
        for name, options in RUNS.items():
            words = [models.get(word, word) for word in options.split()]
            assert cli.main(["batch", str(shoot), "-o", f"{kept}/{name}", *words]) == 0
        # Fuse Folder passes every number as a float.
        fuse_shoot(
            plan_shoot(shoot, Path(kept, "node")), Path(kept, "node"), Job(deghost=1.0, look=Look(None, *[0.0] * 7))
        )
        shutil.make_archive(archive, "zip", kept)


if __name__ == "__main__":
    main(sys.argv[1])

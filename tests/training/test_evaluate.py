import json

import numpy as np
import pytest
from scenes import expose, landscape

from freemef_core import Result, save
from freemef_core.cli import main


@pytest.fixture
def evaluate(tmp_path, capfd):
    def run(*options):
        status, printed = (
            main(["evaluate", str(tmp_path / "results"), str(tmp_path / "targets"), *options]),
            capfd.readouterr(),
        )
        return printed.err if status else printed.out

    return run


def test_files_pair_by_stem_and_the_means_come_as_json(studio, evaluate):
    target = expose(landscape(high=-2), 0)
    for name, offset in {"a": 0, "b": 5}.items():
        studio.save(f"targets/{name}.png", target)
        studio.save(f"results/{name}.tif", target + offset)
    scores = json.loads(evaluate("--json"))
    assert scores["files"]["a"] == {"psnr": 100, "ssim": 1}
    assert scores["psnr"] == pytest.approx((100 + 20 * np.log10(255 / 5)) / 2, abs=1e-3)
    assert 0.9 < scores["ssim"] < 1
    assert evaluate().splitlines()[-1].split()[:2] == ["mean", f"{scores['psnr']:.4f}"]


def test_linear_files_get_psnr_mu(tmp_path, evaluate):
    save(Result(np.full((8, 8, 3), 0.1, np.float32)), tmp_path / "targets" / "a.exr")
    save(Result(np.full((8, 8, 3), 0.2, np.float32)), tmp_path / "results" / "a.exr", tmp_path / "results" / "a.png")
    assert json.loads(evaluate("--json"))["psnr"] == pytest.approx(
        -20 * np.log10(np.log(1001 / 501) / np.log(5001)), 1e-4
    )


def test_what_does_not_pair_is_refused(studio, evaluate):
    studio.save("targets/a.png", expose(landscape(), 0))
    studio.save("results/a.png", expose(landscape(40, 40), 0))
    assert "a result of its size" in evaluate()
    studio.save("targets/b.png", expose(landscape(), 0))
    assert "results has no picture named b" in evaluate()

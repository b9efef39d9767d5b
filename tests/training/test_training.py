import logging
import re
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from huggingface_hub import ModelCard
from safetensors.numpy import load_file
from scenes import expose, landscape

from freemef_core import FreeMEFError, Result, fuse, load_model, save
from freemef_core.training import optimiser
from freemef_core.training.corpus import build_corpus
from freemef_core.training.recipe import Recipe
from freemef_core.training.trainer import train

TINY = Recipe(steps=4, brackets=2, batch=1, crop=32)


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    save(Result(landscape()), folder / "scene.exr")
    return folder


@pytest.fixture
def paper(studio):
    """The arguments for the paper's recipe, on two small scenes in the authors' layout."""
    for name, stops in {"001": (-3, -1, 0, 1, 3), "002": (-2, 0, 2)}.items():
        scene = landscape(24, 32, len(stops), low=-3, high=0)
        studio.shoot(scene, stops, prefix=f"input/{name}/")
        studio.save(f"gt/{name}.png", expose(scene**0.6, 0, noise=0))
    folder = studio.folder
    return ["train", folder / "input", "--preset=paper", "--targets", folder / "gt", "--crop=16", "-o", folder / "run"]


def test_a_stopped_run_ends_as_if_it_never_was(scenes, tmp_path, monkeypatch):
    whole = load_model(train(scenes, tmp_path / "whole", TINY)).state_dict()
    step, taken = optimiser.Optimiser.step, []

    def dying(self, loss, done):
        if done == 3:
            raise KeyboardInterrupt
        step(self, loss, done)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(optimiser.Optimiser, "step", dying)
        train(scenes, tmp_path / "stopped", TINY, save_every=2)
    monkeypatch.setattr(optimiser.Optimiser, "step", lambda *call: (taken.append(call[2]), step(*call)))
    resumed = load_model(train(scenes, tmp_path / "stopped", TINY)).state_dict()
    assert taken == [2, 3]
    torch.testing.assert_close(resumed, whole, atol=1e-5, rtol=0)
    assert whole["head.3.weight"].any()
    with pytest.raises(FreeMEFError, match="other settings"):
        train(scenes, tmp_path / "stopped", Recipe(seed=1))


@pytest.mark.parametrize(("version", "lacking"), [(1, ("restorer.", "inpainter.")), (2, ("inpainter.",))])
def test_an_older_run_goes_on_from_where_it_stopped(scenes, tmp_path, version, lacking):
    """It lacks the later parts, among the weights and as the optimiser's last parts."""
    train(scenes, tmp_path, TINY)
    stored = torch.load(tmp_path / "checkpoint.pt")
    params = {name: x for name, x in stored["params"].items() if not name.startswith(lacking)}
    old = {"format": version, "done": 3, "params": params, "optimiser": stored["optimiser"][: -len(lacking)]}
    torch.save(stored | old, tmp_path / "checkpoint.pt")
    model = load_model(train(scenes, tmp_path, TINY))
    assert 0 < (model.head[-1].weight - params["head.3.weight"]).abs().max() < 1e-3
    assert model.restorer.fine.synthesis.weight.any()
    assert torch.load(tmp_path / "checkpoint.pt")["optimiser"][1]["state"][0]["step"] == 5


def test_the_papers_recipe_learns_and_its_model_fuses_any_count(paper, freemef, studio, caplog):
    caplog.set_level(logging.INFO)
    assert freemef(*paper, "--steps=30", "--batch=2", "--save-every=10")[0] == 0
    losses = [float(loss) for loss in re.findall(r"loss ([\d.]+)", caplog.text)]
    assert losses[-1] < 0.7 * losses[0]
    card = ModelCard.load(studio.folder / "run" / "model" / "README.md")
    assert card.data.library_name == "freemef"
    assert "| done | 30 |" in card.text
    model, frames = load_model(studio.folder / "run"), sorted((studio.folder / "input" / "001").iterdir())
    assert model.rssm.ase.prompts is not None
    target = expose(landscape(24, 32, 5, low=-3, high=0) ** 0.6, 0, noise=0) / 255
    for files in (frames[1:3], frames[::2], frames):
        error = np.abs(fuse(files, model=model, reference="middle") - target).mean()
        assert error < 0.7 * np.abs(fuse(frames[2:3], "none") - target).mean()


def test_the_authors_checkpoint_is_fine_tuned_by_two_processes_in_mixed_precision(paper, studio, authors_checkpoint):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    loopback = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    options = ["--from", authors_checkpoint, "--steps=2", "--batch=1", "--precision=bfloat16", "--device=cpu"]
    subprocess.run([*torchrun, *loopback, "-m", "freemef_core", *paper, *options], check=True, timeout=300)
    assert "| devices | 2 |" in (studio.folder / "run" / "model" / "README.md").read_text()
    tuned, original = (load_model(path).embed.weight for path in (studio.folder / "run" / "model", authors_checkpoint))
    assert 0 < (tuned - original).abs().max() < 1e-3


def test_faults_in_the_data_show_before_training(paper, freemef, studio):
    assert "at least 64 pixels" in freemef(*paper, "--crop=64")[1]
    assert "not the kind of network" in freemef(*paper, "--from=bundled")[1]
    (studio.folder / "gt" / "002.png").unlink()
    assert "no picture named 002" in freemef(*paper)[1]


def test_a_radiance_file_is_the_same_scene_as_its_exr(scenes, tmp_path):
    cv2.imwrite(str(tmp_path / "scene.HDR"), landscape()[..., ::-1].astype(np.float32))
    ours, exact = (build_corpus(folder, tmp_path / folder.name, 1, seed=0)[0] for folder in (tmp_path, scenes))
    assert np.median(np.abs(load_file(ours)["radiance"] / load_file(exact)["radiance"] - 1)) < 0.02


@pytest.mark.parametrize("name", ["broken.exr", "broken.hdr"])
def test_a_scene_that_cannot_be_read_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"not a picture")
    with pytest.raises(FreeMEFError, match=name):
        train(tmp_path, tmp_path / "run", TINY)

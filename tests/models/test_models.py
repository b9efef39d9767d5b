import os
from pathlib import Path

import cv2
import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import torch
from authors.make_checkpoint import seeded_state
from scenes import error_in_stops, landscape, with_box

import freemef_core
from freemef_core import FreeMEFError, fuse_linear, load_model
from freemef_core.models import storage as models
from freemef_core.models.paper.network import PictureNetwork

FORMAT_1 = Path(freemef_core.__file__).parent / "shoot" / "format1" / "weights.safetensors"


def test_bundled_model_is_small_and_trained():
    model = load_model()
    assert sum(p.nbytes for p in model.parameters()) < 10e6
    assert model.head[-1].weight.abs().mean() > 1e-3  # it starts at zero


def test_a_saved_model_loads_unchanged(tmp_path):
    tensors = load_model().state_dict()
    models.save_model(tensors, tmp_path / "mine.safetensors", {})
    torch.testing.assert_close(load_model(tmp_path / "mine.safetensors").state_dict(), tensors, atol=0, rtol=0)


def test_a_format_2_model_keeps_its_weights_and_gets_an_inpainter_that_says_nothing(tmp_path, monkeypatch):
    tensors = {name: x for name, x in load_model().state_dict().items() if not name.startswith("inpainter.")}
    with monkeypatch.context() as older:
        older.setattr(models, "FORMAT_VERSION", 2)
        models.save_model(tensors, tmp_path / "old.safetensors", {})
    model = load_model(tmp_path / "old.safetensors")
    torch.testing.assert_close({name: model.state_dict()[name] for name in tensors}, tensors, atol=0, rtol=0)
    assert not model.inpainter.layers(torch.rand(1, 32, 4, 4)).any()


def test_the_authors_tensors_are_recognised_in_safetensors(tmp_path):
    safetensors.torch.save_file(seeded_state(0), tmp_path / "any.safetensors")
    assert isinstance(load_model(tmp_path / "any.safetensors"), PictureNetwork)


def test_a_newer_format_asks_for_an_update(tmp_path, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(models, "FORMAT_VERSION", models.FORMAT_VERSION + 1)
        models.save_model(load_model().state_dict(), tmp_path / "new.safetensors", {})
    with pytest.raises(FreeMEFError, match="newer FreeMEF"):
        load_model(tmp_path / "new.safetensors")


@pytest.mark.parametrize("name", ["x.pth", "x.safetensors"])
@pytest.mark.parametrize("data", [b"", b"some text", b"PK\x03\x04 cut short"])
def test_other_bytes_are_not_a_model(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(FreeMEFError, match="not a FreeMEF model"):
        load_model(tmp_path / name)


@pytest.mark.parametrize("spoil", [dict.popitem, dict.clear, lambda tensors: tensors.update(extra=torch.ones(1))])
def test_loading_is_strict(tmp_path, spoil):
    tensors = dict(load_model().state_dict())
    spoil(tensors)
    torch.save(tensors, tmp_path / "x.pth")
    with pytest.raises(FreeMEFError, match="not a FreeMEF model"):
        load_model(tmp_path / "x.pth")


def test_a_pickle_cannot_run_code(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"params": MakesFolder()}, tmp_path / "x.pth")
    with pytest.raises(FreeMEFError, match="not a FreeMEF model"):
        load_model(tmp_path / "x.pth")
    assert not (tmp_path / "ran").exists()


def test_hub_names_go_to_huggingface_hub(authors_checkpoint, monkeypatch):
    hub = {("owner/repo", "weights/FreeMEF.pth"): authors_checkpoint}
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *name: hub[name])
    assert isinstance(load_model("hf://owner/repo/weights/FreeMEF.pth"), PictureNetwork)
    with pytest.raises(FreeMEFError, match="cannot be fetched"):
        load_model("hf://owner/repo/other.pth")
    with pytest.raises(FreeMEFError, match="does not name a file"):
        load_model("hf://owner")


@pytest.mark.parametrize("source", [models.locate("bundled"), FORMAT_1])
@pytest.mark.parametrize("filler", [b"\0", b"\xff"], ids=["zeros", "NaN"])
def test_damaged_weights_are_refused(tmp_path, source, filler):
    data = source.read_bytes()
    (tmp_path / "x.safetensors").write_bytes(data[: len(data) // 2].ljust(len(data), filler))
    with pytest.raises(FreeMEFError, match="damaged"):
        load_model(tmp_path / "x.safetensors")


def test_one_zeroed_sector_fails_the_checksum(tmp_path):
    models.save_model(load_model().state_dict(), path := tmp_path / "x.safetensors", {})
    path.write_bytes(path.read_bytes()[:-4096] + bytes(4096))
    with pytest.raises(FreeMEFError, match="damaged"):
        load_model(path)


def test_a_format_1_model_keeps_its_weights_and_restores_nothing(studio):
    loaded = load_model(FORMAT_1)
    assert all(torch.equal(loaded.state_dict()[name], x) for name, x in safetensors.torch.load_file(FORMAT_1).items())
    scene = landscape()
    views = [with_box(scene, left) for left in (40, 80, 120)]
    on, off = (fuse_linear(studio.shoot(views), model=loaded, reference="middle", denoise=d).linear for d in (1, 0))
    np.testing.assert_allclose(on, off, rtol=1e-5, atol=1e-9)
    assert cv2.blur(error_in_stops(on, views[1])[:, :190], (7, 7)).max() < 0.3

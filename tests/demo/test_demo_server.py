"""The demo's queue, its memory and its files, without a browser."""

import shutil
from threading import Event

import pytest
from freemef_demo import fusions, jobs
from freemef_demo.actions import Actions
from freemef_demo.uploads import joined
from scenes import expose, landscape, with_box, write_raw
from servers import wait_for

from freemef_core import fuse_linear, load_exposure_stack
from freemef_core.image import frame
from freemef_core.models.bundled import model


def waiting(queue, owner, key, work):
    with pytest.raises(jobs.NotReadyError) as raised:
        queue.result(owner, key, work)
    return raised.value.done


def test_cancel_stops_a_running_job_and_a_queued_one():
    queue, started, ran = jobs.Jobs(), Event(), []

    def endless(progress):
        started.set()
        wait_for(lambda: progress(0.5))

    waiting(queue, "first", 1, endless)
    started.wait()
    assert waiting(queue, "second", 1, ran.append) is None
    assert waiting(queue, "third", "replaced", ran.append) is None
    assert waiting(queue, "third", "wanted", lambda progress: ran.append("wanted")) is None
    queue.cancel("second")
    queue.cancel("first")
    queue.worker.submit(int).result(timeout=60)
    assert ran == ["wanted"]


def test_the_reference_and_then_a_draft_are_shown_while_large_frames_are_fused(bracket, monkeypatch, tmp_path):
    monkeypatch.setattr(frame, "WORKING_PIXELS", 4000)
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    actions, shown, merge = Actions(str), [], model.merged_bracket
    monkeypatch.setattr(model, "merged_bracket", lambda *call: (shown.append(actions.drafts["mine"]), merge(*call))[1])
    files = list(map(str, bracket))
    state = {"files": files, "shown": "", "references": [], "strokes": [], "controls": {}}
    wait_for(lambda: "after" in actions.answer({"want": "picture", "tab": "mine", "state": state}))
    assert len(set(shown)) == 2
    assert not actions.drafts


@pytest.fixture
def picture_of(tmp_path, monkeypatch):
    """Asks for a picture until it is there. The cache is the folder `cache`."""
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "cache"))
    actions = Actions(str)

    def ask(files, **controls):
        state = {"files": list(map(str, files)), "shown": "", "references": [], "strokes": [], "controls": controls}
        request = {"want": "picture", "tab": "mine", "state": state}
        return wait_for(lambda: "done" not in (answer := actions.answer(request)) and answer)

    return ask


def test_an_evicted_result_is_made_again(picture_of, bracket, tmp_path, monkeypatch):
    monkeypatch.setattr(fusions, "MAX_FUSIONS", 1)
    (cache := tmp_path / "cache").mkdir(exist_ok=True)
    files = [shutil.copy(file, cache) for file in bracket]
    first = picture_of(files)
    assert picture_of(files, exposure=1)["fusion"]["id"] == first["fusion"]["id"]
    picture_of(files, denoise=0)
    again = picture_of(files)
    assert again["fusion"]["id"] != first["fusion"]["id"]
    assert again["after"] == first["after"]


def test_the_thumbnails_have_the_stops_that_were_merged(picture_of, studio):
    scene = landscape(96, 128)
    views = {-2: with_box(scene, 20, 20, (50, 30), 1.5), 0: scene}  # it misleads the estimate before alignment
    files = [studio.save(f"cache/{stops}.png", expose(view, stops)) for stops, view in views.items()]
    assert tuple(picture_of(files)["fusion"]["stops"].values()) == fuse_linear(files).stops
    assert load_exposure_stack(files).stops != fuse_linear(files).stops


def test_a_file_outside_the_cache_is_answered_as_a_missing_one(picture_of, bracket, tmp_path):
    missing = picture_of([tmp_path / "cache" / "nothing.png"])
    assert list(missing) == ["error"]
    assert picture_of(bracket) == missing
    assert picture_of([tmp_path / "cache" / ".." / file.name for file in bracket]) == missing


def test_a_raw_file_replaces_its_jpeg_and_a_file_counts_once(studio, tmp_path):
    """As in the cache, each content has a folder of its own."""
    (jpeg,) = studio.shoot(landscape(48, 64), [0], prefix="first/IMG_", suffix=".jpg")
    (tmp_path / "second").mkdir()
    write_raw(raw := tmp_path / "second" / "IMG_0.dng", landscape(48, 64), 0)
    assert joined([jpeg], [raw], str)[0] == [raw]
    assert joined([jpeg], [jpeg], str) == ([jpeg], ["IMG_0.jpg is here already."])

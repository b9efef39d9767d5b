"""Flow where there is evidence for it, and frames that do not belong."""

import numpy as np
import pytest
from scenes import expose, landscape, moved, with_box

from freemef_core import FreeMEFError, load_exposure_stack, stack_images
from freemef_core.alignment.bracket import align_bracket
from freemef_core.alignment.outliers import Comparison
from freemef_core.training.scoring import BRACKETS, KINDS, bracket_of_kind

ROOM = landscape(low=-4, high=-1.5)
VIEW = landscape(100, 120, 1, low=2, high=2) ** 0.5 * 1.2


def flow_of_darkest(*views):
    stack = stack_images([expose(view, stop) for view, stop in zip(views, (-2, 0), strict=True)], reference=1)
    alignment = align_bracket(stack)[0]
    return alignment.dense - alignment.camera


def test_a_clipped_window_stays_still_while_someone_crosses_it():
    room = with_box(ROOM, 70, 40, (100, 120), VIEW)
    flow = flow_of_darkest(*(with_box(room, left, 70, (110, 30), 0.05) for left in (100, 112)))
    assert not flow[45:135, 75:185][with_box(room, 112, 70, (110, 30), 0)[45:135, 75:185].min(2) > 1.2].any()


@pytest.mark.parametrize("light", [VIEW[:50, :60], VIEW[:50, :60] ** 3 / 60], ids=["clipped", "well exposed"])
def test_a_thing_that_moves_is_followed_as_one_piece(light):
    flow = flow_of_darkest(with_box(ROOM, 104, 62, (50, 60), light), with_box(ROOM, 100, 60, (50, 60), light))
    assert np.abs(flow[72:98, 112:148] - (4, 2)).max() < 1


@pytest.mark.parametrize("number", range(30))
def test_good_brackets_keep_every_frame(number):
    maps = [landscape(300, 420, number % 4, low=-5, high=2)]
    frames = bracket_of_kind(
        np.random.default_rng(number), maps, KINDS[number % 3], BRACKETS[number % 5], (128, 192)
    ).frames
    comparison = Comparison(frames, [np.ones((128, 192), bool)] * len(frames))
    assert comparison.other_scene() is None
    assert not comparison.relit()


@pytest.mark.parametrize("place", range(3))
def test_a_frame_of_another_scene_is_refused(studio, place):
    views = [landscape(seed=7)[:, ::-1] if i == place else landscape() for i in range(3)]
    with pytest.raises(FreeMEFError, match=f"frame{place}.png does not show the same scene"):
        load_exposure_stack(studio.shoot(views))


@pytest.mark.parametrize("leap", [(70, 0, 0), (0, 0, 12)])
def test_a_camera_that_leaps_or_turns_still_shows_the_same_scene(studio, leap):
    assert len(load_exposure_stack(studio.shoot([moved(ROOM, *leap), ROOM], (-1, 0))).frames) == 2

"""Large frames: leaving frames out of cells, the size of the boxes, and the draft."""

from functools import cache

import numpy as np
import pytest
from scenes import error_in_stops, expose, landscape, with_box

from freemef_core import align_rssm, guided_restore, stack_images
from freemef_core.device import bands
from freemef_core.image import frame
from freemef_core.models.bundled import merging

STOPS, STAR = (-4, -2, 0, 2), np.s_[151:153, 31:33]


@pytest.fixture(autouse=True)
def small_cells(monkeypatch):
    monkeypatch.setattr(frame, "WORKING_PIXELS", 3500)
    monkeypatch.setattr(merging, "CELL", (32, 48))


@cache
def scene():
    """Dim, with a bright window, and a star that is too small to show at working size. No side divides evenly."""
    room = with_box(landscape(low=-6, high=-4), 130, 10, (100, 110), 3)[:189, :251].copy()
    room[STAR] = 6
    return room


def fused():
    return align_rssm(stack_images([expose(scene(), stop, noise=1e-4) for stop in STOPS], reference=2, ev=STOPS))


def test_frames_that_add_nothing_are_not_read_and_small_lights_are_kept(monkeypatch):
    reads, read, state = [], merging.Reader.read, fused()
    monkeypatch.setattr(merging.Reader, "read", lambda self, box: (reads.append(box), read(self, box))[1])
    quick, count = guided_restore(state).linear, len(reads)
    monkeypatch.setattr(merging, "MIN_SHARE", -1)
    whole = guided_restore(state).linear
    areas = [scene()[box].size for box in reads]
    assert sum(areas[:count]) < 0.8 * sum(areas[count:])
    assert quick[STAR].mean() == pytest.approx(whole[STAR].mean(), rel=0.01)
    assert quick[STAR].mean() > 4
    assert error_in_stops(quick, scene()).mean() < 1.05 * error_in_stops(whole, scene()).mean()


def test_a_gpus_bands_give_the_picture_of_a_cpus_cells(monkeypatch):
    state = fused()
    cells = guided_restore(state)

    def in_bands(work, size, cell, kinds, device, progress):
        return [work((rows, slice(0, size[1]))) for rows in bands.runs(size[0], 75)]

    monkeypatch.setattr(merging, "over_boxes", in_bands)
    np.testing.assert_allclose(guided_restore(state).linear, cells.linear, rtol=1e-3, atol=1e-5)
    np.testing.assert_allclose(guided_restore(state).frame_map, cells.frame_map, atol=1e-3)


@pytest.mark.parametrize("size", [(5, 900), (900, 7), (61, 127), (130, 97)])
def test_any_shape_is_merged_at_any_scale(size):
    view = landscape(*size, low=-4, high=0)
    stack = stack_images([expose(view, stop, noise=1e-4) for stop in (-2, 0)], reference=1, ev=(-2, 0))
    result = guided_restore(align_rssm(stack), mask=np.eye(*size), on_draft=lambda draft: None)
    assert stack.scale > 1
    assert np.median(error_in_stops(result.linear, view)) < 0.15


def test_the_draft_is_a_small_copy_and_changes_nothing():
    drafts, state = [], fused()
    result = guided_restore(state, on_draft=drafts.append)
    np.testing.assert_array_equal(result.linear, guided_restore(state).linear)
    [draft] = drafts
    assert draft.size == state.stack.previews[0].shape[:2] != result.size
    assert np.median(error_in_stops(draft.linear, frame.shrink(result.linear.copy(), state.stack.scale))) < 0.05

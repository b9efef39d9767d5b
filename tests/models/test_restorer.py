"""What the restorer removes, and what it must leave."""

import cv2
import numpy as np
import pytest
import torch
from scenes import error_in_stops, expose, landscape, with_box

from freemef_core import FreeMEFError, align_rssm, fuse_linear, guided_restore, load_model, stack_images
from freemef_core.models.bundled import restoration

SCENE = landscape(low=-7, high=0)


def fused(views, noise):
    views = views if isinstance(views, list) else [views] * 3
    frames = [expose(view, stop, noise=noise) for view, stop in zip(views, (-2, 0, 2), strict=True)]
    return align_rssm(stack_images(frames, reference=1, ev=[-2, 0, 2]))


@pytest.mark.parametrize("size", [(64, 96), (136, 328)])
def test_tiles_give_the_whole_pictures_result(size, monkeypatch):
    monkeypatch.setattr(restoration, "CPU_PIXELS", 1024)
    generator, restorer = torch.Generator().manual_seed(0), load_model().restorer
    radiance = 0.2 + 0.02 * torch.rand(1, 3, *size, generator=generator)
    noise = 1e-4 * torch.rand(1, 1, size[0] // 2, size[1] // 2, generator=generator)
    noise[..., size[1] // 4 :] = 0  # these tiles are skipped
    with torch.no_grad():
        whole, tiled = restorer(radiance, noise)[0].numpy(), radiance[0].numpy().copy()
        restoration.restore_in_place(restorer, tiled, noise[0, 0].numpy(), lambda done: None)
    assert np.abs(whole - radiance[0].numpy()).max() > 1e-3
    np.testing.assert_allclose(tiled, whole, atol=1e-6)


def test_only_noise_that_is_too_faint_to_see_is_dropped():
    noise = np.hstack([np.full((100, 150), (0.5 * share) ** 2, np.float32) for share in (0.004, 0.01)])
    restoration.drop_faint_noise(noise, np.full((3, 200, 600), 0.25, np.float32))
    assert not noise[:, :100].any()
    np.testing.assert_allclose(noise[:, 150:], 0.005**2, rtol=1e-5)


def test_the_control_runs_from_the_plain_merge_to_smooth():
    flat = fused(with_box(SCENE, 60, 40, (100, 100), 0.02), 2e-3)
    grain = [guided_restore(flat, denoise=amount).linear[55:125, 75:145].std() for amount in (0, 0.5, 1, 2)]
    assert grain[0] > grain[1] > grain[2] > grain[3]
    assert grain[2] < 0.5 * grain[0]
    with pytest.raises(FreeMEFError, match="0 to 2"):
        guided_restore(flat, denoise=3)


@pytest.mark.parametrize(("count", "denoise"), [(1, 1), (2, 0)])
def test_a_lone_frame_and_a_merge_at_zero_keep_the_cameras_pixels(count, denoise):
    stack = align_rssm(stack_images([expose(SCENE * 0.3, 0, noise=1e-3)] * count))
    own = np.moveaxis(stack.stack.frames[0].light(stack.stack.frames[0].pixels), 0, 2)
    np.testing.assert_allclose(guided_restore(stack, denoise=denoise).linear, own, atol=1e-5)


def test_clean_texture_and_faint_stars_are_kept():
    rng = np.random.default_rng(0)
    scene = with_box(SCENE * np.exp2(rng.normal(0, 0.15, (*SCENE.shape[:2], 1))), 10, 10, (100, 100), 0.004)
    stars = np.s_[20:100:10, 20:100:10]
    scene[stars] = 0.03
    linear = guided_restore(fused(scene.astype(np.float32), 1e-4)).linear
    assert linear[stars].mean() > 0.9 * 0.03
    ours, true = (cv2.Laplacian(np.log(x[:, 130:230, 1].astype(np.float32)), cv2.CV_32F) for x in (linear, scene))
    assert (ours * true).sum() / (true * true).sum() > 0.9


def test_something_that_moved_is_about_as_clean_as_its_surroundings():
    wall = with_box(SCENE, 10, 10, (170, 170), 0.02)
    views = [with_box(wall, left, 40, (100, 45), 0.06) for left in (15, 70, 125)]
    errors = error_in_stops(guided_restore(fused(views, 1e-3)).linear, views[1])
    assert errors[50:130, 80:105].mean() < 1.6 * errors[150:175, 20:170].mean()


def test_the_guessed_map_marks_what_no_frame_saw():
    room = with_box(landscape(high=-2), 60, 30, (130, 150), 2.5)
    guessed = guided_restore(fused([with_box(room, left, light=0.05) for left in (90, 160, 20)], 1e-4)).guessed
    assert guessed[65:125, 95:115].mean() > 0.9
    assert guessed[40:150, 130:155].mean() < 0.1
    assert guessed[:, :50].max() < 0.01


def test_a_guessed_area_has_no_outline():
    room = with_box(landscape(high=-2), 60, 30, (130, 150), 3)
    views = [cv2.GaussianBlur(with_box(room, left, light=0.05), (0, 0), 1) for left in (90, 160, 20)]
    window = guided_restore(fused(views, 1e-4)).linear[45:145, 75:145, 1]
    assert 0.75 * 3 < window.min() < window.max() < 1.1 * 3


def test_a_sky_that_the_dark_frame_nearly_clips_has_no_band_where_that_frame_ends():
    sky = with_box(landscape(high=-2), 40, 0, (80, 180), (2.2, 2.8, 3.85))
    linear = guided_restore(fused([np.roll(sky, -8, 0), sky, sky], 1e-4)).linear
    assert linear[:30, 70:190, 1].max() < 1.4 * 2.8


def test_a_hole_in_every_frame_stays_a_hole(studio):
    alpha = with_box(np.full((*SCENE.shape[:2], 1), 255, np.uint8), 100, light=0)
    result = fuse_linear([studio.save(f"{stop}.png", np.dstack([expose(SCENE, stop), alpha])) for stop in (-2, 0, 2)])
    np.testing.assert_array_equal(result.valid, alpha[..., 0] > 0)

"""Curves, stops and noise, on the brackets that make them hard to recover."""

import cv2
import numpy as np
import pytest
from scenes import error_in_stops, expose, landscape, moved, with_box, write_raw

from freemef_core import FreeMEFError, align_rssm, fuse_linear, guided_restore, load_exposure_stack, stack_images
from freemef_core.image import srgb
from freemef_core.photometry.noise import measure_noise
from freemef_core.training.camera import CURVE_POINTS, random_curve

SCENE = landscape()


def curve_of(seed):
    points = random_curve(np.random.default_rng(seed))
    return lambda light: np.interp(np.sqrt(light), np.linspace(0, 1, CURVE_POINTS), points)


def film(light):
    return 1.2 * light / (light + 0.2)


def moon():
    scene = np.full((300, 450, 3), 1e-5, np.float32)
    y, x = np.ogrid[:300, :450]
    disc = np.hypot(x - 200, y - 140) < 12
    scene[disc] = landscape(300, 450, low=-3, high=-3)[disc] * np.exp2((x - 200) / 8 + 0 * y)[disc, None]
    return scene


@pytest.mark.parametrize("curve", [film, *map(curve_of, range(7))])
def test_every_frames_table_follows_the_true_curve_though_someone_hides_the_highlights(studio, curve):
    views = [with_box(moved(SCENE, 2 * i, i), 215 - 60 * i, 20, (150, 40)) for i in range(3)]
    stack = align_rssm(load_exposure_stack(studio.shoot(views, curve=curve), reference="middle")).stack
    assert not stack.notices or "unusual" in stack.notices[0]
    light = np.geomspace(0.02, 0.5, 40)
    for frame in stack.frames:
        errors = np.log2([np.interp(curve(light), np.linspace(0, 1, 256), table) / light for table in frame.table])
        assert np.ptp(errors) < 0.2


def test_the_table_does_not_jump_where_nothing_was_matched(studio):
    table = align_rssm(load_exposure_stack(studio.shoot(landscape(high=-1), curve=film))).stack.frames[0].table[1]
    assert table[255] / table[250] < 1.25


@pytest.mark.parametrize("curve", [srgb.encode, film])
@pytest.mark.parametrize("step", [1.2, 3.33])
def test_tags_that_scale_the_true_steps_are_not_silently_believed(studio, curve, step):
    stack = load_exposure_stack(studio.shoot(SCENE, tagged=(-step, 0, step), curve=curve), reference="middle")
    assert "exposure tags" in stack.notices[0]
    assert curve is film or stack.stops == pytest.approx((-2, 0, 2), abs=0.15)


def test_a_small_moon_gives_its_stops(studio):
    stack = align_rssm(load_exposure_stack(studio.shoot(moon(), tagged=None), reference="middle")).stack
    assert stack.stops == pytest.approx((-2, 0, 2), abs=0.3)


@pytest.mark.parametrize("kind", ["tagged", "untagged", "tagged alike", "RAW"])
@pytest.mark.parametrize("size", [(160, 240), (1000, 1500)], ids=["whole", "shrunk"])
def test_twigs_neither_darken_nor_tint_the_clipped_sky_behind_them(studio, kind, size):
    """They are all that the frames have in common, and compression, demosaicing and shrinking mix the sky into them."""
    scene, rng = np.full((*size, 3), (1.8, 2.2, 2.8), np.float32), np.random.default_rng(0)
    for start in rng.uniform((0, 0.4), 1, (size[0] // 4, 2)) * size[::-1]:
        end = start + rng.uniform(-0.15, 0.15, 2) * size[0]
        cv2.line(scene, start.astype(int), end.astype(int), (0.12, 0.08, 0.05), int(rng.integers(1, 3)))
    scene = cv2.GaussianBlur(scene, (0, 0), 0.6)
    if kind == "RAW":
        files = [write_raw(studio.folder / f"{stop}.dng", scene, stop) for stop in (-2, 0, 2)]
    else:
        files = studio.shoot(scene, tagged={"tagged": True, "tagged alike": (0, 0, 0)}.get(kind), suffix=".jpg")
    result = fuse_linear(files, reference="middle")
    ratios = result.linear[4:10].mean((0, 1)) / scene[0, 0]
    assert ratios == pytest.approx([1, 1, 1], abs=0.1)
    assert ratios.max() < (1.02 if kind == "RAW" else 1.04) * ratios.min()
    assert bool(result.notices) == (kind == "tagged alike")


def test_a_step_that_no_pixel_shows_is_called_a_guess(studio):
    scene = with_box(np.zeros_like(SCENE), 50, 50, (60, 60), landscape(60, 60, low=-1.5, high=-1.5))
    stack = load_exposure_stack(studio.shoot(scene, (-6, 0, 6), tagged=None, noise=0), reference="middle")
    assert stack.stops == pytest.approx((-6, 0, 6), abs=0.8)
    assert "frame1.png and frame2.png share no range" in stack.notices[0]


@pytest.mark.parametrize("ev", [None, [-2, 0, 2]])
@pytest.mark.parametrize("curve", [srgb.encode, lambda light: light], ids=["srgb", "linear"])
def test_untagged_deep_files_may_be_linear(curve, ev):
    stack = stack_images([expose(SCENE, stop, curve, dtype=np.uint16) for stop in (-2, 0, 2)], reference=1, ev=ev)
    assert stack.stops == pytest.approx((-2, 0, 2), abs=0.1)
    assert error_in_stops(guided_restore(align_rssm(stack)).linear, SCENE)[SCENE.max(2) < 3].mean() < 0.06


def test_a_black_and_white_frame_does_not_drain_the_colour(studio):
    files = studio.shoot(SCENE)
    studio.save(files[1].name, cv2.cvtColor(expose(SCENE, 0), cv2.COLOR_RGB2GRAY))
    result = fuse_linear(files)
    assert "frame1.png is black and white" in result.notices[0]
    hues = [np.log(light[:, 60:200, 0] / light[:, 60:200, 2]) for light in (result.linear, SCENE)]
    assert hues[0].std() > 0.8 * hues[1].std()
    assert np.ptp(fuse_linear(files, reference=files[1]).linear, axis=2).max() < 1e-6


@pytest.mark.parametrize("shot", [3e-4, 2e-3])
def test_noise_is_measured_apart_from_texture(shot):
    scene = landscape(320, 480) * np.exp2(np.random.default_rng(1).normal(0, 0.3, (320, 480, 1)))
    stack = stack_images([expose(scene, stop, noise=shot) for stop in (-2, 0, 2)], ev=[-2, 0, 2])
    noise = measure_noise(stack.frames, [np.zeros((320, 480, 2))] * 3, 1)[1]
    assert noise.variance(stack.frames[1], np.array([0.1]))[0] == pytest.approx(0.1 * shot + 4 * shot**2, rel=0.6)


def test_auto_reference_avoids_a_widely_clipped_frame_at_dusk(studio):
    dusk = with_box(landscape(low=-6, high=-4), 60, 40, (100, 100), landscape(100, 100, 1, low=-2, high=-1.5))
    assert load_exposure_stack(studio.shoot(dusk, (-6, -3, 0, 2.7))).reference == 2


def test_a_reference_may_be_a_numpy_integer_and_floats_must_be_in_range():
    images = [expose(landscape(48, 64), stop) for stop in (-2, 0, 2)]
    assert stack_images(images, reference=np.int64(0)).reference == 0
    with pytest.raises(FreeMEFError, match="floats up to 255"):
        stack_images([image.astype(float) for image in images[::-1]])

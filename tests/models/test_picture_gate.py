"""The picture gate: seeded brackets from the project's renderer, each with a floor that its score must reach.

Each floor is a little under what the bundled model scores. The second test shows that the gate notices when any one
feature of the fusion is switched off. After a change that is meant to raise the scores, raise the floors.
"""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
import torch
from scenes import landscape

from freemef_core import align_rssm, guided_restore, load_model, stack_images
from freemef_core.alignment import bracket, flow
from freemef_core.image import frame
from freemef_core.models.bundled import merge, model
from freemef_core.models.bundled.exposure import Composite
from freemef_core.photometry import calibrate, noise
from freemef_core.training.camera import Camera, tone_curve
from freemef_core.training.figures import Figure
from freemef_core.training.render import Shot, render
from freemef_core.training.scene import Scene, dead_leaves, random_lamps, smooth_noise
from freemef_core.training.scoring import BRACKETS, KINDS, bracket_of_kind, fused_light, score

SIZE, MARGIN = (160, 240), 16
STAGE = SIZE[0] + 2 * MARGIN, SIZE[1] + 2 * MARGIN
PLAIN = Camera(tone_curve(0.5, 1.2), 2e-4, 4e-4)
NOISY = replace(PLAIN, shot_noise=1.5e-3, read_noise=3e-3)
FILM = replace(PLAIN, curve=1.2 * np.linspace(0, 1, 4096) ** 2 / (np.linspace(0, 1, 4096) ** 2 + 0.2))
FLAT_SHOULDER = replace(PLAIN, curve=tone_curve(0, 1.3, saturating=3), shot_noise=3e-5, read_noise=6e-5, quality=90)
BODY = np.array([[0, -0.2, 0.4, 0.45, 1.57, 0]])

bundled = cache(load_model)


def rng():
    return np.random.default_rng(0)


def room(low=-6.0, high=1.5):
    return landscape(*STAGE, low=low, high=high)


def with_window(backdrop, view):
    backdrop[30:130, 90:240] = view[30:130, 90:240]
    return backdrop


def walker(x, speed, light=0.06, height=110, strokes=BODY):
    clothes = np.float32(light) * np.exp2(0.5 * cv2.GaussianBlur(dead_leaves(rng(), (96, 96)), (0, 0), 0.8))
    return Figure(strokes, height, np.array([x, 100.0]), np.array([speed, 0.0]), 0, 0, clothes)


def shoot(scene, camera=PLAIN, stops=(-2, 0, 2), **support):
    shots = [Shot(stop, i - stops.index(0), **(support if stop else {})) for i, stop in enumerate(stops)]
    return render(rng(), scene, camera, shots, MARGIN)


def of_kind(kind, number):
    maps = [landscape(300, 420, number, low=-5, high=2)]
    return bracket_of_kind(np.random.default_rng(number), maps, kind, BRACKETS[number], SIZE)


def sky():
    """Smooth blue over textured ground, rising through every frame's shoulder."""
    backdrop = room(high=0)
    backdrop[:110] = np.geomspace(0.1, 3.4, STAGE[1])[:, None] * [0.35, 0.55, 1]
    return Scene(backdrop, [])


def chart():
    """Flat patches that the reference clips in one, two or three channels, with fine lines that it cannot see."""
    colours = np.exp2(rng().uniform(-1, 1.7, (6, 8, 3))).astype(np.float32)
    patches = cv2.resize(colours, STAGE[::-1], interpolation=cv2.INTER_NEAREST)
    patches[::8] *= 0.7
    patches[:, ::8] *= 0.7
    return with_window(room(high=-1), patches)


def lamps():
    return Scene(room(-7, -3), [], flicker=random_lamps(rng(), STAGE) + random_lamps(np.random.default_rng(1), STAGE))


def window_bars():
    """A clipped view with straight lines, and someone who moves in front of it."""
    view = np.float32(2.2) * np.exp2(0.25 * smooth_noise(rng(), STAGE, 5, 1)) * np.ones(3, np.float32)
    return Scene(with_window(room(high=-1), view), [walker(150, 14, height=70)])


def lamp_in_its_glow():
    y, x = np.indices(STAGE)
    glow = 400 * np.exp2(-np.hypot(x - 150, y - 90) / 7) * np.exp2(0.2 * smooth_noise(rng(), STAGE, 6, 1)[..., 0])
    return Scene(room(high=-1) + (glow[..., None] * [1, 0.7, 0.4]).astype(np.float32), [])


def with_drifting_white_balance():
    steady = shoot(Scene(room(), []))
    tints = np.array([[1.2, 1, 0.85], [1, 1, 1], [0.85, 1, 1.15]], np.float32)
    lights = (steady.radiance * tint * 2**stop for tint, stop in zip(tints, steady.stops, strict=True))
    return replace(steady, frames=[PLAIN.record(np.random.default_rng(i), light) for i, light in enumerate(lights)])


THIN = np.array([[x, -0.4, 0.8, 0.012, 1.57, 0] for x in np.linspace(-0.6, 0.6, 7)])
BRACKETS_BY_NAME = {
    **{f"{kind} {n}": lambda kind=kind, n=n: of_kind(kind, n) for kind in KINDS for n in range(4)},
    "sky through a film curve": lambda: shoot(sky(), FILM),
    "long bracket with a flat shoulder": lambda: shoot(sky(), FLAT_SHOULDER, (-3, -2, -1, 0, 1, 2, 3)),
    "clipped chart on a tripod": lambda: shoot(Scene(chart(), [])),
    "someone before a clipped view": lambda: shoot(window_bars()),
    "window hidden in the dark frame": lambda: shoot(
        Scene(with_window(room(high=-1), room(1.2, 1.5) ** 0.2 * 2.4), [walker(200, 60)])
    ),
    "flickering lamps": lambda: shoot(lamps(), stops=(-6, -3, 0)),
    "flickering lamps, blended": lambda: shoot(lamps(), stops=(-6, -3, 0)),
    "lamp in a deep bracket": lambda: shoot(lamp_in_its_glow(), stops=(-9, -6, -3, 0)),
    "colours that drift": lambda: with_drifting_white_balance(),
    "a dark walker at high ISO": lambda: shoot(Scene(room(), [walker(130, 5, 0.02, 170)]), NOISY, (-3, 0, 3)),
    "thin things in large frames": lambda: shoot(Scene(room(-4, -2), [walker(130, 9, 0.01, 150, THIN)]), NOISY),
    "demosaiced noise": lambda: shoot(
        Scene(room(-8, 0), []), replace(NOISY, bayer=True, quality=None, dtype=np.uint16)
    ),
}
FLOORS = {  # PSNR-mu in dB
    "tripod 0": 47.4,
    "tripod 1": 52.2,
    "tripod 2": 46.3,
    "tripod 3": 48.4,
    "handheld 0": 47.5,
    "handheld 1": 52.0,
    "handheld 2": 46.2,
    "handheld 3": 48.3,
    "moving 0": 43.9,
    "moving 1": 48.0,
    "moving 2": 39.2,
    "moving 3": 41.4,
    "sky through a film curve": 55.0,
    "long bracket with a flat shoulder": 55.7,
    "clipped chart on a tripod": 49.5,
    "someone before a clipped view": 46.0,
    "window hidden in the dark frame": 41.0,
    "flickering lamps": 43.0,
    "flickering lamps, blended": 34.4,
    "lamp in a deep bracket": 56.8,
    "colours that drift": 52.3,
    "a dark walker at high ISO": 46.0,
    "thin things in large frames": 41.0,
    "demosaiced noise": 43.6,
}
MAX_BLOTCHES = 1  # per cent, where nothing moves


@cache
def rendered(name):
    return BRACKETS_BY_NAME[name]()


def scored(name, monkeypatch):
    if "large frames" in name:
        monkeypatch.setattr(frame, "WORKING_PIXELS", SIZE[0] * SIZE[1] // 16)
    return score(fused_light(rendered(name), bundled(), deghost=float("blended" not in name)), rendered(name))


@pytest.mark.parametrize("name", BRACKETS_BY_NAME)
def test_each_bracket_reaches_its_floor(name, monkeypatch):
    found = scored(name, monkeypatch)
    assert found.psnr >= FLOORS[name]
    assert found.blotches <= MAX_BLOTCHES or rendered(name).moved.any() or "flickering" in name


def without(field):
    """Zero one kind of the network's maps."""

    def patch(monkeypatch):
        weigh = model.BundledModel.weigh

        def zeroed(self, encoded):
            weighting = weigh(self, encoded)
            maps = getattr(weighting, field)
            return replace(weighting, **{field: maps * 0 if torch.is_tensor(maps) else [x * 0 for x in maps]})

        monkeypatch.setattr(model.BundledModel, "weigh", zeroed)

    return patch


def swapped(owner, name, stand_in):
    return lambda monkeypatch: monkeypatch.setattr(owner, name, stand_in)


def unchecked_flow(target, moving, blank):
    return flow.residual_flow(target, moving, np.zeros_like(blank))


def slope_of_srgb(frame, values):
    return 2.2 * values.clip(0.05) ** 1.2


SWITCHES = {
    "the logits": (without("logits"), "someone before a clipped view"),
    "the ghost penalty": (without("ghost_penalties"), "thin things in large frames"),
    "dense flow": (without("flow_shares"), "a dark walker at high ISO"),
    "the guess at hidden highlights": (without("highlight_gain"), "window hidden in the dark frame"),
    "the restorer": (without("noise_gain"), "demosaiced noise"),
    "the lower bound": (swapped(merge, "_at_least", lambda radiance, *rest: radiance), "flickering lamps, blended"),
    "the composite": (swapped(Composite, "filled_from", lambda self, frame: self), "flickering lamps, blended"),
    "the curve's slope": (swapped(noise, "_slope", slope_of_srgb), "long bracket with a flat shoulder"),
    "evening out drift": (swapped(calibrate, "without_drift", lambda stack, *rest: stack), "colours that drift"),
    "calibrating once aligned": (swapped(model, "recalibrated", lambda stack, *rest: stack), "moving 2"),
}


@pytest.mark.parametrize("feature", SWITCHES)
def test_the_gate_fails_without_each_feature(feature, monkeypatch):
    switch_off, name = SWITCHES[feature]
    switch_off(monkeypatch)
    assert scored(name, monkeypatch).psnr < FLOORS[name]


def test_clouds_that_move_between_two_dark_frames_leave_no_flat_patches():
    clouds = [np.exp2(2 + 0.35 * smooth_noise(np.random.default_rng(i), SIZE, 30, 1)) for i in range(3)]
    views = [np.vstack([np.tile(each[:100], 3), room(high=-1)[:60, : SIZE[1]]]) for each in clouds]
    frames = [PLAIN.record(rng(), view * np.float32(2**stop)) for view, stop in zip(views, (-3.5, -2, 0), strict=True)]
    result = guided_restore(align_rssm(stack_images(frames, reference=2, ev=[-3.5, -2, 0]), bundled()))
    assert (result.guessed[:90] > 0.5).mean() < 0.005


def test_a_night_sky_whose_clouds_drift_is_not_mottled(monkeypatch):
    monkeypatch.setattr(frame, "WORKING_PIXELS", 160 * 240)
    frames = []
    for seed, stop in enumerate((0, 3)):
        random, view = np.random.default_rng(seed), landscape(480, 720, low=-6, high=-1)
        view[:360] = 0.004 * np.exp2(0.5 * smooth_noise(random, (480, 720), 250, 1))[:360]
        frames.append(PLAIN.record(random, view * np.float32(2**stop)))
    result = guided_restore(align_rssm(stack_images(frames, reference=0, ev=[0, 3]), bundled()))
    sky = np.log(result.linear[30:300, :, 1])
    assert (cv2.GaussianBlur(sky, (0, 0), 3) - cv2.GaussianBlur(sky, (0, 0), 9)).std() < 0.016


def test_shadows_whose_colour_the_reference_crushed_come_from_the_brighter_frame():
    scene = room(-5, 0)[: SIZE[0], : SIZE[1]].copy()
    scene[20:140, 20:70] = 0.007, 0.004, 0.0035
    frames = [PLAIN.record(rng(), scene * np.float32(2**stop)) for stop in (0, 4)]
    frames[0][20:140, 20:70, 1:] = 0
    light = guided_restore(align_rssm(stack_images(frames, reference=0, ev=[0, 4]), bundled())).linear[30:130, 30:60]
    assert np.percentile(light[..., 2] / light[..., 0], 5) > 0.4


def test_a_clipped_view_is_not_bent_around_someone_who_moves(monkeypatch):
    """PSNR cannot see this, since a stretched view is nearer to the truth than a blank one."""
    assert bent_share("someone before a clipped view") < 0.01
    monkeypatch.setattr(bracket, "residual_flow", unchecked_flow)
    assert bent_share("someone before a clipped view") > 0.03


def bent_share(name):
    """How much of what the darkest frame saw of the clipped view is wrong in the result."""
    shot = rendered(name)
    truth, light = shot.radiance[..., 1], fused_light(shot, bundled())[..., 1]
    seen = cv2.erode(((truth > 1.2) & ~shot.moved).astype(np.uint8), np.ones((5, 5))) > 0
    return (np.abs(np.log2(light / truth))[seen] > 0.15).mean()


def test_lights_have_no_specks_darker_than_the_reference_saw():
    clipped = rendered("flickering lamps").frames[-1].max(2) > 252
    light = fused_light(rendered("flickering lamps"), bundled()).max(2)
    assert light[clipped].min() > 0.75

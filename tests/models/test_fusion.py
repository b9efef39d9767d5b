"""What the bundled model makes of the brackets that trip up other tools."""

import cv2
import numpy as np
import pytest
from scenes import error_in_stops, expose, landscape, moved, with_box

from freemef_core import FreeMEFError, align_rssm, fuse, fuse_linear, load_exposure_stack, tone_map
from freemef_core.device import bands
from freemef_core.image import frame, srgb

SCENE = landscape()
RECORDED = SCENE.max(2) < 3.5


def linear(files, **options):
    return fuse_linear(files, **{"reference": "middle", **options}).linear


def error(files, truth=SCENE, **options):
    return error_in_stops(linear(files, **options), truth) * RECORDED


def test_light_is_on_the_references_scale(studio):
    files = studio.shoot(SCENE)
    for i, stops in enumerate((-2, 0, 2)):
        assert np.median(linear(files, reference=files[i]) / SCENE) == pytest.approx(2**stops, rel=0.04)


def test_more_frames_do_not_hurt_a_still_scene(studio):
    brackets = [(-2, 0), (-2, 0, 2), (-2, -1, 0, 1, 2), (-4, -2, -1, 0, 1, 2, 4)]
    errors = [error(studio.shoot(SCENE, stops, noise=5e-4)).mean() for stops in brackets]
    assert errors == sorted(errors, reverse=True)


def test_shadows_are_no_noisier_than_the_brightest_frame(studio):
    shadows = SCENE.max(2) < 0.05
    brightest = srgb.decode(expose(SCENE, 2, noise=1e-3, seed=2) / 255) / 4
    assert error(studio.shoot(SCENE, noise=1e-3))[shadows].mean() < error_in_stops(brightest, SCENE)[shadows].mean()


def test_a_tripod_set_is_not_resampled_and_stays_sharp(studio):
    files = studio.shoot(SCENE)
    assert not any(alignment.camera.any() for alignment in align_rssm(load_exposure_stack(files)).alignments)
    for denoise, kept in ((0, 0.98), (1, 0.9)):
        result = linear(files, denoise=denoise)
        ours, true = (cv2.Laplacian(np.log(x[:, 90:190, 1]), cv2.CV_32F) for x in (result, SCENE))
        assert (ours * true).sum() / (true * true).sum() > kept


def test_handheld_frames_are_aligned_up_to_the_borders(studio):
    errors = error(studio.shoot([moved(SCENE, -9, 5, 1.5), SCENE, moved(SCENE, 11, -7, -2)]))
    assert errors.mean() < 0.05
    assert cv2.blur(errors[:, :190], (9, 9)).max() < 0.2


@pytest.mark.parametrize("stops", [(-2, 0), (-2, 0, 2), (-4, -2, 0, 2, 4)])
def test_a_moving_thing_is_seen_once(studio, stops):
    views = [with_box(SCENE, 90 + 18 * stop) for stop in stops]
    assert cv2.blur(error(studio.shoot(views, stops), with_box(SCENE, 90))[:, :190], (7, 7)).max() < 0.25


def test_a_figure_crossing_a_clipped_window_leaves_no_ghost_or_grey_patch(studio):
    room = with_box(landscape(high=-2), 60, 30, (130, 150), 2.5)
    views = [with_box(room, left, light=0.05) for left in (90, 160, 20)]
    result = fuse_linear(studio.shoot(views), reference="middle")
    window = tone_map(result)[40:150, 70:150].mean(2)
    assert window.min() > 0.7
    assert np.median(window[:, -20:]) - np.median(window[30:80, 25:45]) < 0.04


def test_a_sun_clipped_in_every_frame_is_white_and_black_stays_black(studio):
    scene = with_box(with_box(SCENE, 180, light=(900, 700, 500)), 20, light=0)
    result = fuse_linear(studio.shoot(scene, noise=0), reference="middle")
    picture = tone_map(result)
    assert np.isfinite(result.linear).all()
    assert result.linear[65:125, 185:205].min() > 3.5
    assert picture[65:125, 185:205].min() > 0.97
    assert picture[65:125, 25:45].max() < 0.03


@pytest.mark.parametrize("stops", [(-11, -9, -6, -4, -2, 0, 2), (-14, -12, -9, -6, -3, 0), (-10, -5, 0), (-8, 0)])
def test_a_lamp_keeps_its_light_however_deep_the_bracket(studio, stops):
    y, x = np.mgrid[: SCENE.shape[0], : SCENE.shape[1]]
    glow = 0.7 * 2.0 ** (-stops[0] - np.hypot(x - 150, y - 90) / 6)
    scene = (SCENE + glow[..., None]).astype(np.float32)
    files = studio.shoot(scene, stops)
    errors = error_in_stops(linear(files, reference=files[stops.index(0)]), scene)
    assert np.percentile(errors[glow > 0.1 * 2.0 ** -stops[0]], 95) < 0.3


def test_a_colour_that_clips_in_one_channel_keeps_its_hue(studio):
    orange = linear(studio.shoot(with_box(SCENE, 150, light=(2.4, 0.7, 0.1))))[70:120, 155:175].mean((0, 1))
    assert orange[0] / orange[1] == pytest.approx(2.4 / 0.7, rel=0.07)


@pytest.mark.parametrize("values", [(0, 0), (255, 255), (0, 255), (60, 120, 220)])
def test_flat_frames_stay_flat(studio, values):
    picture = fuse([studio.save(f"{i}.png", np.full((48, 64, 3), v, np.uint8)) for i, v in enumerate(values)])
    assert np.ptp(picture, axis=(0, 1)).max() < 0.02


def test_one_frame_is_tone_mapped_alone_with_a_notice(studio):
    result = fuse_linear(studio.shoot(SCENE, [0]))
    assert "only one frame" in result.notices[0]
    assert error_in_stops(result.linear, SCENE)[SCENE.max(2) < 0.9].mean() < 0.06


def test_large_frames_keep_their_detail_and_bands_leave_no_seams(studio, monkeypatch):
    files = studio.shoot([moved(SCENE, 4, 2), SCENE, moved(SCENE, -5, 1)])
    monkeypatch.setattr(frame, "WORKING_PIXELS", 192 * 256 // 4)
    whole = linear(files)
    assert (error_in_stops(whole, SCENE) * RECORDED).mean() < 0.05
    monkeypatch.setattr(bands, "CPU_PIXELS", 256 * 7)
    assert error_in_stops(linear(files), whole).max() < 0.01


def test_the_frame_map_shows_which_frame_went_where(studio):
    shares = fuse_linear(studio.shoot(SCENE), reference="middle").frame_map
    assert shares.sum(0) == pytest.approx(1, abs=1e-4)
    assert shares[:, :, :40].mean((1, 2)).argmax() == 2
    assert shares[:, :, -20:].mean((1, 2)).argmax() == 0


class TestSteering:
    VIEWS = tuple(with_box(SCENE, left) for left in (40, 80, 120))

    def test_a_mask_takes_its_area_from_the_chosen_frame(self, studio):
        mask = np.zeros((96, 128), np.uint8)
        mask[20:80, 15:60] = 255
        options = {"mask": studio.save("mask.png", mask), "mask_frame": "frame0.png"}
        assert error(studio.shoot(list(self.VIEWS)), self.VIEWS[0], **options)[50:150, 35:115].mean() < 0.15

    def test_what_a_masked_frame_clips_is_filled_without_bringing_back_the_references_moment(self, studio):
        wall = with_box(SCENE, 60, 40, (110, 120), 0.6)
        files = studio.shoot([with_box(wall, left, light=0.02) for left in (80, 80, 10)])
        filled = linear(files, mask=np.ones((96, 128)), mask_frame="frame2.png")
        assert filled[65:125, 130:170].mean() == pytest.approx(0.6, rel=0.1)
        assert filled[65:125, 85:105] == pytest.approx(0.6, rel=0.15)  # which no frame saw

    def test_no_deghosting_blends_every_frame_and_more_keeps_to_the_reference(self, studio):
        files = studio.shoot(list(self.VIEWS))
        own = [fuse_linear(files, reference="middle", deghost=d).frame_map[1, 65:125, 85:105].mean() for d in (0, 1, 2)]
        assert own[0] < 0.5 < own[1] <= own[2]

    @pytest.mark.parametrize(
        ("options", "words"),
        [
            ({"deghost": 3}, "Use 0 to 2"),
            ({"mask": np.ones((50, 50))}, "not shaped like the frames"),
            ({"mask": np.ones((96, 128)), "mask_frame": "other.png"}, "does not name one of the frames"),
        ],
    )
    def test_bad_controls_are_refused(self, bracket, options, words):
        with pytest.raises(FreeMEFError, match=words):
            fuse_linear(bracket, **options)

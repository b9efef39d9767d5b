from dataclasses import replace

import numpy as np
import pytest
from scenes import landscape

from freemef_core import FreeMEFError, Look, Result, tone_map
from freemef_core.stages.edit import with_edit


@pytest.mark.parametrize("look", [Look("natural"), Look("filmic"), Look("natural", contrast=1, saturation=0.5)])
def test_the_look_shows_the_edit_and_the_rest_keeps_its_light(look):
    result, mask = replace(Result.of_light(landscape(96, 128)), look=look), np.zeros((96, 128), np.float32)
    mask[30:60, 90:120] = 1
    edited = tone_map(result)[:, ::-1] * 0.5 + np.float32([0.2, 0.25, 0.35])
    changed = with_edit(result, edited, mask)
    assert np.abs(tone_map(changed) - edited)[mask == 1].mean() < 0.01
    assert np.array_equal(changed.linear[mask == 0], result.linear[mask == 0])


def test_a_trip_through_8_bits_changes_nothing_and_a_crop_is_refused():
    result = Result.of_light(landscape(96, 128, high=5))
    picture = tone_map(result, dtype="uint8")
    assert np.array_equal(with_edit(result, picture).linear, result.linear)
    with pytest.raises(FreeMEFError, match="edited image is not shaped like"):
        with_edit(result, picture[:, :64])

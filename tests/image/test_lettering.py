from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image, ImageDraw

from freemef_core import Result
from freemef_core.image import lettering
from freemef_core.previews import frame_colours, frame_map_picture


@pytest.fixture(params=[lettering._SYSTEM_FONTS, ()], ids=["system fonts", "no fonts"])
def written(request, monkeypatch):
    def draw(text, width=400):
        picture = Image.new("L", (400, 30))
        lettering.write(ImageDraw.Draw(picture), (0, 0), text, "white", 15, width)
        return np.array(picture)

    monkeypatch.setattr(lettering, "_SYSTEM_FONTS", request.param)
    for name in ("_fonts", "_font_for"):
        monkeypatch.setattr(lettering, name, cache(getattr(lettering, name).__wrapped__))
    return draw


@pytest.mark.parametrize("letters", ["éàř", "夕日朝", "한글", "жд"])
def test_no_two_letters_are_drawn_as_the_same_box(written, letters):
    assert len({written(letter).tobytes() for letter in letters + "\uffff"}) == len(letters) + 1


def test_a_long_name_keeps_to_its_column_and_keeps_its_number(written):
    first, second = (written(f"{'東京の夕日' * 6}_{number}.jpg", 200) for number in (1, 2))
    assert 100 < np.flatnonzero(first.any(0)).max() <= 200
    assert (first != second).any()


def test_the_frame_maps_legend_has_room_for_every_frame():
    shares = np.full((9, 300, 200), 1 / 9, np.float32)
    result = Result(np.ones((300, 200, 3), np.float32), stops=tuple(range(-4, 5)), frame_map=shares, reference=4)
    legend = frame_map_picture(result)[300:]
    rows = [np.flatnonzero((legend == colour).all(2).any(1)) for colour in frame_colours(result)]
    assert all(len(own) and own.min() > above.max() for above, own in pairwise(rows))

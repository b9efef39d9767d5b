from itertools import pairwise

import numpy as np
import pytest
from PIL import Image, ImageDraw

from freemef_core import Result
from freemef_core.image.lettering import write
from freemef_core.previews import frame_colours, frame_map_picture


def written(text):
    picture = Image.new("L", (200, 30))
    write(ImageDraw.Draw(picture), (0, 0), text, "white", 15)
    return picture.tobytes()


@pytest.mark.parametrize("letters", ["éèř", "夕日朝", "한글", "жд"])
def test_no_two_letters_are_drawn_as_the_same_box(letters):
    assert len({written(letter) for letter in letters + "\uffff"}) == len(letters) + 1


def test_the_frame_maps_legend_has_room_for_every_frame():
    shares = np.full((9, 300, 200), 1 / 9, np.float32)
    result = Result(np.ones((300, 200, 3), np.float32), stops=tuple(range(-4, 5)), frame_map=shares, reference=4)
    legend = frame_map_picture(result)[300:]
    rows = [np.flatnonzero((legend == colour).all(2).any(1)) for colour in frame_colours(result)]
    assert all(len(own) and own.min() > above.max() for above, own in pairwise(rows))

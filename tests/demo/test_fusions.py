"""What the demo keeps between one fusion and the next."""

import numpy as np
from freemef_demo.choices import FROM_FRAME, Recipe, Stroke
from freemef_demo.fusions import Fusions

from freemef_core import sample_paths
from freemef_core.base.options import Settings
from freemef_core.base.progress import silent
from freemef_core.stages import align

FILES = tuple(sample_paths())


def test_strokes_and_strengths_reuse_the_alignment_and_give_a_fresh_fusions_picture(monkeypatch):
    calls, align_rssm = [], align.align_rssm
    monkeypatch.setattr(align, "align_rssm", lambda *a, **options: (calls.append(1), align_rssm(*a, **options))[1])
    strokes = tuple(Stroke(FROM_FRAME, FILES[i], 0.1, ((x, 0.6),)) for i, x in ((0, 0.3), (2, 0.6)))
    fusions, painted = Fusions(), Recipe(FILES, Settings(denoise=0), strokes)
    fusions.made(Recipe(FILES, Settings(), ()), silent)
    again = fusions.made(painted, silent)
    assert len(calls) == 1
    np.testing.assert_array_equal(again.result.linear, Fusions().made(painted, silent).result.linear)
    fusions.made(Recipe(FILES, Settings(reference=FILES[0].name), ()), silent)
    assert len(calls) == 3

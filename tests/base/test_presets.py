import json

import numpy as np
import pytest

from freemef_core import Delivery, FreeMEFError, Look
from freemef_core.base.options import Settings
from freemef_core.base.presets import Preset, read_preset

PRESET = Preset(
    Settings(deghost=1.5, align=False),
    Look("interior", shadows=np.float32(0.25), white_balance="0.4,0.75", remove_fringes=True),
    Delivery(depth=16, long_edge=2048),
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("preset", [PRESET, Preset()])
def test_a_preset_comes_back_as_notepad_saves_it(tmp_path, preset, encoding):
    (path := tmp_path / "room.json").write_bytes(preset.to_json().replace("\n", "\r\n").encode(encoding))
    assert read_preset(path) == preset


def test_a_version_1_file_reads_and_what_it_leaves_out_has_its_default():
    written = '{"version": 1.0, "look": {"name": "night", "exposure": 1}}'
    assert Preset.from_json(written) == Preset(look=Look("night", 1))


def test_files_and_devices_are_not_stored():
    personal = Preset(Settings(model="my.pth", device="cpu", mask="a.png"), Look(area_mask=np.ones((2, 2))))
    assert personal.to_json() == Preset().to_json()


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"look": {"shadow": 1}}, '"look.shadow". Use shadows'),
        ({"look": {"shadows": 7}}, "look.shadows"),
        ({"look": {"shadows": 10**400}}, "look.shadows"),
        ({"look": {"shadows": "0,5"}}, "look.shadows"),
        ({"look": {"shadows": True}}, "look.shadows"),
        ({"look": {"shadows": None}}, "look.shadows"),
        ({"look": {"shadows": float("nan")}}, "look.shadows"),
        ({"look": {"name": "vivid"}}, "look.name"),
        ({"look": {"white_balance": "warm"}}, "look.white_balance"),
        ({"look": "interior"}, '"look"'),
        ({"settings": {"align": "false"}}, "settings.align"),
        ({"settings": {"model": "hf://a/b/c"}}, "settings.model"),
        ({"delivery": {"quality": 90.5}}, "delivery.quality"),
        ({"exposure": 1}, '"exposure"'),
        ({"version": 2}, "newer FreeMEF"),
        ({"version": None}, '"version"'),
    ],
)
def test_a_bad_preset_names_its_key(fields, named):
    with pytest.raises(FreeMEFError, match=named):
        Preset.from_json(json.dumps({"version": 1} | fields))


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (b'{"version": 1,\n"look": {"tint": 0,5}}', "line 2"),
        (b'{"version": 1, "look": {"tint": 0, "tint": 1}}', '"tint" twice'),
        (b"[]", "version"),
        (b"", "line 1"),
        (b"\xff\xd8\xff\xe0", "not a JSON text"),
        pytest.param(b" " * 200_000, "too large", id="large"),
        (None, "cannot be read"),
    ],
)
def test_a_file_that_is_no_preset_is_refused_by_name(tmp_path, content, told):
    if content is not None:
        (tmp_path / "room.json").write_bytes(content)
    with pytest.raises(FreeMEFError, match=rf"room\.json.*{told}"):
        read_preset(tmp_path / "room.json")

"""The demo is public only when that is asked for."""

import pytest

gradio = pytest.importorskip("gradio")


@pytest.mark.parametrize("flags, expected", [((), "127.0.0.1"), (("--host", "0.0.0.0"), "0.0.0.0")])
def test_only_the_flag_opens_the_demo_to_others(freemef, monkeypatch, flags, expected):
    launches = []
    monkeypatch.setenv("GRADIO_SERVER_NAME", "0.0.0.0")
    monkeypatch.setenv("GRADIO_SHARE", "True")
    monkeypatch.setattr(gradio.Blocks, "launch", lambda page, **options: launches.append(options))
    assert freemef("demo", *flags)[0] == 0
    assert [(options["server_name"], options["share"]) for options in launches] == [(expected, False)]

"""ComfyUI's entry point. It imports nothing of ours until the host asks."""

import importlib.util
import sys
from pathlib import Path
from typing import Any

WEB_DIRECTORY = "./nodes/web"


async def comfy_entrypoint() -> Any:
    _import_core()
    return importlib.import_module(".nodes", __name__).Extension()


def _import_core() -> None:
    """A pack's folder is not on `sys.path`, and adding it would hide the host's own `nodes` module."""
    if "freemef_core" in sys.modules:
        return
    spec = importlib.util.spec_from_file_location(
        "freemef_core", Path(__file__).parent / "freemef_core" / "__init__.py"
    )
    assert spec is not None and spec.loader is not None
    sys.modules[spec.name] = core = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(core)

"""A folder of the core imports only from rows below its own."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

CORE = Path(__file__).parent.parent / "freemef_core"
ROWS = [
    ("__main__",),
    ("cli",),
    ("shoot", "training"),
    ("pipeline", "previews", "sample"),
    ("stages",),
    ("models",),
    ("files",),
    ("photometry", "alignment", "tone"),
    ("device",),
    ("image",),
    ("base",),
]
DEPTH = {name: depth for depth, row in enumerate(ROWS) for name in row}


def imported_by(path):
    """The full names of all that the file imports, also inside functions."""
    package = ".".join(path.relative_to(CORE.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_every_folder_has_a_row_and_four_modules_stay_at_the_top():
    assert {path.stem for path in CORE.glob("*.py")} == {"__init__", "__main__", "pipeline", "previews"}
    assert {path.parent.name for path in CORE.glob("*/__init__.py")} <= DEPTH.keys()


@pytest.mark.parametrize("name", DEPTH)
def test_imports_go_downward_only(name):
    allowed = {name, "__version__", *(other for other in DEPTH if DEPTH[other] > DEPTH[name])}
    files = [*CORE.glob(f"{name}.py"), *CORE.glob(f"{name}/**/*.py")]
    assert files
    upward = [
        f"{path.relative_to(CORE)} imports {target}"
        for path in files
        for target in imported_by(path)
        if target.split(".")[0] in ("nodes", "demo", "freemef_demo", "comfy", "gradio")
        or (target.startswith("freemef_core") and [*target.split("."), ""][1] not in allowed)
    ]
    assert not upward

"""ComfyUI's folders. No path that a widget names may leave them."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import folder_paths

import freemef_core
from freemef_core.base.errors import FreeMEFError
from freemef_core.base.options import BUNDLED

MODEL_FOLDER = "freemef"
SAMPLE = "(sample bracket)"
LISTED = "(the files above)"  # what Load Exposure Stack shows as its folder while it has a list of files


def register_model_folder() -> None:
    folder = Path(folder_paths.models_dir, MODEL_FOLDER)
    with suppress(OSError):  # the bundled model works without it, as where the models are read-only
        folder.mkdir(parents=True, exist_ok=True)
    folder_paths.add_model_folder_path(MODEL_FOLDER, str(folder))


def model_names() -> list[str]:
    files = folder_paths.get_filename_list(MODEL_FOLDER)
    return [BUNDLED, *(name for name in files if name.lower().endswith((".safetensors", ".pth", ".pt")))]


def model_path(name: str) -> Path:
    if name not in model_names():
        raise FreeMEFError(f"There is no model {name}. Put it in models/{MODEL_FOLDER}, or choose {BUNDLED}.")
    return Path(folder_paths.get_full_path_or_raise(MODEL_FOLDER, name))


def model_source(name: str) -> str | Path:
    """What `load_model` takes."""
    return name if name == BUNDLED else model_path(name)


def model_fingerprint(name: str | None) -> str:
    return "" if name in (None, BUNDLED) else fingerprint([model_path(str(name))])


def input_folders() -> list[str]:
    return [SAMPLE, *(f"{name}/" for name in folder_paths.get_input_subfolders() if "/." not in f"/{name}")]


def in_input(name: str | Path) -> Path:
    """A file or folder in the input folder, or the sample's folder. Names may end in [output] or [temp]."""
    if Path(name).parts[:1] == (SAMPLE,):
        return _contained(freemef_core.sample_paths()[0].parent, Path(name).relative_to(SAMPLE))
    relative, base = folder_paths.annotated_filepath(str(name))
    return _contained(Path(base or folder_paths.get_input_directory()), relative)


def in_output(name: str | Path) -> Path:
    return _contained(Path(folder_paths.get_output_directory()), name)


def address(path: Path) -> dict[str, str] | None:
    """How the host's /view names a file. None if it is in none of the host's folders, as the sample is."""
    for kind in ("input", "output", "temp"):
        if path.is_relative_to(root := folder_paths.get_directory_by_type(kind)):
            return {"filename": path.name, "subfolder": "/".join(path.parent.relative_to(root).parts), "type": kind}
    return None


def fingerprint(paths: Iterable[Path]) -> str:
    """Changes when any of the files does, without reading 24 MP frames on every run."""
    stats = ((path, path.stat()) for path in paths if path.exists())
    return repr([(str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in stats])


def _contained(root: Path, name: str | Path) -> Path:
    if not (root / name).resolve().is_relative_to(root.resolve()):
        raise FreeMEFError(f"{name} is outside ComfyUI's {root.name} folder. Name something inside it.")
    return root / name

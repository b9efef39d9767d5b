"""Masks from the host's mask editor, which saves what is painted as a PNG's transparency."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from freemef_core.base.errors import FreeMEFError
from freemef_core.files.header import read_header

from . import folders, host

_EDITORS_FILES = "clipspace"  # the start of their names, or of their folder's


def painted_on_node(name: str) -> np.ndarray | None:
    """The mask in the editor's file, or None if nothing is painted."""
    if not name.strip():
        return None
    alpha = _pixels(name.strip())[..., 3]
    return None if alpha.min() == 255 else 1 - alpha / np.float32(255)


def linked_mask(
    mask: torch.Tensor | None, socket: str, hidden: Any, scene: np.ndarray, frames: tuple[Path, ...]
) -> np.ndarray | None:
    """A socket's mask, the same way up as the RGB `scene`. The editor shows a JPEG without heeding its orientation."""
    from freemef_core.stages.masks import turned_to_fit

    values = host.painted(mask)
    link = hidden.prompt.get(hidden.unique_id, {}).get("inputs", {}).get(socket)
    if values is None or not (grounds := _painted_upstream(hidden.prompt, link)):
        return values
    orientations = {read_header(path).orientation for path in frames if path.is_file()}
    return values if orientations <= {1} else turned_to_fit(values, _pixels(grounds[0]), scene, orientations)


def _painted_upstream(prompt: dict[str, Any], link: Any) -> list[str]:
    """The editor's files that a link's value comes from. None count if our own upright pictures go into it too."""
    links, seen, names = [link], set(), []
    while links:
        if isinstance(link := links.pop(), list) and link[0] in prompt and link[0] not in seen:
            seen.add(link[0])
            node = prompt[link[0]]
            if node["class_type"].startswith("FreeMEF_"):
                return []
            if isinstance(name := node["inputs"].get("image"), str) and name.startswith(_EDITORS_FILES):
                names.append(name)
            links += node["inputs"].values()
    return names


def _pixels(name: str) -> np.ndarray:
    try:
        with Image.open(folders.in_input(name)) as picture:
            return np.array(picture.convert("RGBA"))
    except OSError:
        raise FreeMEFError(f"The painted mask {name} cannot be read. Empty that box, and paint again.") from None

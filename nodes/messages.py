"""What the nodes say: errors in the editor's terms, and the contents of the panels that `web/` draws."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import folder_paths

import freemef_core
from freemef_core.base.errors import FreeMEFError, explaining_memory

# The core speaks of the command line where a remedy differs between the front ends.
_NODE_TERMS = {
    "pass --overwrite": "turn on overwrite",
    "--overwrite remakes": "Turning on overwrite remakes",
    "Try it with `freemef fuse`": "Try it in Load Exposure Stack",
    "Use a batch for its subfolders": "Choose one of its subfolders, or use Fuse Folder for all of them",
    "The EV values": "The stops",
    "Give the exposures of one scene.": "Load the exposures of one scene.",
}


def reworded(message: str) -> str:
    for folder in (folder_paths.get_input_directory(), folder_paths.get_output_directory()):
        message = message.replace(folder + os.sep, "")
    for phrase, own in _NODE_TERMS.items():
        message = message.replace(phrase, own)
    return message


@contextmanager
def in_node_terms() -> Iterator[None]:
    """It decorates each node's `execute`."""
    try:
        with explaining_memory():
            yield
    except FreeMEFError as error:
        raise FreeMEFError(reworded(str(error))) from None


def key_of(stack: "freemef_core.ExposureStack") -> str:
    """By this the editor matches Align + RSSM's refined stops with the loader's frames."""
    return hashlib.sha256(ascii((stack.sources, stack.stops)).encode()).hexdigest()


def panel(**contents: Any) -> dict[str, list[str]]:
    """A part of a node's `ui`. It travels as text, since the host would count objects among the job's files."""
    return {"freemef": [json.dumps(contents)]}

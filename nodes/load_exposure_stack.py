"""The node for stage 1."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from comfy_api.latest import io

import freemef_core
from freemef_core.base.options import LOAD, Settings
from freemef_core.files.formats import INPUT_SUFFIXES
from freemef_core.files.listing import frames_named

from . import folders, host, sockets
from .widgets import Widgets

WIDGETS = Widgets(Settings.widgets(LOAD), required=("reference", "stops", "keep_all"))


class LoadExposureStack(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FreeMEF_LoadExposureStack",
            display_name="Load Exposure Stack",
            category=sockets.CATEGORY,
            has_intermediate_output=True,
            description="Loads the exposures of one scene, in any order, and works out their stops.",
            inputs=[
                io.String.Input(
                    "files",
                    default="",
                    multiline=True,
                    placeholder="Upload the exposures, or leave this empty to use the folder.",
                    extra_dict={"freemef_accept": ",".join(INPUT_SUFFIXES)},  # for web/upload.js
                    tooltip="Files in ComfyUI's input folder, one to a line. Original camera files work best.",
                ),
                io.Combo.Input(
                    "folder",
                    options=folders.input_folders(),
                    tooltip="Used when no files are named: a folder in ComfyUI's input folder that holds one bracket.",
                ),
                *WIDGETS.required(),
                *WIDGETS.optional(),
            ],
            outputs=[
                sockets.Stack.Output("stack", tooltip="For Align + RSSM."),
                io.Image.Output("reference", tooltip="A small copy of the reference, to paint a mask on."),
                io.Image.Output("previews", tooltip="Small copies of all the frames, dark to bright."),
            ],
        )

    @classmethod
    def validate_inputs(cls, folder: Any) -> bool:
        """Naming the folder stops the host from checking it against a list that may be older than it is."""
        return True

    @classmethod
    def fingerprint_inputs(cls, files: str | None, folder: str | None, **_: Any) -> str | float:
        if files is None or folder is None:  # it comes over a link, so it is not known yet
            return float("nan")
        return folders.fingerprint(_frames(files, folder)[0])

    @classmethod
    def execute(cls, files: str, folder: str, **inputs: Any) -> io.NodeOutput:
        from freemef_core.previews import as_shot, thumbnail_strip

        paths, notices = _frames(files, folder)
        stack = freemef_core.load_exposure_stack(paths, **WIDGETS.values(inputs))
        stack = replace(stack, notices=(*notices, *stack.notices))
        previews = host.as_batch(*map(as_shot, stack.frames, stack.previews))
        return io.NodeOutput(stack, previews[stack.reference][None], previews, ui=host.preview(thumbnail_strip(stack)))


def _frames(files: str, folder: str) -> tuple[list[Path], list[str]]:
    """The files, and notices of the pictures that a folder holds besides."""
    if names := [name for line in files.splitlines() if (name := line.strip(' \t\xa0"\ufeff'))]:
        return list(map(folders.in_input, names)), []
    if folder == folders.SAMPLE:
        return freemef_core.sample_paths(), []
    return frames_named(folders.in_input(folder), guard=folders.in_input)

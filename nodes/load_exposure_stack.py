"""The node for stage 1."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import io

import freemef_core
from freemef_core.base.errors import FreeMEFError
from freemef_core.base.options import LOAD, Settings
from freemef_core.files.formats import INPUT_SUFFIXES
from freemef_core.files.listing import file_and_number, frames_named

from . import folders, host, messages, sockets
from .widgets import Widgets

WIDGETS = Widgets(Settings.widgets(LOAD), required=("reference", "stops", "keep_all"))


class LoadExposureStack(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FreeMEF_LoadExposureStack",
            display_name="Load Exposure Stack",
            category=sockets.CATEGORY,
            search_aliases=["hdr", "load bracket", "merge exposures", "deghost", "camera raw"],
            has_intermediate_output=True,
            description="Loads the exposures of one scene, in any order, and works out their stops.",
            inputs=[
                io.String.Input(
                    "files",
                    default="",
                    multiline=True,
                    placeholder="Drop the exposures here, or choose a folder below.",
                    extra_dict={"freemef_accept": ",".join(INPUT_SUFFIXES)},  # for web/bracket.js
                    tooltip="Files in ComfyUI's input folder, one to a line. Original camera files work best.",
                ),
                io.Combo.Input(
                    "folder",
                    options=[*folders.input_folders(), folders.LISTED],
                    tooltip="A folder in ComfyUI's input folder that holds one bracket. Choosing one empties files.",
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
        try:
            return folders.fingerprint(listed_frames(files, folder)[0].values())
        except FreeMEFError:  # `execute` will say why
            return float("nan")

    @classmethod
    @messages.in_node_terms()
    def execute(cls, files: str, folder: str, **inputs: Any) -> io.NodeOutput:
        from freemef_core.previews import as_shot, notices_of, thumbnail_strip

        (paths, notices), options = listed_frames(files, folder), WIDGETS.values(inputs)
        names, (reference, inner) = [path.name for path in paths.values()], file_and_number(options["reference"])
        if reference not in ("auto", "middle", *paths, *map(str, paths.values())) and names.count(reference) != 1:
            choices = ", ".join(path.name if names.count(path.name) == 1 else line for line, path in paths.items())
            raise FreeMEFError(f"There is no frame {reference}. Set reference to auto, middle or one of: {choices}.")
        options["reference"] = str(paths.get(reference, reference)) + inner
        stack = freemef_core.load_exposure_stack(paths.values(), **options)
        stack = replace(stack, notices=(*notices, *stack.notices))
        previews = host.as_batch(*map(as_shot, stack.frames, stack.previews))
        lines = {path: line for line, path in paths.items()}
        panel = messages.panel(
            inputs={"files": files, "folder": folder, **inputs},
            key=messages.key_of(stack),
            frames=[{"name": frame.name, "line": lines.get(Path(frame.path or ""))} for frame in stack.frames],
            stops=stack.stops,
            reference=stack.reference,
            notices=notices_of(stack),
        )
        shown = host.preview(thumbnail_strip(stack)).as_dict() | panel
        return io.NodeOutput(stack, previews[stack.reference][None], previews, ui=shown)


def listed_frames(files: str, folder: str) -> tuple[dict[str, Path], list[str]]:
    """Each file by the line that names it, or would, and notices of the pictures that a folder holds besides."""
    if lines := [name for line in files.splitlines() if (name := line.strip(' \t\xa0"\ufeff'))]:
        return {line: folders.in_input(line) for line in lines}, []
    if folder == folders.LISTED:
        raise FreeMEFError("There are no frames. Drop the exposures on this node, or choose a folder.")
    if folder == folders.SAMPLE:
        paths, notices = freemef_core.sample_paths(), list[str]()
    else:
        paths, notices = frames_named(folders.in_input(folder), guard=folders.in_input)
    inside = folder_paths.annotated_filepath(folder)[0]
    return {Path(inside, path.name).as_posix() + folder.removeprefix(inside): path for path in paths}, notices

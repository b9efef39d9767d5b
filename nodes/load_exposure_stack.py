"""The node for stage 1."""

import logging
from pathlib import Path
from typing import Any

from comfy_api.latest import io, ui

import freemef_core
from freemef_core.files.formats import pictures_in
from freemef_core.stops import parse_stops

from . import host, sockets

SAMPLE = "(sample bracket)"


class LoadExposureStack(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        root = host.input_folder()
        folders = sorted(f"{path.name}/" for path in root.glob("*") if path.is_dir() and not path.name.startswith("."))
        return io.Schema(
            node_id="FreeMEF_LoadExposureStack",
            display_name="Load Exposure Stack",
            category=sockets.CATEGORY,
            description="Loads the exposures of one scene, in any order, and works out their stops.",
            inputs=[
                io.MultiCombo.Input(
                    "files",
                    options=[path.name for path in pictures_in(root)] if root.is_dir() else [],
                    default=[],
                    placeholder="none: use the folder",
                    extra_dict={"image_upload": True, "allow_batch": True},
                    tooltip="Upload all the exposures in one go. Original camera files work best.",
                ),
                io.Combo.Input(
                    "folder",
                    options=[SAMPLE, *folders],
                    tooltip="Used when no files are chosen: a folder in ComfyUI's input folder that holds one bracket.",
                ),
                io.String.Input(
                    "reference",
                    default="auto",
                    tooltip="The frame whose moment the result keeps: auto, middle, or a file's name.",
                ),
                io.String.Input(
                    "stops",
                    default="",
                    tooltip="Leave this empty unless the stops found are wrong. For example: -2, 0, 2",
                ),
                io.Boolean.Input(
                    "keep_all",
                    default=False,
                    tooltip="Turn this on to keep a frame that was left out as lit differently.",
                ),
            ],
            outputs=[sockets.Stack.Output("stack")],
        )

    @classmethod
    def validate_inputs(cls, files: Any, folder: Any) -> bool:
        """Naming these stops the host from checking them against lists that may be older than an upload."""
        return True

    @classmethod
    def fingerprint_inputs(cls, files: list[str], folder: str, **_: Any) -> str:
        return host.fingerprint(_paths(files, folder))

    @classmethod
    def execute(cls, files: list[str], folder: str, reference: str, stops: str, keep_all: bool) -> io.NodeOutput:
        stack = freemef_core.load_exposure_stack(
            _paths(files, folder), reference=reference.strip() or "auto", ev=parse_stops(stops), keep_all=keep_all
        )
        for notice in stack.notices:
            logging.warning("FreeMEF: %s", notice)
        return io.NodeOutput(stack, ui=ui.PreviewText(stack.summary()))


def _paths(files: list[str], folder: str) -> list[Path]:
    if files:
        return [host.contained(name) for name in files]
    if folder == SAMPLE:
        return freemef_core.sample_paths()
    return [host.contained(path) for path in pictures_in(host.contained(folder))]

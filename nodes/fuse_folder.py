"""The node for a whole shoot. It saves as it goes, since the host would cache every picture that it was handed."""

from typing import Any

import numpy as np
from comfy_api.latest import io

from freemef_core.base.look import Look
from freemef_core.base.options import MASKING, Delivery, Settings
from freemef_core.base.rows import from_widgets
from freemef_core.files.formats import MAX_FRAMES, parse_formats
from freemef_core.files.listing import unguarded
from freemef_core.pipeline import Pipeline

from . import folders, host, sockets
from .widgets import REQUIRED_LOOK, Widgets

TYPICAL_SIZE = 4000, 6000  # the host is asked for room before any bracket's size is known

SETTINGS, LOOK = ([option for option in table.widgets() if option.name not in MASKING] for table in (Settings, Look))
# Its rows come from three tables, so a row that is added to one would move those of the next. Before a release, add
# the names of the new rows to the end of `optional_first`.
WIDGETS = Widgets(
    [*SETTINGS, *Delivery.options(), *LOOK],
    required=("gain_map", "strip_metadata", "model", "deghost", *REQUIRED_LOOK),
    optional_first=("reference", "stops", "align", "quality", "long_edge", "depth", "keep_all", "precision", "denoise"),
)


class FuseFolder(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FreeMEF_FuseFolder",
            display_name="Fuse Folder",
            category=sockets.CATEGORY,
            description="Finds the brackets in a folder, and fuses and saves them one by one.",
            inputs=[
                io.Combo.Input(
                    "folder",
                    options=folders.input_folders(),
                    tooltip="A folder in ComfyUI's input folder: a card, loose files, or a subfolder for each bracket.",
                ),
                io.String.Input("output_folder", default="FreeMEF", tooltip="A folder in ComfyUI's output folder."),
                io.String.Input("formats", default="jpg", tooltip="Any of jpg, png, tif, exr and dng, with commas."),
                io.Int.Input(
                    "group",
                    default=0,
                    min=0,
                    max=MAX_FRAMES,
                    tooltip="Take loose files this many at a time. 0 finds brackets.",
                ),
                io.Boolean.Input(
                    "lock", default=False, tooltip="Keep the first bracket's exposure and look, for panorama tiles."
                ),
                io.Boolean.Input(
                    "overwrite", default=False, tooltip="Replace results that came from other files or settings."
                ),
                *WIDGETS.required(),
                *WIDGETS.optional(),
            ],
            outputs=[
                io.Image.Output("contact_sheet", tooltip="All the results, small, with the failures marked."),
                io.String.Output("report", tooltip="A line for each bracket."),
            ],
            is_output_node=True,
        )

    @classmethod
    def validate_inputs(cls, folder: Any) -> bool:
        """The host's list of folders may be older than this one."""
        return True

    @classmethod
    def fingerprint_inputs(cls, **_: Any) -> float:
        """It always runs, and skips for itself what is up to date."""
        return float("nan")

    @classmethod
    def execute(
        cls,
        folder: str,
        output_folder: str,
        formats: str,
        group: int,
        lock: bool,
        overwrite: bool,
        **inputs: Any,
    ) -> io.NodeOutput:
        from freemef_core.shoot.plan import plan_shoot
        from freemef_core.shoot.run import fuse_shoot

        source, output, suffixes = (
            folders.in_input(folder),
            folders.in_output(output_folder.strip()),
            parse_formats(formats),
        )
        guard = unguarded if folder == folders.SAMPLE else folders.in_input
        settings = from_widgets(SETTINGS, inputs)
        plan, patcher = plan_shoot(source, output, group or None, guard), host.managed_model(settings["model"])
        host.make_ready(patcher, TYPICAL_SIZE)
        settings.update(model=folders.model_source(settings["model"]), device=host.device())
        pipeline = Pipeline(
            Settings(**settings),
            Look(**from_widgets(LOOK, inputs)),
            Delivery(**from_widgets(Delivery.options(), inputs)),
            patcher.model,
        )
        report = fuse_shoot(
            plan, output, pipeline, suffixes, overwrite=overwrite, lock=lock, progress=host.progress_bar()
        )
        sheet, lines = np.array(report.sheet), [outcome.line() for outcome in report.outcomes] + plan.unused_lines()
        return io.NodeOutput(host.as_batch(sheet), "\n".join(lines), ui=host.preview(sheet))

"""The node for a whole shoot. It saves as it goes, since the host would cache every picture that it was handed."""

from typing import Any

import numpy as np
from comfy_api.latest import io

from freemef_core.files.formats import Delivery, parse_formats
from freemef_core.job import Job

from . import folders, host, sockets

TYPICAL_SIZE = 4000, 6000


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
                    tooltip="A folder in ComfyUI's input folder, with loose files or a subfolder for each bracket.",
                ),
                io.String.Input("output_folder", default="FreeMEF", tooltip="A folder in ComfyUI's output folder."),
                io.String.Input("formats", default="jpg", tooltip="Any of jpg, png, tif, exr and dng, with commas."),
                io.Int.Input(
                    "group", default=0, min=0, max=64, tooltip="Take loose files this many at a time. 0 finds brackets."
                ),
                io.Boolean.Input(
                    "lock", default=False, tooltip="Keep the first bracket's exposure and look, for panorama tiles."
                ),
                io.Boolean.Input(
                    "overwrite", default=False, tooltip="Replace results that came from other files or settings."
                ),
                sockets.gain_map_input(),
                sockets.strip_metadata_input(),
                sockets.model_input(),
                sockets.deghost_input(),
                *sockets.look_inputs(),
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
        gain_map: bool,
        strip_metadata: bool,
        model: str,
        deghost: float,
        **look: Any,
    ) -> io.NodeOutput:
        from freemef_core.shoot.plan import plan_shoot
        from freemef_core.shoot.run import fuse_shoot

        source, output, suffixes = (
            folders.in_input(folder),
            folders.in_output(output_folder.strip()),
            parse_formats(formats),
        )
        if folder != folders.SAMPLE:
            for path in (*source.glob("*"), *source.glob("*/*")):
                folders.in_input(path)
        plan, patcher = plan_shoot(source, output, group or None), host.managed_model(model)
        host.make_ready(patcher, TYPICAL_SIZE)
        delivery = Delivery(gain_map=gain_map, strip_metadata=strip_metadata)
        job = Job(
            patcher.model, deghost=deghost, device=host.device(), look=sockets.look_from(**look), delivery=delivery
        )
        report = fuse_shoot(plan, output, job, suffixes, overwrite=overwrite, lock=lock, progress=host.progress_bar())
        sheet, lines = np.array(report.sheet), [outcome.line() for outcome in report.outcomes] + plan.single_lines()
        return io.NodeOutput(host.as_batch(sheet), "\n".join(lines), ui=host.preview(sheet))

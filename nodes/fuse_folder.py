"""The node for a whole shoot. It saves as it goes, since the host would cache every picture that it was handed."""

import re
from typing import Any

import numpy as np
from comfy_api.latest import io

from freemef_core.base.errors import FreeMEFError
from freemef_core.base.look import Look
from freemef_core.base.options import MASKING, Delivery, Settings
from freemef_core.base.rows import from_widgets
from freemef_core.files.formats import MAX_FRAMES, parse_formats
from freemef_core.files.listing import unguarded
from freemef_core.pipeline import Pipeline

from . import folders, host, messages, sockets
from .widgets import DEVICE, REQUIRED_LOOK, Widgets

SETTINGS, LOOK = ([option for option in table.widgets() if option.name not in MASKING] for table in (Settings, Look))
# Its rows come from three tables, so a row that is added to one would move those of the next. Before a release, add
# the names of the new rows to the end of `optional_first`.
WIDGETS = Widgets(
    [*SETTINGS, *Delivery.options(), *LOOK, DEVICE],
    required=("gain_map", "strip_metadata", "model", "deghost", *REQUIRED_LOOK),
    optional_first=(
        *("reference", "stops", "align", "quality", "long_edge", "depth", "keep_all", "precision", "denoise"),
        *("window_pull", "blacks", "whites", "clarity", "strength", "vibrance", "sharpening", "white_balance"),
        *("remove_fringes", "correct_lens", "colour_space", "exr_space", "device"),
    ),
)


class FuseFolder(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="FreeMEF_FuseFolder",
            display_name="Fuse Folder",
            category=sockets.CATEGORY,
            search_aliases=["hdr", "batch", "brackets", "merge exposures", "deghost", "shoot"],
            description="Finds the brackets in a folder, and fuses and saves them one by one.",
            inputs=[
                io.Combo.Input(
                    "folder",
                    options=folders.input_folders(),
                    tooltip="A folder in ComfyUI's input folder: a card, loose files, or a subfolder for each bracket.",
                ),
                io.String.Input(
                    "output_folder",
                    default="FreeMEF",
                    tooltip="A folder in ComfyUI's output folder. Another shoot or look gets a subfolder.",
                ),
                io.String.Input(
                    "formats", default="jpg", tooltip="Any of jpg, png, tif, exr and dng, with commas or spaces."
                ),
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
                    "overwrite",
                    default=False,
                    tooltip="Replace this shoot's earlier results, in place of keeping them.",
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
    @messages.in_node_terms()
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
            _suffixes(formats),
        )
        guard = unguarded if folder == folders.SAMPLE else folders.in_input
        settings = from_widgets(SETTINGS, inputs)
        plan, patcher = plan_shoot(source, output, group or None, guard), host.managed_model(settings["model"])
        on = host.device(DEVICE.from_widget(inputs.get("device")))
        host.make_ready(patcher, None, on)
        settings.update(model=folders.model_source(settings["model"]), device=on)
        pipeline = Pipeline(
            Settings(**settings),
            Look(**from_widgets(LOOK, inputs)),
            Delivery(**from_widgets(Delivery.options(), inputs)),
            patcher.model,
        )
        shoot = "sample" if folder == folders.SAMPLE else folder.strip("/")
        report = fuse_shoot(
            plan,
            output,
            pipeline,
            suffixes,
            overwrite=overwrite,
            lock=lock,
            keep_apart_as=shoot,
            progress=host.progress_bar(),
        )
        lines = [messages.reworded(outcome.line()) for outcome in report.outcomes] + plan.unused_lines()
        if report.failures and len(report.failures) == len(report.outcomes):
            raise FreeMEFError(f"No bracket could be fused. {lines[0]}")
        brackets = [
            {
                "line": line,
                "saved": [folders.address(report.folder / name) for name in outcome.outputs],
                "frames": list(filter(None, map(folders.address, bracket.files))),
            }
            for line, outcome, bracket in zip(lines, report.outcomes, plan.brackets, strict=False)
        ]
        place = report.folder.relative_to(folders.in_output("")).as_posix()
        sheet = np.array(report.sheet)
        # Under "images", the editor would load every full-size result to draw it on the node.
        shown = host.preview(sheet).as_dict() | {"results": [file for each in brackets for file in each["saved"]]}
        shown |= messages.panel(place=place, brackets=brackets, unused=plan.unused_lines())
        return io.NodeOutput(host.as_batch(sheet), "\n".join(lines), ui=shown)


def _suffixes(formats: str) -> list[str]:
    try:
        return parse_formats(",".join(re.findall(r"\w+", formats)))
    except FreeMEFError:
        raise FreeMEFError(f"formats cannot be {formats!r}. Type any of jpg, png, tif, exr and dng.") from None

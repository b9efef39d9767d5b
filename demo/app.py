"""The demo's page, and its server."""

from functools import partial
from typing import Any

import gradio as gr

from freemef_core import FreeMEFError, sample_paths
from freemef_core.files.formats import FORMATS

from .actions import AUTO, Actions
from .controls import DELIVERY, FUSION, LOOK, controls
from .visits import IDLE_SECONDS

MAX_UPLOAD = "1gb"
# The sample's frames for each example, and its look.
EXAMPLES = {
    "Try the sample": (["dark.jpg", "middle.jpg", "bright.jpg"], "natural"),
    "Two frames, filmic": (["dark.jpg", "middle.jpg"], "filmic"),
}
_PRIVATE: dict[str, Any] = {"api_visibility": "private"}
# One heavy job at a time, whichever way it came in: each takes the whole processor and about a gigabyte.
_HEAVY: dict[str, Any] = {"concurrency_id": "heavy", "concurrency_limit": 1}
_LATEST: dict[str, Any] = {**_PRIVATE, "trigger_mode": "always_last", "show_progress": "hidden"}
_SHOWN: dict[str, Any] = {"interactive": False, "show_label": False, "buttons": ["fullscreen"]}
_STYLE = """
#crop img { object-fit: none; }
:is(#strip, #histogram, #downloads) .empty { min-height: 70px; }
#look-controls [data-testid="accordion-content"] { max-height: 40vh; overflow-y: auto; }
#uploads td { padding-block: 2px; }
"""


def build() -> gr.Blocks:
    actions = Actions()
    with gr.Blocks(
        title="FreeMEF", analytics_enabled=False, delete_cache=(300, 2 * IDLE_SECONDS), fill_width=True
    ) as page:
        gr.Markdown(
            "# FreeMEF\nExposures of one scene in, one clean picture out. Handheld and moving subjects are fine."
        )
        with gr.Row():
            with gr.Column(scale=2, min_width=290):
                files = gr.File(label="Exposures, in any order", file_count="multiple", height=170, elem_id="uploads")
                with gr.Row():
                    examples = {name: gr.Button(name, size="sm", min_width=70) for name in EXAMPLES}
                with gr.Row():
                    # Until an upload has ended, the server does not know of its files.
                    start = gr.Button("Fuse", variant="primary", min_width=90, interactive=False)
                    cancel = gr.Button("Cancel", min_width=90)
                strip = gr.Image(format="png", elem_id="strip", **_SHOWN)
                stops = gr.Textbox(
                    label="Frames", interactive=False, max_lines=9, placeholder="The sample is a rendered scene."
                )
                reference = gr.Dropdown(
                    [("automatic", AUTO)], value=AUTO, label="Reference", info="The moment to keep."
                )
                fusion = controls(FUSION, "More on fusing")
            with gr.Column(scale=6, min_width=290):
                with gr.Tab("Before and after") as slider_tab:
                    slider = gr.ImageSlider(
                        format="jpeg", max_height=680, slider_position=35, elem_id="result", **_SHOWN
                    )
                with gr.Tab("100 %") as crop_tab:
                    crop = gr.Image(format="png", elem_id="crop", **_SHOWN)
                    with gr.Row():
                        place = [gr.Slider(0, 100, 50, step=1, label=label) for label in ("Across", "Down")]
                with gr.Tab("Which frame went where") as map_tab:
                    frame_map = gr.Image(format="jpeg", elem_id="map", **_SHOWN)
                with gr.Row(equal_height=True):
                    kind = gr.Dropdown(list(FORMATS), value="JPEG", label="Format")
                    export = gr.Button("Make the full-size file")
                delivery = controls(DELIVERY, "More on the file")
                downloads = gr.File(
                    label="Downloads", file_count="multiple", interactive=False, height=160, elem_id="downloads"
                )
            with gr.Column(scale=2, min_width=260, elem_id="look-controls"):
                levels = gr.Image(format="png", elem_id="histogram", **_SHOWN)
                look = controls(LOOK, "More controls", with_advice=False)
                preset = gr.UploadButton("Load a preset", file_types=[".json"], size="sm")

        is_cropping = gr.State(False)
        cropping = [is_cropping, *place, *look]

        def withdraw(after: Any) -> None:
            """Clear the downloads. The browser does it, since a server's answer could arrive after the next export."""
            after(None, None, downloads, js="() => null", **_PRIVATE)

        def redraw(after: Any) -> None:
            withdraw(after)
            after(actions.preview, look, [slider, levels], **_LATEST).then(actions.crop, cropping, crop, **_LATEST)

        def fuse(after: Any) -> None:
            outputs = [strip, stops, frame_map]
            redraw(
                after(
                    actions.fuse_and_keep,
                    [files, reference, *fusion],
                    outputs,
                    show_progress_on=slider,
                    **_PRIVATE,
                    **_HEAVY,
                ).then
            )

        options = _PRIVATE | _HEAVY | {"trigger_mode": "always_last", "show_progress_on": strip}
        loaded = gr.on(
            [files.upload, files.delete, files.clear], actions.load, files, [strip, stops, reference, start], **options
        )
        redraw(loaded.then)
        loaded.then(lambda: None, None, frame_map, **_LATEST)
        for name, button in examples.items():
            chosen = button.click(lambda name=name: _example(name), None, [files, look[0]], **_PRIVATE)
            fuse(chosen.then(actions.load, files, [strip, stops, reference, start], **options).then)
        fuse(start.click)
        cancel.click(actions.cancel, queue=False, **_PRIVATE)
        redraw(partial(gr.on, [control.change for control in look]))
        gr.on([slider_tab.select, map_tab.select], lambda: False, None, is_cropping, **_LATEST)
        crop_tab.select(lambda: True, None, is_cropping, **_LATEST).then(actions.crop, cropping, crop, **_LATEST)
        gr.on([side.change for side in place], actions.crop, cropping, crop, **_LATEST)
        withdraw(partial(gr.on, [control.change for control in (kind, *delivery)]))
        preset.upload(actions.apply_preset, preset, [*fusion, *delivery, *look], **_PRIVATE)
        export.click(actions.export, [kind, *delivery, *look], downloads, **_PRIVATE, **_HEAVY)
        gr.Button(visible=False).click(actions.fuse_to_jpeg, files, gr.File(visible=False), api_name="fuse", **_HEAVY)
        page.unload(actions.leave)
    return page.queue(max_size=50)


def serve(port: int | None = None) -> None:
    """Serve the page to this computer alone, until interrupted."""
    page, samples = build(), list(map(str, sample_paths()))
    try:
        page.launch(
            server_name="127.0.0.1",
            server_port=port,
            share=False,
            max_file_size=MAX_UPLOAD,
            allowed_paths=samples,
            css=_STYLE,
            run_history=False,
            footer_links=["api"],
        )
    except (OSError, OverflowError):
        raise FreeMEFError(f"The demo cannot listen on port {port or 7860}. Choose another with --port.") from None


def _example(name: str) -> tuple[list[str], str]:
    frames, look = EXAMPLES[name]
    return [str(path) for path in sample_paths() if path.name in frames], look

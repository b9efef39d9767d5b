"""The demo's page, and its server. Gradio makes the controls; page.js holds their values and shows the picture."""

import json
from importlib import resources
from typing import Any

import gradio as gr

from freemef_core import FreeMEFError
from freemef_core.files.formats import FORMATS

from .actions import Actions, Message
from .controls import DELIVERY, FUSION, LOOK, controls
from .uploads import KEEP_SECONDS

MAX_UPLOAD = "1gb"
SWEEP_SECONDS = 300  # how often old files are looked for
# The sample's frames for each example, and the controls that it sets.
EXAMPLES = {
    "Try the sample": (["dark.jpg", "middle.jpg", "bright.jpg"], {"look": "natural"}),
    "Two frames, filmic": (["dark.jpg", "middle.jpg"], {"look": "filmic"}),
}
_PRIVATE: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}
_BARE: dict[str, Any] = {"apply_default_css": False}
_SMALL: dict[str, Any] = {"size": "sm", "min_width": 90}
_START = """async (...values) => {
    while (!window.freemef) await new Promise((resolve) => setTimeout(resolve, 20));
    return freemef.start(%s, values);
}"""


def build() -> gr.Blocks:
    def ask(request: Message) -> Message:
        return actions.answer(request)

    with gr.Blocks(
        title="FreeMEF", analytics_enabled=False, delete_cache=(SWEEP_SECONDS, KEEP_SECONDS), fill_width=True
    ) as page:
        gr.Markdown("**FreeMEF** · Exposures of one scene in, one clean picture out.")
        with gr.Row(elem_id="columns"):
            with gr.Column(scale=3, min_width=300, elem_id="stage"):
                script = "".join(map(_text, ("viewer.js", "render.js", "page.js")))
                stage = gr.HTML(html_template=_text("page.html"), js_on_load=script, server_functions=[ask], **_BARE)
            with gr.Column(scale=1, min_width=340):
                uploads = gr.File(show_label=False, file_count="multiple", height=90, elem_id="uploads")
                with gr.Row(elem_id="examples"):
                    examples = {name: gr.Button(name, **_SMALL) for name in EXAMPLES}
                gr.HTML(html_template='<div id="frames"></div>', js_on_load=None, **_BARE)
                with gr.Tab("Look"):
                    look = controls(LOOK, "More controls", with_advice=False)
                    with gr.Row():
                        reset = gr.Button("Reset the look", **_SMALL)
                        preset = gr.UploadButton("Load a preset", file_types=[".json"], **_SMALL)
                with gr.Tab("Fusing"):
                    fusion = controls(FUSION, "More on fusing")
                with gr.Tab("File"):
                    kind = gr.Dropdown(list(FORMATS), value="JPEG", label="Format")
                    delivery = controls(DELIVERY, "More on the file")

        actions = Actions(uploads.move_resource_to_block_cache)
        every = [*fusion, *delivery, *look, kind]
        names = [*(option.widget_name for option in (*FUSION, *DELIVERY, *LOOK)), "format"]
        first_look = {option.widget_name: control.value for option, control in zip(LOOK, look, strict=True)}

        def in_browser(event: Any, script: str, inputs: Any = None, outputs: Any = None) -> Any:
            return event(None, inputs, outputs, js=script, trigger_mode="multiple", **_PRIVATE)

        read = "(...values) => { window.freemef?.read(values); }"
        started = in_browser(page.load, _START % json.dumps([names, names[: len(FUSION)]]), every, every)
        for writing in (started, in_browser(stage.apply, "() => freemef.written()", outputs=every)):
            in_browser(writing.then, "(...values) => { freemef.arrived(values); }", every)
        gr.on([control.change for control in every], None, every, js=read, trigger_mode="multiple", **_PRIVATE)
        in_browser(uploads.upload, "(files) => { freemef.add(files); return null; }", uploads, uploads)
        in_browser(reset.click, f"() => {{ freemef.write({json.dumps(first_look)}); }}")
        for name, button in examples.items():
            in_browser(button.click, f"() => {{ freemef.sample(...{json.dumps(EXAMPLES[name])}); }}")
        loaded = preset.upload(actions.apply_preset, preset, [*fusion, *delivery, *look], **_PRIVATE)
        in_browser(loaded.then, read, every)
        files = gr.File(file_count="multiple", visible=False)
        gr.Button(visible=False).click(actions.fuse_to_jpeg, files, gr.File(visible=False), api_name="fuse")
    return page.queue(max_size=50)


def serve(port: int | None = None, host: str = "127.0.0.1") -> None:
    """Serve the page until interrupted: to this computer alone, unless `host` is another address."""
    page = build()
    try:
        page.launch(
            server_name=host,
            server_port=port,
            share=False,
            max_file_size=MAX_UPLOAD,
            css=_text("page.css"),
            run_history=False,
            footer_links=["api"],
        )
    except (OSError, OverflowError):
        raise FreeMEFError(
            f"The demo cannot listen on port {port or 7860} of {host}. Choose another with --port."
        ) from None


def _text(name: str) -> str:
    return (resources.files(__package__) / name).read_text(encoding="utf-8")

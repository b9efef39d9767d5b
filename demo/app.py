"""The demo's page: upload a bracket, see the result, download it."""

import html
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # read when gradio is imported

import gradio as gr

from freemef_core import Delivery, FreeMEFError, fuse_linear, load_model, sample_paths, save
from freemef_core.files.formats import INPUT_SUFFIXES
from freemef_core.look import LOOKS
from freemef_core.progress import Progress, part

PREVIEW_EDGE = 1600
FORMATS = {"JPEG": ".jpg", "PNG": ".png", "16-bit TIFF": ".tif", "Linear EXR": ".exr"}
KEPT_SECONDS = 3600


def build() -> gr.Blocks:
    model = load_model()

    @contextmanager
    def fused(
        files: list[str] | None, look: str | None, suffix: str, progress: Progress
    ) -> Iterator[tuple[str, str, str]]:
        """A preview, the full-size file and the notices. Gradio copies the files before they are removed."""
        with TemporaryDirectory() as folder:
            preview, full = Path(folder, "preview.jpg"), Path(folder, "fused" + suffix)
            try:
                result = fuse_linear(files or [], model=model, progress=part(progress, 0, 0.7))
                save(result, full, look=look, progress=part(progress, 0.7, 1))
                save(result, preview, look=look, delivery=Delivery(long_edge=PREVIEW_EDGE))
            except FreeMEFError as error:
                raise gr.Error(html.escape(str(error)), duration=None, print_exception=False) from None
            stops = ", ".join(f"{stop:+.1f}" for stop in result.stops)
            yield str(preview), str(full), "\n".join([f"Stops: {stops}", *result.notices])

    def on_fuse(
        files: list[str] | None, look: str, kind: str, progress: gr.Progress = gr.Progress()
    ) -> Iterator[tuple[str, ...]]:
        with fused(files, look, FORMATS[kind], partial(progress, desc="Fusing")) as outputs:
            yield outputs

    def fuse(files: list[str] | None) -> Iterator[str]:
        """Fuse the exposures of one scene into a JPEG, with default settings."""
        with fused(files, None, ".jpg", lambda done: None) as (_, full, _notes):
            yield full

    with gr.Blocks(title="FreeMEF", analytics_enabled=False, delete_cache=(KEPT_SECONDS // 6, KEPT_SECONDS)) as page:
        gr.Markdown(
            "# FreeMEF\nExposures of one scene in, one clean picture out. Handheld and moving subjects are fine."
        )
        with gr.Row():
            with gr.Column(scale=1, min_width=300):
                files = gr.File(label="Exposures, in any order", file_count="multiple", file_types=list(INPUT_SUFFIXES))
                look = gr.Radio(list(LOOKS), value="natural", label="Look")
                kind = gr.Radio(list(FORMATS), value="JPEG", label="Download as")
                start = gr.Button("Fuse", variant="primary")
                sample = gr.Button("Try the sample (a rendered scene)")
            with gr.Column(scale=3):
                preview = gr.Image(label="Result", interactive=False, buttons=["fullscreen"], height="65vh")
                download = gr.File(label="Full-size download", interactive=False)
                notes = gr.Textbox(label="Notes", interactive=False)

        # One job at a time, whichever way it came in: each takes the whole processor and about a gigabyte.
        loaded = sample.click(lambda: list(map(str, sample_paths())), None, files, api_visibility="private")
        gr.on(
            [start.click, loaded.success],
            on_fuse,
            [files, look, kind],
            [preview, download, notes],
            api_visibility="private",
            show_progress_on=preview,
            concurrency_id="fusing",
        )
        gr.Button(visible=False).click(fuse, files, download, api_name="fuse", concurrency_id="fusing")
    return page


def serve(port: int | None = None) -> None:
    """Serve the page to this computer alone, until interrupted."""
    page, samples = build(), list(map(str, sample_paths()))
    try:
        page.launch(server_name="127.0.0.1", server_port=port, share=False, max_file_size="1gb", allowed_paths=samples)
    except (OSError, OverflowError):
        raise FreeMEFError(f"The demo cannot listen on port {port or 7860}. Choose another with --port.") from None

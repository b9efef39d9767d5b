"""What the page's controls do. Gradio copies each file that they yield before its folder is removed."""

import filecmp
import html
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import gradio as gr
import numpy as np
from PIL import Image

from freemef_core import (
    ExposureStack,
    FreeMEFError,
    Look,
    load_exposure_stack,
    load_model,
    sample_paths,
    tone_map,
)
from freemef_core.base.options import Delivery, Settings
from freemef_core.base.presets import Preset, read_preset
from freemef_core.base.rows import from_widgets
from freemef_core.files.formats import FORMATS
from freemef_core.files.header import read_header
from freemef_core.pipeline import Pipeline
from freemef_core.previews import as_shot, frame_map_picture, histogram, thumbnail_strip

from .controls import DELIVERY, FUSION, LOOK, by_name, shown_for
from .visits import Fusion, Visit, Visits
from .workflow import matching_workflow

PREVIEW_EDGE = 1400
PREVIEW_QUALITY = 93
CROP = 600, 900  # the height and width of the 100 % view
MAX_PIXELS = 600_000_000  # in a whole bracket
AUTO = -1


class Actions:
    def __init__(self) -> None:
        self.model, self.visits = load_model(), Visits()

    def load(self, files: list[str] | None, request: gr.Request) -> tuple[Any, ...]:
        """The strip, the stops or a bad bracket's message, the choice of reference, and the Fuse button."""
        visit, choices = self._visit(request), [("automatic", AUTO)]
        visit.fusion, start = None, gr.Button(interactive=bool(files))
        try:
            stack = _stack(visit, files) if files else None
        except FreeMEFError as error:
            gr.Warning(html.escape(str(error)))
            return None, str(error), gr.Dropdown(choices=choices, value=AUTO), start
        choices += [(frame.name, i) for i, frame in enumerate(stack.frames if stack else [])]
        return (
            stack and thumbnail_strip(stack),
            stack.summary() if stack else "",
            gr.Dropdown(choices=choices, value=AUTO),
            start,
        )

    def fuse_and_keep(
        self,
        files: list[str] | None,
        reference: int,
        request: gr.Request,
        progress: gr.Progress = gr.Progress(),
        *fusion: Any,
    ) -> tuple[Any, ...]:
        """The strip, the stops and the frame map."""
        visit, shown = self._visit(request), by_name(FUSION, fusion)
        visit.cancelled.clear()
        visit.fusion = None

        def advance(done: float) -> None:
            if visit.cancelled.is_set():
                raise FreeMEFError("Cancelled.")
            progress(done, desc="Fusing")

        with shown_to_visitor():
            stack = _stack(visit, files)
            stack = stack.with_reference(reference) if reference in range(len(stack.frames)) else stack
            result = Pipeline(Settings(model=self.model, **from_widgets(FUSION, shown))).merge(stack, advance)
        preview, frame = result.shrunk(PREVIEW_EDGE), stack.frames[stack.reference]
        before = as_shot(frame, cv2.resize(frame.pixels, preview.size[::-1], interpolation=cv2.INTER_AREA))
        names = "" if _is_sample(visit.files) else "\n".join(Path(file).name for file in visit.files)
        visit.fusion = Fusion(result, preview, before, {"files": names, "reference": frame.name, **shown})
        return thumbnail_strip(stack), stack.summary(), frame_map_picture(result)

    def cancel(self, request: gr.Request) -> None:
        self._visit(request).cancelled.set()

    def preview(self, request: gr.Request, *look: Any) -> Iterator[tuple[Any, ...]]:
        """The before and after, and the histogram. Gradio's own JPEGs would be too coarse to judge by."""
        if (fusion := self._visit(request).fusion) is None:
            yield None, None
            return
        with shown_to_visitor(), TemporaryDirectory() as folder:
            after = tone_map(fusion.preview, _look(look), dtype=np.uint8)
            pair = str(Path(folder, "before.jpg")), str(Path(folder, "after.jpg"))
            for path, picture in zip(pair, (fusion.before, after), strict=True):
                Image.fromarray(picture).save(path, quality=PREVIEW_QUALITY)
            yield pair, histogram(after)

    def crop(self, request: gr.Request, is_shown: bool, across: float, down: float, *look: Any) -> np.ndarray | None:
        if (fusion := self._visit(request).fusion) is None or not is_shown:
            return None
        top, left = (
            round(share / 100 * max(side - length, 0))
            for share, side, length in zip((down, across), fusion.result.size, CROP, strict=True)
        )
        with shown_to_visitor():
            rows = tone_map(fusion.result, _look(look), dtype=np.uint8, rows=slice(top, top + CROP[0]))
        return rows[:, left : left + CROP[1]]

    def export(self, request: gr.Request, kind: str, *values: Any) -> Iterator[list[str]]:
        """The full-size file, its workflow and its preset. `values` are the delivery's, then the look's."""
        (suffix, named), shown = FORMATS[kind], by_name([*DELIVERY, *LOOK], values)
        with shown_to_visitor(), TemporaryDirectory() as folder:
            if (fusion := self._visit(request).fusion) is None:
                raise FreeMEFError("There is no result, or it was idle too long. Press Fuse.")
            picture, workflow = Path(folder, "fused" + suffix), Path(folder, "comfyui-workflow.json")
            delivery = Delivery(named.depth, gain_map=named.gain_map, **from_widgets(DELIVERY, shown))
            look = Look(**from_widgets(LOOK, shown))
            Pipeline(look=look, delivery=delivery).save(fusion.result, [picture])
            preset = Preset(Settings(**from_widgets(FUSION, fusion.settings)), look, delivery)
            (saved := Path(folder, "preset.json")).write_text(preset.to_json(), encoding="ascii")
            workflow.write_text(matching_workflow({**fusion.settings, **shown, "format": kind}), encoding="ascii")
            yield [str(picture), str(workflow), str(saved)]

    def apply_preset(self, file: str) -> list[Any]:
        """The values of the controls."""
        try:
            values, unused = shown_for(read_preset(file))
        except FreeMEFError as error:
            raise gr.Error(html.escape(str(error).replace(file, Path(file).name)), print_exception=False) from None
        if unused:
            gr.Info(f"This page does not use the preset's {', '.join(unused)}.")
        return values

    def fuse_to_jpeg(self, files: list[str] | None) -> Iterator[str]:
        """Fuse the exposures of one scene into a JPEG, with default settings."""
        with shown_to_visitor(), TemporaryDirectory() as folder:
            Pipeline(Settings(model=self.model)).run(_within_limit(files), [picture := Path(folder, "fused.jpg")])
            yield str(picture)

    def leave(self, request: gr.Request) -> None:
        self.visits.forget(request.session_hash)

    def _visit(self, request: gr.Request) -> Visit:
        return self.visits.of(request.session_hash)


@contextmanager
def shown_to_visitor() -> Iterator[None]:
    try:
        yield
    except FreeMEFError as error:
        raise gr.Error(html.escape(str(error)), print_exception=False) from None


def _look(values: Sequence[Any]) -> Look:
    return Look(**from_widgets(LOOK, by_name(LOOK, values)))


def _stack(visit: Visit, files: list[str] | None) -> ExposureStack:
    if visit.stack is None or visit.files != files:
        visit.stack, visit.files = None, _within_limit(files)
        visit.stack = load_exposure_stack(visit.files)
    return visit.stack


def _within_limit(files: list[str] | None) -> list[str]:
    if sum(np.prod(read_header(Path(file)).size) for file in files or []) > MAX_PIXELS:
        raise FreeMEFError(f"The demo takes at most {MAX_PIXELS // 10**6} MP in all. Use `freemef fuse` for more.")
    return files or []


def _is_sample(files: list[str]) -> bool:
    samples = sample_paths()
    return len(files) == len(samples) and all(map(filecmp.cmp, sorted(files, key=lambda f: Path(f).name), samples))

"""The server's answers to the page. It keeps nothing about a visitor but the job in hand."""

import base64
import html
import io
import json
import logging
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import gradio as gr
import numpy as np
from PIL import Image

from freemef_core import ExposureStack, FreeMEFError, Result, sample_paths, tone_map
from freemef_core.base.presets import read_preset
from freemef_core.base.progress import Progress
from freemef_core.files.header import read_header
from freemef_core.files.thumbnail import read_thumbnail
from freemef_core.image.frame import unit_values
from freemef_core.pipeline import Pipeline
from freemef_core.previews import as_shot, fitted, frame_map_picture, histogram

from .choices import Choices
from .controls import shown_for
from .export import export
from .fusions import PREVIEW_EDGE, Fusion, Fusions, path_of, resized
from .jobs import Jobs, NotReadyError
from .uploads import MAX_FILES, Store, check_size, joined, still_here

PREVIEW_QUALITY = 93
THUMBNAIL_SIDE = 240
MAX_DETAIL_SIDE = 5120  # of the part that is in view when zoomed: the widest screen

Message = dict[str, Any]

log = logging.getLogger(__name__)


class Actions:
    def __init__(self, store: Store) -> None:
        self.store, self.fusions, self.jobs = store, Fusions(), Jobs()
        self.drafts: dict[str, str] = {}  # by tab, while its fusion is being made

    def answer(self, request: Message) -> Message:
        """The answer to what the request wants, or {"error": text}, or for now the share "done" and any "draft"."""
        handlers = self.add, self.keep, self.cancel, self.frames, self.picture, self.detail, self.file
        try:
            return {handler.__name__: handler for handler in handlers}[request["want"]](request)
        except NotReadyError as waiting:
            return {"done": waiting.done, "draft": self.drafts.get(request["tab"])}
        except FreeMEFError as error:
            return {"error": str(error)}
        except Exception:
            log.exception("A request failed.")
            return {"error": "Something went wrong. The server's log has the details."}

    def add(self, request: Message) -> Message:
        """The page's files, with those that were uploaded or the sample's frames that are named."""
        samples = [Path(self.store(path)) for path in sample_paths() if path.name in request.get("sample", ())]
        files, refusals = joined(still_here(request["files"]), samples or still_here(request["added"]), self.store)
        return {"files": list(map(str, files)), "notices": refusals}

    def keep(self, request: Message) -> Message:
        return {"files": list(map(str, still_here(request["files"])))}

    def cancel(self, request: Message) -> Message:
        self.jobs.cancel((request["tab"], request["job"]))
        return {}

    def frames(self, request: Message) -> Message:
        choices = Choices(request["state"])
        return {
            "brackets": [list(map(str, bracket)) for bracket in choices.brackets],
            "tiles": [{"file": str(file), "thumbnail": _thumbnail(file)} for file in choices.shown],
        }

    def picture(self, request: Message) -> Message:
        """The preview. What depends on the fusion alone is sent only if the page has another fusion's."""
        choices = Choices(request["state"])
        fusion = self._fusion(request, choices)
        after = tone_map(fusion.preview, choices.look_for(choices.shown, fusion.result.size), dtype=np.uint8)
        answer: Message = {"after": _url(after), "histogram": _url(histogram(after))}
        if request.get("fusion") != fusion.id:
            small = resized(fusion.reference.pixels, fusion.preview.size)
            answer["fusion"] = {
                "id": fusion.id,
                "size": fusion.result.size[::-1],
                "before": _url(as_shot(fusion.reference, small)),
                "map": _url(frame_map_picture(fusion.result)),
                "reference": str(path_of(fusion.reference)),
                "source": str(fusion.reference.path),
                "inner": [{"file": str(file), "thumbnail": _small(each)} for file, each in fusion.inner.items()],
                "stops": {str(file): stop for file, stop in fusion.stops.items()},
                "notices": fusion.notices,
            }
        return answer

    def detail(self, request: Message) -> Message:
        """The part in view, as sharp as its zoom needs. `place` is its left, top, width and height, in shares."""
        choices = Choices(request["state"])
        fusion, view = self._fusion(request, choices), request["view"]
        result, reference = fusion.shrunk(max(PREVIEW_EDGE, round(view["zoom"] * max(fusion.result.size))))
        size = np.array(result.size[::-1])
        start, end = np.reshape(view["box"], (2, 2)) * size
        start = np.floor(start).clip(0, size - 1).astype(int)
        end = np.ceil(end).clip(start + 1, np.minimum(start + MAX_DETAIL_SIDE, size)).astype(int)
        columns, rows = map(slice, start.tolist(), end.tolist())
        after = tone_map(result, choices.look_for(choices.shown, fusion.result.size), dtype=np.uint8, rows=rows)
        before = as_shot(fusion.reference, reference[rows, columns])
        place = [*(start / size).tolist(), *((end - start) / size).tolist()]
        return {"before": _url(before), "after": _url(after[:, columns]), "place": place}

    def file(self, request: Message) -> Message:
        choices = Choices(request["state"])

        def work(progress: Progress) -> Message:
            with TemporaryDirectory() as folder:
                files, notices = export(choices, self.fusions, Path(folder), progress)
                return {"files": [self.store(file) for file in files], "notices": notices}

        answer: Message = self.jobs.result((request["tab"], "file"), json.dumps(request["state"]), work)
        return answer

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
        with TemporaryDirectory() as folder:
            picture, pipeline = Path(folder, "fused.jpg"), Pipeline(loaded_model=self.fusions.model)
            try:
                check_size(map(Path, files or []))
                self.jobs.worker.submit(pipeline.run, files or [], [picture]).result()
            except FreeMEFError as error:
                raise gr.Error(html.escape(str(error)), print_exception=False) from None
            yield str(picture)  # Gradio copies it before the folder is removed

    def _fusion(self, request: Message, choices: Choices) -> Fusion:
        recipe, owner = choices.recipe(choices.shown), (request["tab"], request["want"])
        if fusion := self.fusions.kept(recipe):
            self.jobs.cancel(owner)
            return fusion

        def show(early: ExposureStack | Result) -> None:
            if isinstance(early, Result):
                picture = tone_map(early, choices.look_for(choices.shown, early.size), dtype=np.uint8)
            else:
                picture = as_shot(early.frames[early.reference], early.previews[early.reference])
            self.drafts[request["tab"]] = _url(picture)

        def work(progress: Progress) -> Fusion:
            try:
                return self.fusions.made(recipe, progress, show=show)
            finally:
                self.drafts.pop(request["tab"], None)

        made: Fusion = self.jobs.result(owner, recipe, work)
        return made


@lru_cache(MAX_FILES)
def _thumbnail(file: Path) -> str:
    """Empty for a damaged file. It must still be listed, so that it can be removed."""
    try:
        return _small(read_thumbnail(read_header(file), THUMBNAIL_SIDE))
    except FreeMEFError:
        return ""


def _small(pixels: np.ndarray) -> str:
    small = cv2.resize(pixels, fitted(pixels.shape, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)
    return _url(np.rint(unit_values(small) * 255).astype(np.uint8))


def _url(picture: np.ndarray) -> str:
    """A uint8 picture as a data URL, so that no preview is ever left on the disk."""
    Image.fromarray(picture).save(encoded := io.BytesIO(), "JPEG", quality=PREVIEW_QUALITY, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode()

"""What the editor shows without a run: a bracket's thumbnails, and Tone Map's picture as its sliders move."""

import asyncio
import base64
import io
from collections.abc import Awaitable, Callable
from functools import lru_cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import cv2
import numpy as np
from aiohttp import web  # type: ignore[import-not-found,unused-ignore]
from PIL import Image
from server import PromptServer  # type: ignore[import-not-found]

import freemef_core
from freemef_core.base.errors import FreeMEFError
from freemef_core.base.look import Look
from freemef_core.base.rows import from_widgets
from freemef_core.files.formats import MAX_FRAMES

from . import folders, messages
from .load_exposure_stack import listed_frames

THUMBNAIL_SIDE, PREVIEW_SIDE, JPEG_QUALITY = 240, 720, 90
MAX_REMEMBERED = 16  # results, of about 4 MB each

_remembered: dict[str, tuple["freemef_core.Result", dict[str, Any], np.ndarray | None]] = {}


def register_routes() -> None:
    PromptServer.instance.routes.post("/freemef/bracket")(_route(_bracket))
    PromptServer.instance.routes.post("/freemef/look")(_route(_look))


def remember(result: "freemef_core.Result", inputs: dict[str, Any], area: np.ndarray | None) -> str:
    """Keep a small copy of what went into Tone Map. Gives the key by which the editor asks for previews of it."""
    from freemef_core.previews import fitted

    small_area = None if area is None else cv2.resize(area, fitted(area.shape, PREVIEW_SIDE))
    _remembered[key := uuid4().hex] = result.preview.shrunk(PREVIEW_SIDE), inputs, small_area
    for old in list(_remembered)[:-MAX_REMEMBERED]:
        del _remembered[old]
    return key


def _route(answer: Callable[..., dict[str, Any]]) -> Callable[[web.Request], Awaitable[web.Response]]:
    """The request's JSON object gives the keywords. The work is done off the server's thread."""

    async def handle(request: web.Request) -> web.Response:
        try:
            return web.json_response(await asyncio.to_thread(answer, **await request.json()))
        except FreeMEFError as error:
            return web.json_response({"error": messages.reworded(str(error))})
        except (TypeError, ValueError, AttributeError) as error:
            raise web.HTTPBadRequest from error

    return handle


def _bracket(files: str, folder: str) -> dict[str, Any]:
    paths = listed_frames(files, folder)[0]
    if len(paths) > MAX_FRAMES:
        raise FreeMEFError(f"A bracket has at most {MAX_FRAMES} frames, not {len(paths)}. Use Fuse Folder for a shoot.")
    return {"frames": [{"line": line, **_frame(path, folders.fingerprint([path]))} for line, path in paths.items()]}


@lru_cache(maxsize=2 * MAX_FRAMES)
def _frame(path: Path, fingerprint: str) -> dict[str, Any]:
    from freemef_core.files.exif import exposure_stops
    from freemef_core.files.header import read_header
    from freemef_core.files.thumbnail import read_thumbnail
    from freemef_core.image.frame import unit_values
    from freemef_core.previews import fitted

    try:
        header = read_header(path)
        pixels = read_thumbnail(header, THUMBNAIL_SIDE)
    except FreeMEFError as error:
        return {"name": path.name, "error": messages.reworded(str(error)), "brightness": 0}
    small = unit_values(cv2.resize(pixels, fitted(pixels.shape, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA))
    return {
        "name": path.name,
        "picture": _data_url(cv2.convertScaleAbs(small, alpha=255)),
        "brightness": float(small.mean()),
        "exposure": exposure_stops(header.metadata),
    }


def _look(key: str, inputs: dict[str, Any] | None = None) -> dict[str, Any]:
    """The picture with these widgets' values over the last run's. With none, the reference's own exposure."""
    if (remembered := _remembered.get(key)) is None:
        raise FreeMEFError("This preview has expired. Change a value and run the workflow to get it back.")
    result, last, area = remembered
    look = Look("none") if inputs is None else Look(**from_widgets(Look.widgets(), last | inputs), area_mask=area)
    return {"picture": _data_url(freemef_core.tone_map(result, look, dtype="uint8", device="cpu"))}


def _data_url(picture: np.ndarray) -> str:
    Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=JPEG_QUALITY)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"

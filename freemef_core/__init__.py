"""FreeMEF: any number of exposures of one scene in, one clean picture out.

Names are imported on first use, so that `freemef --help` and ComfyUI's start-up do not wait for PyTorch and OpenCV.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .base.errors import FreeMEFError as FreeMEFError
    from .base.look import Look as Look
    from .base.options import Delivery as Delivery
    from .base.presets import Preset as Preset
    from .base.presets import read_preset as read_preset
    from .image.frame import ExposureStack as ExposureStack
    from .image.result import Result as Result
    from .models.storage import load_model as load_model
    from .pipeline import fuse as fuse
    from .pipeline import fuse_linear as fuse_linear
    from .sample import sample_paths as sample_paths
    from .stages.align import Fused as Fused
    from .stages.align import align_rssm as align_rssm
    from .stages.load import load_exposure_stack as load_exposure_stack
    from .stages.load import stack_images as stack_images
    from .stages.restore import guided_restore as guided_restore
    from .stages.save import save as save
    from .stages.tone import tone_map as tone_map

__version__ = "0.2.0"

_HOMES = {
    "Delivery": "base.options",
    "ExposureStack": "image.frame",
    "FreeMEFError": "base.errors",
    "Fused": "stages.align",
    "Look": "base.look",
    "Preset": "base.presets",
    "Result": "image.result",
    "align_rssm": "stages.align",
    "fuse": "pipeline",
    "fuse_linear": "pipeline",
    "guided_restore": "stages.restore",
    "load_exposure_stack": "stages.load",
    "load_model": "models.storage",
    "read_preset": "base.presets",
    "sample_paths": "sample",
    "save": "stages.save",
    "stack_images": "stages.load",
    "tone_map": "stages.tone",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)

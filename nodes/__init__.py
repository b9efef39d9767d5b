"""The ComfyUI nodes. Each converts its inputs, calls one stage of the core and converts back.

Saved workflows hold widget values by position and links by slot, so new inputs and outputs go last.
"""

from comfy_api.latest import ComfyExtension, io

from .align_rssm import AlignRSSM
from .guided_restore import GuidedRestore
from .host import register_model_folder
from .load_exposure_stack import LoadExposureStack
from .tone_map import ToneMap


class Extension(ComfyExtension):
    async def on_load(self) -> None:
        register_model_folder()

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [LoadExposureStack, AlignRSSM, GuidedRestore, ToneMap]

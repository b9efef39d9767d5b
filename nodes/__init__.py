"""The ComfyUI nodes. Each converts its inputs, calls one stage of the core and converts back.

Saved workflows hold widget values by position and links by slot, so new inputs and outputs go last.
"""

from comfy_api.latest import ComfyExtension, io

from .align_rssm import AlignRSSM
from .folders import register_model_folder
from .fuse_folder import FuseFolder
from .guided_restore import GuidedRestore
from .live import register_routes
from .load_exposure_stack import LoadExposureStack
from .put_edit_back import PutEditBack
from .save_picture import SavePicture
from .stack_from_images import StackFromImages
from .tone_map import ToneMap


class Extension(ComfyExtension):
    async def on_load(self) -> None:
        register_model_folder()
        register_routes()

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [
            LoadExposureStack,
            StackFromImages,
            AlignRSSM,
            GuidedRestore,
            ToneMap,
            PutEditBack,
            SavePicture,
            FuseFolder,
        ]

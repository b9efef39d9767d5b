"""The paper's network: display-encoded frames in, a finished picture out, at full size."""

import re
from collections.abc import Iterable, Mapping
from itertools import count

from torch import Tensor, nn

from ...base.progress import Progress, silent
from ...device.tiles import in_tiles
from ..layers.basic import FeatureExtraction, conv
from ..layers.guided_block import GuidedBlock
from ..layers.rssm import RSSM
from ..layers.unet import GuidedUNet


class PictureNetwork(nn.Module):
    """Frames are (b, 3, h, w) in 0..1, with h and w multiples of `MULTIPLE`.

    `as_released` picks the authors' released network over the paper's description of it.
    """

    MULTIPLE = 8

    def __init__(self, as_released: bool) -> None:
        super().__init__()
        self.reference_fem = FeatureExtraction(3, 32)
        self.support_fem = FeatureExtraction(3, 32) if as_released else None
        self.rssm = RSSM(32, inner=64, states=16, rank=4, prompts=0 if as_released else 64, reach=None)
        self.embed = conv(3, 32)
        self.unet = GuidedUNet(32, heads=(1, 2, 4, 8), depth=2, expansion=2.66, as_released=as_released)
        self.output = conv(64 if as_released else 32, 3)
        # Start as the identity, with the deformable taps in their places.
        for parameter in (self.output.weight, *self.rssm.align.offsets[-1].parameters()):
            nn.init.zeros_(parameter)

    def fuse(self, reference: Tensor, supports: Iterable[Tensor]) -> Tensor:
        """The state after all supports, which go in dark to bright."""
        state = in_tiles(self.reference_fem, reference, halo=2)
        for support in supports:
            state = self.rssm(in_tiles(self.support_fem or self.reference_fem, support, halo=2), state)[1]
        return state

    def restore(self, reference: Tensor, state: Tensor, progress: Progress = silent) -> Tensor:
        """The picture, not yet clamped."""
        done, blocks = count(), sum(isinstance(module, GuidedBlock) for module in self.modules())
        # Calling the module itself would keep its arguments in memory to the end.
        features = self.unet.forward(self.embed(reference), state, lambda: progress(next(done) / blocks))
        return reference + in_tiles(self.output, features, halo=1)


# The authors' tensor names, as patterns, and ours. Each applies in turn.
_RENAMES = {
    r"^fem": "reference_fem",
    r"^recurrent_fusion\.fem": "support_fem",
    r"^recurrent_fusion": "rssm",
    r"offset_conv": "offsets",
    r"dcn": "taps",
    r"\.ssm\.ssm\.|\.ssm\.": ".ase.",
    r"in_proj": "expand",
    r"conv2d": "mix",
    r"x_proj_": "select.",
    r"dt_projs_": "step.",
    r"A_logs": "log_rates",
    r"Ds": "skip",
    r"out_proj": "contract",
    r"\.fuse\.": ".candidate.",
    r"gate\.0": "gate",
    r"^G\.patch_embed\.proj": "embed",
    r"^G\.output": "output",
    r"^G\.": "unet.",
    r"\.body": "",
    r"latent": "encoders.3",
    **{f"encoder_level{i + 1}": f"encoders.{i}" for i in range(3)},
    **{f"decoder_level{i + 1}": f"decoders.{i}" for i in range(3)},
    **{f"reduce_chan_level{i + 1}": f"reduce.{i}" for i in range(3)},
    **{f"down{i + 1}_{i + 2}": f"down.{i}" for i in range(3)},
    **{f"up{i + 2}_{i + 1}": f"up.{i}" for i in range(3)},
    r"fused_down": "guide_down",
    r"kv_norm": "guide_norm",
    r"norm1": "eaha_norm",
    r"norm2": "affn_norm",
    r"attn": "eaha",
    r"\.ffn": ".affn",
    r"extremity_dwconv": "extremity",
    r"q_base": "base_query",
    r"q_ref": "guide_query",
    r"kv_": "key_value_",
    r"project_in": "expand.0",
    r"\.dwconv": ".expand.1",
    r"project_out": "out",
    r"_proj": ".0",
    r"_dwconv": ".1",
    r"affine_predictor\.1": "affine.0",
    r"affine_predictor\.3": "affine.2",
}


def from_authors_layout(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The authors' tensors under our names and in our shapes."""
    converted = {}
    for name, tensor in tensors.items():
        if re.search(r"ssm\.(in|out)_proj\.weight", name):
            tensor = tensor[..., None, None]
        elif re.search(r"x_proj_|dt_projs_", name):
            tensor = tensor.squeeze(0)
        for pattern, ours in _RENAMES.items():
            name = re.sub(pattern, ours, name)
        converted[name] = tensor
    return converted

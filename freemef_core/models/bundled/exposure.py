"""A piece of one aligned frame as tensors, and the composite that frames are compared with.

Maps are shaped (b, c, h, w), and numbers per frame (b, 1, 1, 1). Light is a frame's own; radiance is light over gain.
A level is the channel that is nearest to clipping, over its clipping level.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ...device.channels import strongest, weakest

MAX_LEVEL = 1.3  # about the most that a JPEG reaches, and so the most that the network knows
NOISE_FLOOR = 0.01  # added to levels before their square roots are compared
NEARLY_CLIPPED = 0.9, 1.0  # the levels over which a pixel turns from a measurement into a lower bound
PALE = 0.4, 0.7  # the levels of its weakest channel over which a clipped pixel has lost its colour too
CONSISTENT = 0.7, 0.9  # the shares of a lower bound over which a darker frame comes to agree with it
# A support shows another moment, when clouds and leaves were elsewhere. If its full range were held against the darker
# frames, what it clips would be left as flat patches. So the composite takes it only up to this level.
SUPPORT_RANGE = 0.4


def ramp(x: Tensor, low: float, high: float) -> Tensor:
    """0 at `low`, changing evenly to 1 at `high`, and level beyond them."""
    return x.sub(low).mul_(1 / (high - low)).clamp_(0, 1)


@dataclass(frozen=True, eq=False)
class Exposure:
    light: Tensor  # 3 channels
    level: Tensor
    clip: Tensor  # each channel's clipping level, (b, 3, 1, 1)
    gain: Tensor  # exposure over the reference's
    valid: Tensor | None = None  # 1 where the frame holds data

    @classmethod
    def of(cls, light: Tensor, clip: Tensor, gain: Tensor, valid: Tensor | None = None) -> "Exposure":
        return cls(light, strongest(light.detach() * (1 / clip)).clamp_(max=MAX_LEVEL), clip, gain, valid)

    def part(self, cut: Callable[[Tensor], Tensor]) -> "Exposure":
        valid = None if self.valid is None else cut(self.valid)
        return replace(self, light=cut(self.light), level=cut(self.level), valid=valid)

    def clipping(self) -> Tensor:
        """1 where a channel is clipped."""
        return ramp(self.level, *NEARLY_CLIPPED)

    def to_darker_scale(self) -> tuple[Tensor, Tensor]:
        """The factors that take this frame's light and the reference's to the scale of the darker of the two."""
        return (1 / self.gain).clamp(max=1), self.gain.clamp(max=1)


@dataclass(frozen=True, eq=False)
class Composite:
    """The reference, with what it clipped filled in from the nearest darker frames that are consistent with it.

    A clipped pixel is a lower bound on the light. A darker frame that shows less there shows something else, such as a
    passer-by or a lamp between two flickers, and is passed over. Each darker frame is compared with the composite of
    those before it, so it is checked even where the reference is blank.
    """

    radiance: Tensor  # 3 channels, each no higher than where it clipped
    level: Tensor  # on the reference's scale, so it goes above 1
    ceiling: Tensor  # the level above which each pixel is only a lower bound
    blank: Tensor  # 1 where the pixel says nothing except that it is at least this bright

    @classmethod
    def of(cls, reference: Exposure, is_clipped: bool = True) -> "Composite":
        """Without `is_clipped` it serves only for `difference`, which spares work where nothing is to be filled in."""
        if not is_clipped:
            ceiling = torch.ones_like(reference.gain)
            return cls(reference.light.detach(), reference.level, ceiling, torch.zeros_like(ceiling))
        blank = ramp(weakest(reference.light.detach()), *PALE).mul_(reference.clipping())
        return cls(
            reference.light.detach().minimum(reference.clip), reference.level, torch.ones_like(reference.gain), blank
        )

    def filled_from(self, frame: Exposure) -> "Composite":
        """With the next frame taken in. A frame that is no darker than the reference changes nothing."""
        level = frame.level * (1 / frame.gain)
        taken = ramp(level / self.ceiling, *CONSISTENT).mul_(self.blank).mul_(frame.gain < 1)
        if frame.valid is not None:
            taken.mul_(frame.valid)
        ceiling = self.ceiling.clamp(min=SUPPORT_RANGE / frame.gain)
        level = level.div_(ceiling).clamp_(max=1)
        radiance = (frame.light.detach() * (1 / frame.gain)).clamp_(min=self.radiance, max=frame.clip * ceiling)
        return Composite(
            torch.lerp(self.radiance, radiance, taken),
            torch.lerp(self.level, level * ceiling, taken),
            torch.lerp(self.ceiling, ceiling, taken),
            torch.addcmul(self.blank - taken, taken, ramp(level, *NEARLY_CLIPPED)),
        )

    def part(self, cut: Callable[[Tensor], Tensor]) -> "Composite":
        ceiling = cut(self.ceiling.expand_as(self.level))
        return replace(self, radiance=cut(self.radiance), level=cut(self.level), ceiling=ceiling, blank=cut(self.blank))

    def shared_range(self, frame: Exposure) -> tuple[Tensor, Tensor, Tensor]:
        """The factors that take the frame's levels and the composite's to the darker one's scale, and where the first
        of the two clips on that scale."""
        own, theirs = frame.to_darker_scale()
        return own, theirs, (self.ceiling * theirs).clamp_(max=own)

    def difference(self, frame: Exposure) -> Tensor:
        """The squared gap to a frame, up to the lower clipping level, in square roots, where shot noise is even."""
        own, theirs, ceiling = self.shared_range(frame)
        a = (frame.level * own).clamp_(max=ceiling).add_(NOISE_FLOOR).sqrt_()
        b = (self.level * theirs).clamp_(max=ceiling).add_(NOISE_FLOOR).sqrt_()
        return a.sub_(b).square_()

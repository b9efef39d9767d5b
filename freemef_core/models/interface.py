"""What the stages ask of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn

from ..alignment.bracket import Alignment
from ..base.progress import Progress
from ..device.compute import Compute
from ..image.frame import ExposureStack
from ..image.result import Result


class State(Protocol):
    """Whatever a model keeps between its two halves."""

    def to(self, device: torch.device, /) -> "State": ...


@dataclass(frozen=True, eq=False)
class Controls:
    """The user's say over the restoration."""

    deghost: float = 1
    denoise: float = 1
    mask: np.ndarray | None = None  # float32 at working size, 1 where only one frame is to be used
    mask_frame: int = 0  # that frame's place in the stack
    on_draft: Callable[[Result], object] | None = None  # gets a small result first, if the model can make one quickly


class Model(nn.Module, ABC):
    """A network together with the code that takes a bracket through it. Its weights are on `compute.device`."""

    @abstractmethod
    def memory_needed(self, pixels: int) -> int:
        """Roughly how many bytes it takes on the device, for frames of this many pixels."""

    def calibrate(self, stack: ExposureStack, alignments: Sequence[Alignment]) -> ExposureStack:
        """The stack as `encode` and `decode` are to get it, now that it is aligned."""
        return stack

    @abstractmethod
    def encode(
        self, stack: ExposureStack, alignments: Sequence[Alignment], compute: Compute, progress: Progress
    ) -> State:
        """Fold the frames into RSSM's state."""

    @abstractmethod
    def decode(
        self,
        stack: ExposureStack,
        alignments: Sequence[Alignment],
        state: Any,
        controls: Controls,
        compute: Compute,
        progress: Progress,
    ) -> Result:
        """The full-size result, from the state that `encode` gave."""

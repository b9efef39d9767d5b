"""The selective scan, in plain PyTorch."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ...device.memory import piece_size

CHUNK = 8
CPU_ELEMENTS = 2**20  # of the (l, n, d) tensors that one segment holds
BYTES_PER_ELEMENT = 32


def selective_scan(u: Tensor, dt: Tensor, rates: Tensor, b: Tensor, c: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    """Run `s = exp(-dt * rates) * s + dt * b * u` and `y = sum(c * s)` along l. Gives y and the last state.

    `u` and `dt` are (b, l, d); `b` and `c` are (b, l, n); `rates` is (n, d) and `state` is (b, n, d).
    Everything is float32 inside: a state that remembers many rows cannot live in half precision.
    """
    length = max(CHUNK, piece_size(u.device, CPU_ELEMENTS, BYTES_PER_ELEMENT) // state.numel())
    outputs = []
    for u_, dt_, b_, c_ in zip(*(x.float().split(length, 1) for x in (u, dt, b, c)), strict=True):
        # The floor keeps products of decays out of the denormal range, which CPUs handle slowly.
        decay = (dt_[:, :, None] * (rates / -math.log(2))).clamp_(min=-43).exp2_()
        states = _Recurrence.apply(decay, (dt_ * u_)[:, :, None] * b_[..., None], state)
        outputs.append((states * c_[..., None]).sum(2))
        state = states[:, -1]
    return torch.cat(outputs, 1), state


class _Recurrence(torch.autograd.Function):
    """`s[l] = decay[l] * s[l - 1] + push[l]`. Its gradient is the same recurrence, run backwards.

    When no gradient is needed, `push` is overwritten.
    """

    @staticmethod
    def forward(ctx: Any, decay: Tensor, push: Tensor, start: Tensor) -> Tensor:
        states = push.clone() if any(ctx.needs_input_grad) else push
        states[:, 0].addcmul_(decay[:, 0], start)
        states = _accumulate(decay, states)
        ctx.save_for_backward(decay, states, start)
        return states

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        decay, states, start = ctx.saved_tensors
        flowing = _accumulate(decay.flip(1).roll(1, 1), gradients[0].flip(1)).flip(1)
        return flowing * torch.cat([start[:, None], states[:, :-1]], 1), flowing, flowing[:, 0] * decay[:, 0]


def _accumulate(decay: Tensor, push: Tensor) -> Tensor:
    """The recurrence from a zero state, overwriting `push`.

    All chunks step together. One pass finds what each chunk adds, the same recurrence carries that
    across the chunks, and a second pass runs each chunk from its true start.
    """
    length = push.shape[1]
    if length > CHUNK and length % CHUNK:
        padding = (0, 0, 0, 0, 0, -length % CHUNK)
        return _accumulate(functional.pad(decay, padding), functional.pad(push, padding))[:, :length]
    decays, pushes = (x.unflatten(1, (-1, min(length, CHUNK))).unbind(2) for x in (decay, push))
    if length > CHUNK:
        kept, added = decays[0].clone(), pushes[0]
        for step_decay, step_push in zip(decays[1:], pushes[1:], strict=True):
            added = torch.addcmul(step_push, step_decay, added)
            kept.mul_(step_decay).clamp_(min=1e-18)
        pushes[0][:, 1:].addcmul_(decays[0][:, 1:], _accumulate(kept, added)[:, :-1])
    for i in range(1, len(pushes)):
        pushes[i].addcmul_(decays[i], pushes[i - 1])
    return push

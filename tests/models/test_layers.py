"""The clever layers, each beside a slow and obvious twin."""

import pytest
import torch
from torch.nn import functional

from freemef_core.device.enlarge import enlarge
from freemef_core.models.layers import scan
from freemef_core.models.layers.basic import conv
from freemef_core.models.layers.deformable import deformable_conv


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def scan_by_loop(u, dt, rates, b, c, state):
    outputs = []
    for i in range(u.shape[1]):
        decay = torch.exp(-dt[:, i, None] * rates)
        state = decay * state + (dt[:, i] * u[:, i])[:, None] * b[:, i, :, None]
        outputs.append((state * c[:, i, :, None]).sum(1))
    return torch.stack(outputs, 1), state


@pytest.mark.parametrize("length", [1, 7, 8, 65, 600])
def test_scan_and_its_gradients_match_the_loop(length, monkeypatch):
    monkeypatch.setattr(scan, "CPU_ELEMENTS", 6000)
    u, b, c, state = (
        torch.randn(2, length, 5),
        torch.randn(2, length, 3),
        torch.randn(2, length, 3),
        torch.randn(2, 3, 5),
    )
    inputs = [x.requires_grad_() for x in (u, torch.rand(2, length, 5), torch.randn(3, 5).exp(), b, c, state)]
    found = []
    for run in (scan.selective_scan, scan_by_loop):
        y, last = run(*inputs)
        found.append([y, last, *torch.autograd.grad(y.sin().sum() + last.sum(), inputs)])
    torch.testing.assert_close(*found, atol=2e-3, rtol=1e-3)


def test_deformable_convolution_with_whole_offsets_is_a_shifted_convolution():
    source, taps = torch.randn(1, 4, 12, 14), conv(4, 6, bias=True)
    offsets = torch.tensor([2.0, -1.0]).repeat(9).view(1, 18, 1, 1).expand(1, 18, 12, 14)
    expected = taps(functional.pad(source, (2, 2, 2, 2)))[:, :, 4:16, 1:15]
    torch.testing.assert_close(deformable_conv(source, offsets, taps), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("factor", [1, 2, 6, 7])
def test_a_band_of_an_enlargement_is_that_part_of_the_whole(factor):
    maps = torch.randn(1, 2, 9, 11)
    whole = functional.interpolate(maps, scale_factor=factor, mode="bilinear")
    for rows in (slice(0, 3), slice(3, 4), slice(4, 9 * factor)):
        torch.testing.assert_close(
            enlarge(maps, factor, rows, slice(3, 11 * factor)), whole[:, :, rows, 3:], atol=1e-5, rtol=0
        )

"""Run the merge over a whole bracket, box by box, and leave out the frames that would add nothing to a box."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from torch import Tensor

from ...alignment.aligned import AlignedFrame
from ...alignment.bracket import Alignment
from ...base.progress import Progress
from ...device.bands import Box, every, over_boxes, shrunk_box
from ...device.compute import Compute
from ...device.enlarge import enlarge
from ...image.frame import ExposureStack, Frame
from ...photometry.noise import measure_noise
from .exposure import NEARLY_CLIPPED, Exposure
from .merge import MIN_LOGIT, Weighting, lookup_tables, merge, merge_order, noise_tables

CELL = 132, 216  # the height and width of the cells in which a frame is used or left out, about
# A frame is left out of a cell if its share stays below this, over squares of this many of the network's pixels.
# That raises the noise by at most a twelfth, which is too little to draw the cell's edge.
MIN_SHARE, SHARE_WINDOW = 0.15, (5, 5)
FEATHER = 5, 5  # the square over which a frame's weight fades towards such a cell, lest its colour draw the edge

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Planes:
    """The merge's outputs, on the CPU."""

    radiance: np.ndarray  # (3, height, width), in the frames' primaries
    noise: np.ndarray | None  # see `Merged.noise`
    shares: np.ndarray  # (frames + 1, h, w) at working size: each frame's share, and then the share that is guessed
    valid: np.ndarray | None


def merged_bracket(
    stack: ExposureStack,
    alignments: Sequence[Alignment],
    weighting: Weighting,
    compute: Compute,
    progress: Progress,
) -> Planes:
    order, scale, size = merge_order(len(stack.frames), stack.reference), stack.scale, stack.size
    frames, small_fields = [], []
    for i, share in zip(order, [None, *weighting.flow_shares], strict=True):
        field = alignments[i].camera if share is None else _blended_field(alignments[i], share)
        frames.append(Reader(stack.frames[i], stack.stops[i], field, scale, compute))
        small_fields.append(field[::2, ::2] / 2)
    tables = _tables(stack, alignments, compute)
    small_cell = max(1, round(CELL[0] / (2 * scale))), max(1, round(CELL[1] / (2 * scale)))
    cell = 2 * scale * small_cell[0], 2 * scale * small_cell[1]
    needed = np.ones((len(order) - 1, -(-size[0] // cell[0]), -(-size[1] // cell[1])), bool)
    if scale > 1 and stack.supports and stack.frames[stack.reference].valid is None:
        needed = _needed(stack, small_fields, tables, weighting, small_cell, compute)
        weighting = _without_the_rest(weighting, needed, small_cell)
    del small_fields
    radiance = np.empty((3, *size), np.float32)
    noise = None if weighting.noise_gain is None else np.empty([-(-side // 2) for side in size], np.float32)
    shares = np.empty((len(order) + 1, *(-(-side // scale) for side in size)), np.float32)
    valid = None if stack.frames[stack.reference].valid is None else np.empty(size, np.uint8)

    def merge_box(box: Box) -> None:
        down, across = (slice(part.start // side, -(-part.stop // side)) for part, side in zip(box, cell, strict=True))
        supports = np.flatnonzero(needed[:, down, across].any((1, 2))).tolist()
        used, darker = [0, *(i + 1 for i in supports)], sum(i < stack.reference for i in supports)
        exposures = (frames[i].read(box) for i in used)
        merged = merge(weighting.only(supports), exposures, [tables[i] for i in used], 2 * scale, box, darker)
        grid = every(box, scale)
        found = merged.share.new_zeros(len(shares), *merged.share[grid].shape[2:])
        for i, weight in zip(used, merged.weights, strict=True):
            found[order[i]] = (weight[grid] * merged.share[grid])[0, 0]
        if valid is not None:
            torch.from_numpy(valid[box]).copy_(sum(merged.weights[1:], merged.weights[0])[0, 0] > 0)
        found[-1] = merged.guessed[grid][0, 0]
        torch.from_numpy(radiance[(..., *box)]).copy_(merged.radiance[0])
        torch.from_numpy(shares[(..., *shrunk_box(box, scale))]).copy_(found)
        if noise is not None and merged.noise is not None:
            torch.from_numpy(noise[shrunk_box(box, 2)]).copy_(merged.noise[0, 0])

    over_boxes(merge_box, size, cell, needed.transpose(1, 2, 0), compute.device, progress)
    return Planes(radiance, noise, shares, None if valid is None or valid.all() else valid)


class Reader:
    """One frame, under a field that is `scale` times smaller."""

    def __init__(self, frame: Frame, stop: float, field: np.ndarray, scale: int, compute: Compute) -> None:
        self.frame = AlignedFrame(frame, field, scale, compute.device)
        self.clip, self.gain = compute.tensor(frame.clip[:, None, None]), compute.number(2**stop)

    def read(self, box: Box) -> Exposure:
        light, valid = self.frame.read(box)
        return Exposure.of(light, self.clip, self.gain, valid)


def _tables(stack: ExposureStack, alignments: Sequence[Alignment], compute: Compute) -> list[Tensor]:
    noises = measure_noise(stack.frames, [alignment.camera for alignment in alignments], stack.scale)
    log.info("Noise of the reference: %s", noises[stack.reference])
    tables = torch.from_numpy(noise_tables(stack.frames, noises)[:, None]).to(compute.device)
    gains = [compute.number(2**stop) for stop in stack.stops]
    order = merge_order(len(gains), stack.reference)
    return [lookup_tables(tables[i], gains[i], gains[0], i == stack.reference) for i in order]


def _blended_field(alignment: Alignment, flow_share: Tensor) -> np.ndarray:
    height, width = alignment.camera.shape[:2]
    share = enlarge(flow_share, 2, slice(0, height), slice(0, width))[0, 0].cpu().numpy()
    return alignment.camera + cv2.merge([share, share]) * (alignment.dense - alignment.camera)


def _needed(
    stack: ExposureStack,
    fields: Sequence[np.ndarray],
    tables: Sequence[Tensor],
    weighting: Weighting,
    cell: tuple[int, int],
    compute: Compute,
) -> np.ndarray:
    """For each support and cell, whether the support is used there. `fields` and `cell` are in the network's pixels.

    A merge at the network's size gives the shares. It misses small lights, so the darker frames are also used wherever
    the reference has a clipped pixel.
    """
    draft, order = stack.at_working_size(), merge_order(len(stack.frames), stack.reference)
    whole, exposures = shrunk_box((slice(0, draft.size[0]), slice(0, draft.size[1])), 2), []
    for i, field in zip(order, fields, strict=True):
        frame = draft.frames[i]
        valid = None if frame.valid is None else frame.valid[::2, ::2]
        frame = replace(frame, pixels=np.ascontiguousarray(frame.pixels[::2, ::2]), valid=valid)
        exposures.append(Reader(frame, stack.stops[i], field, 1, compute).read(whole))
    merged = merge(replace(weighting, noise_gain=None), exposures, tables, 1, whole, stack.reference)
    shares = [cv2.blur((weight * merged.share)[0, 0].cpu().numpy(), SHARE_WINDOW) for weight in merged.weights[1:]]

    reference, factor = stack.frames[stack.reference], 2 * stack.scale
    highest = reference.light(_peaks(reference.pixels, (factor * cell[0], factor * cell[1])))
    is_clipped = (highest > NEARLY_CLIPPED[0] * reference.clip[:, None, None]).any(0)
    needed = np.ones((len(shares), *is_clipped.shape), bool)
    for i, share in enumerate(shares):
        large = _peaks(share, cell) > MIN_SHARE  # it may lack a last sliver of cells, which rounding took away
        needed[i, : large.shape[0], : large.shape[1]] = large
    needed[: stack.reference] |= is_clipped
    return needed


def _peaks(picture: np.ndarray, cell: tuple[int, int]) -> np.ndarray:
    """Each cell's highest value."""
    rows = np.array([picture[top : top + cell[0]].max(0) for top in range(0, len(picture), cell[0])])
    return np.maximum.reduceat(rows, np.arange(0, rows.shape[1], cell[1]), 1)


def _without_the_rest(weighting: Weighting, needed: np.ndarray, cell: tuple[int, int]) -> Weighting:
    """With no weight for a frame where it is not needed, so that a device with larger boxes gives the same picture."""
    reference, *supports = weighting.logits
    rows, columns = (
        (np.arange(side) // step).clip(max=count - 1)
        for side, step, count in zip(reference.shape[2:], cell, needed.shape[1:], strict=True)
    )
    logits = [reference]
    for logit, cells in zip(supports, needed, strict=True):
        used = cells.take(rows, 0).take(columns, 1)
        change = np.where(used, 2 * cv2.log(cv2.blur(used.astype(np.float32), FEATHER)), 2 * MIN_LOGIT)
        logits.append(logit + torch.from_numpy(change).to(logit))
    return replace(weighting, logits=logits)

"""The corrections that a DNG asks of its reader (DNG 1.4, chapter 7): shading, vignetting, distortion, bad pixels.

Phones, drones and compact cameras leave these undone in their raw data. All but the bad pixels are applied here to the
demosaiced active area, a band of rows at a time.
"""

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from ...photometry.encoding import Coding

WARP_RECTILINEAR, WARP_FISHEYE, VIGNETTE, BAD_CONSTANT, BAD_LIST, TRIM, POLYNOMIAL, GAIN_MAP = 1, 2, 3, 4, 5, 6, 8, 9
_ROWS = 64
_MAX_GAIN = 64  # six stops; a file that asks for more is damaged
_MIN_VIGNETTING = 1.02  # a lower peak gain only evens out the two greens of a mosaic
_MAX_BAD_AREA = 10_000_000  # photosites; likewise

Size = tuple[int, int]  # height and width
_Ends = tuple[float, float]
_EVERYWHERE = -math.inf, math.inf


@dataclass(frozen=True)
class Gain:
    """A factor that varies over the picture."""

    at: Callable[[np.ndarray, Size], np.ndarray]  # for some rows of a picture of a size: float32 (rows, width)
    colours: tuple[int, ...]  # that it applies to
    peak: float


@dataclass(frozen=True)
class Warp:
    """A lens's distortion."""

    # For some rows of a picture of a size: the x and y that each pixel is taken from, for all colours or for each.
    sources: Callable[[np.ndarray, Size], list[tuple[np.ndarray, np.ndarray]]]
    moves_green: bool = True  # if not, it corrects chromatic aberration alone


@dataclass
class Corrections:
    """A DNG's opcodes, in order."""

    steps: list[Gain | Warp] = field(default_factory=list)
    bad_places: list[np.ndarray] = field(default_factory=list)  # (n, 2) rows and columns of the whole raw image
    bad_values: list[int] = field(default_factory=list)  # that mark a photosite as bad

    @property
    def peak(self) -> float:
        """No pixel's gain is above this."""
        gains = [step for step in self.steps if isinstance(step, Gain)]
        return max(1.0, *(math.prod(gain.peak for gain in gains if c in gain.colours) for c in range(3)))

    @property
    def has_distortion(self) -> bool:
        return any(isinstance(step, Warp) and step.moves_green for step in self.steps)

    @property
    def has_vignetting(self) -> bool:
        """Gains that leave green as it is correct only a tint."""
        return any(isinstance(step, Gain) and 1 in step.colours and step.peak > _MIN_VIGNETTING for step in self.steps)

    def add(self, opcode: int, body: bytes, cell: np.ndarray | None, is_grey: bool) -> bool:
        """Take in one opcode, and say whether it is known. `cell` is the mosaic's pattern if it acts on a mosaic."""
        if opcode == GAIN_MAP:
            self.steps += _gain_maps(body, cell, is_grey)
        elif opcode == VIGNETTE:
            self.steps.append(_vignette(body))
        elif opcode in (WARP_RECTILINEAR, WARP_FISHEYE):
            self.steps.append(_warp(body, opcode == WARP_FISHEYE))
        elif opcode == BAD_CONSTANT:
            self.bad_values.append(int.from_bytes(body[:4], "big"))
        elif opcode == BAD_LIST:
            self.bad_places += _bad_places(body)
        else:
            return opcode == TRIM  # the default crop, which is applied, lies inside it
        return True

    def apply(self, pixels: np.ndarray, coding: Coding, headroom: float) -> np.ndarray:
        """Correct (height, width, 3) codes, and divide their light by `headroom`, which is at least `peak`."""
        if self.peak > _MAX_GAIN:
            raise OSError("its lens correction is out of range")
        # Gains wait for the next warp or the end, so that a run of them takes one pass over the picture.
        gains, scale = [], 1 / headroom
        for step in self.steps:
            if isinstance(step, Gain):
                gains.append(step)
                continue
            if gains:
                _amplify(pixels, gains, scale, coding)
                gains, scale = [], 1
            pixels = _warped(pixels, step)
        if gains or scale != 1:
            _amplify(pixels, gains, scale, coding)
        return pixels

    def warped(self, valid: np.ndarray) -> np.ndarray:
        """Where (height, width) uint8 `valid` is 1 once the picture is corrected: only where all its colours are."""
        for step in self.steps:
            if isinstance(step, Warp):
                valid = _warped(cv2.merge([valid] * 3), step).min(2).clip(0, 1)
        return valid


def opcodes(data: bytes) -> Iterator[tuple[int, bool, bytes]]:
    """Each opcode of a list: its number, whether a reader may skip it, and its parameters."""
    place = 4
    for _ in range(int.from_bytes(data[:4], "big")):
        opcode, _version, flags, length = struct.unpack_from(">4I", data, place)
        yield opcode, bool(flags & 1), data[place + 16 : place + 16 + length]
        place += 16 + length


def _bad_places(body: bytes) -> list[np.ndarray]:
    """After the mosaic's phase and two counts come single photosites, then boxes such as whole columns."""
    values = np.frombuffer(body, ">u4").astype(np.int64)
    points, boxes = values[3 : 3 + 2 * values[1]].reshape(-1, 2), values[3 + 2 * values[1] :].reshape(-1, 4)
    if np.abs(boxes[:, 2:] - boxes[:, :2]).prod(1, float).sum() > _MAX_BAD_AREA:
        raise OSError("its list of bad pixels is out of range")
    return [points, *(np.mgrid[top:bottom, left:right].reshape(2, -1).T for top, left, bottom, right in boxes)]


def _gain_maps(body: bytes, cell: np.ndarray | None, is_grey: bool) -> Iterator[Gain]:
    """A grid of gains, for some planes or some photosites of a mosaic, within a box."""
    layout = struct.Struct(">10I4dI")
    top, left, bottom, right, plane, planes, *pitch, down, across, dy, dx, y0, x0, depth = layout.unpack_from(body)
    grids = np.frombuffer(body, ">f4", down * across * depth, layout.size).reshape(down, across, depth)

    def gain(grid: np.ndarray, colours: tuple[int, ...]) -> Gain:
        return gain_of_grid(grid, colours, (y0, x0), (dy, dx), (top - pitch[0], bottom), (left - pitch[1], right))

    if is_grey:
        yield gain(grids[..., 0] ** (1 / (pitch[0] * pitch[1])), (0, 1, 2))
    elif cell is None:
        for colour in range(plane, min(plane + planes, 3)):
            yield gain(grids[..., min(colour - plane, depth - 1)], (colour,))
    else:
        # A colour takes the geometric mean of the gains of its photosites, such as of a Bayer mosaic's two greens.
        tiled = np.tile(cell, pitch)
        chosen = tiled[top % pitch[0] :: pitch[0], left % pitch[1] :: pitch[1]]
        for colour in np.unique(chosen).tolist():
            yield gain(grids[..., 0] ** ((chosen == colour).sum() / (tiled == colour).sum()), (colour,))


def gain_of_grid(
    grid: np.ndarray,
    colours: tuple[int, ...],
    origin: tuple[float, float],
    spacing: tuple[float, float],
    row_ends: _Ends = _EVERYWHERE,
    column_ends: _Ends = _EVERYWHERE,
) -> Gain:
    """Interpolate a grid whose origin and spacing are shares of the picture's height and width."""
    lines: dict[int, np.ndarray] = {}  # the grid's rows less 1, at each width that is asked for

    def at(rows: np.ndarray, size: Size) -> np.ndarray:
        if size[1] not in lines:
            columns = _tent(np.arange(size[1]), size[1], origin[1], spacing[1], grid.shape[1], column_ends)
            lines[size[1]] = (grid - 1).astype(np.float32) @ columns.T
        return np.asarray(1 + _tent(rows, size[0], origin[0], spacing[0], len(grid), row_ends) @ lines[size[1]])

    return Gain(at, colours, max(float(grid.max()), 1))


def _tent(places: np.ndarray, side: int, origin: float, spacing: float, points: int, ends: _Ends) -> np.ndarray:
    """The weights of linear interpolation, shaped (places, points). They are 0 but strictly between the two ends."""
    position = (((places + 0.5) / side - origin) / (spacing or 1)).clip(0, points - 1)
    inside = (places > ends[0]) & (places < ends[1] + 1)
    return np.asarray((1 - np.abs(position[:, None] - np.arange(points))).clip(0) * inside[:, None], np.float32)


def _vignette(body: bytes) -> Gain:
    """A polynomial in the squared distance from the optical centre."""
    *terms, centre_x, centre_y = struct.unpack(">7d", body)
    polynomial = np.array([*terms[::-1], 1], np.float32)

    def at(rows: np.ndarray, size: Size) -> np.ndarray:
        x, y, _ = _from_centre(rows, size, (centre_x, centre_y))
        return np.asarray(np.polyval(polynomial, x * x + y * y))

    return Gain(at, (0, 1, 2), float(np.polyval(polynomial, np.linspace(0, 1, 256)).max()))


def _from_centre(rows: np.ndarray, size: Size, centre: tuple[float, float]) -> tuple[np.ndarray, np.ndarray, float]:
    """x as a row and y as a column, in units of the distance to the farthest corner; and that distance in pixels."""
    last_y, last_x = size[0] - 1, size[1] - 1
    radius = float(np.hypot(max(centre[0], 1 - centre[0]) * last_x, max(centre[1], 1 - centre[1]) * last_y))
    x, y = np.arange(size[1]) - centre[0] * last_x, rows[:, None] - centre[1] * last_y
    return (x / radius).astype(np.float32), (y / radius).astype(np.float32), radius


def _amplify(pixels: np.ndarray, gains: Sequence[Gain], scale: float, coding: Coding) -> None:
    for top in range(0, len(pixels), _ROWS):
        band = pixels[top : top + _ROWS]
        light = coding.light(band) * np.float32(scale)
        for gain in gains:
            factor = gain.at(np.arange(top, top + len(band)), pixels.shape[:2])
            for colour in gain.colours:
                light[colour] *= factor
        band[:] = cv2.merge(list(coding.codes(light)))


def _warped(pixels: np.ndarray, warp: Warp) -> np.ndarray:
    size, warped = pixels.shape[:2], np.empty_like(pixels)
    planes = cv2.split(pixels) if len(warp.sources(np.arange(1), size)) > 1 else [pixels]
    for top in range(0, len(pixels), _ROWS):
        sources = warp.sources(np.arange(top, min(top + _ROWS, size[0])), size)
        bands = [
            cv2.remap(plane, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
            for plane, (x, y) in zip(planes, sources, strict=True)
        ]
        warped[top : top + _ROWS] = cv2.merge(bands)
    return warped


def _warp(body: bytes, is_fisheye: bool) -> Warp:
    """A row of coefficients for all colours or for each, and then the optical centre."""
    values, planes = np.frombuffer(body[4:], ">f8"), int.from_bytes(body[:4], "big")
    coefficients, centre = values[:-2].reshape(planes, -1).astype(np.float32), (float(values[-2]), float(values[-1]))

    def sources(rows: np.ndarray, size: Size) -> list[tuple[np.ndarray, np.ndarray]]:
        x, y, radius = _from_centre(rows, size, centre)
        moved = (_fisheye(x, y, terms) if is_fisheye else _rectilinear(x, y, terms) for terms in coefficients)
        return [((to_x - x[0]) * radius, (to_y - y[0]) * radius + int(rows[0])) for to_x, to_y in moved]

    return Warp(sources, is_fisheye or bool(coefficients[planes // 2, 1:].any()))


def _rectilinear(x: np.ndarray, y: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Brown's model: four radial terms and two tangential ones."""
    squared, (down, across) = x * x + y * y, terms[4:]
    scale = np.polyval(terms[3::-1], squared) + 2 * (down * y + across * x)
    return x * scale + across * squared, y * scale + down * squared


def _fisheye(x: np.ndarray, y: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distance from the centre is an odd polynomial in the angle from the axis."""
    distance = np.hypot(x, y).clip(min=1e-6)
    angle = np.arctan(distance)
    scale = np.polyval(terms[::-1], angle * angle) * angle / distance
    return x * scale, y * scale

"""Resampling, smoothing and outlines on the GPU, for their namesakes in this package."""

import numpy as np

from varseg._backend.cuda import launch
from varseg._backend.device import beside, ndimage_for, to_host
from varseg._backend.warps import WARP, lanes, threads, warps
from varseg._core.contours import crossing, link, next_crack
from varseg._core.filters import LAWS
from varseg._core.grid import tent
from varseg._core.types import Array, Doubles, Floats, Pair

_SIDES = (0, -1), (0, 1), (-1, 0), (1, 0)


def resample(block: Array, origin: Pair, step: Pair, planes: Floats) -> None:
    channels, rows, cols = planes.shape
    lines = np.empty((rows, block.shape[1]), np.float32, like=block)
    launch(_sum_tents, rows, lines, block, *tent(origin[0], step[0], rows, len(block)))
    across = [
        beside(part, block) for part in tent(origin[1], step[1], cols, lines.shape[1] // channels)
    ]
    for channel in range(channels):
        launch(_sum_tents, cols, planes[channel].T, lines[:, channel::channels].T, *across)


def correlate(plane: Floats, down: Floats, across: Floats, stride: int = 1) -> Floats:
    plane = plane.astype(np.float32, copy=False)
    for axis, taps in enumerate((down, across)):
        spread = np.zeros(stride * (len(taps) - 1) + 1, np.float32)
        spread[::stride] = taps
        plane = ndimage_for(plane).correlate1d(plane, beside(spread, plane), axis, mode="nearest")
    return plane


def smooth(plane: Floats, stride: int = 1) -> Floats:
    return correlate(plane, LAWS["L"], LAWS["L"], stride)


def trace(field: Floats) -> tuple[Doubles, Array]:
    """Each crack finds its point and its successor. The CPU then only strings them together."""
    rows, cols = field.shape
    inside = np.pad(field > 0, 1)
    beyond = [inside[1 + dr : 1 + dr + rows, 1 + dc : 1 + dc + cols] for dr, dc in _SIDES]
    cracks = np.flatnonzero(inside[1:-1, 1:-1] & ~np.stack(beyond))
    points, successors = np.empty((len(cracks), 2), like=field), np.empty_like(cracks)
    launch(_follow, -(-len(cracks) // WARP), field, cracks, np.array(_SIDES), points, successors)
    return link(to_host(points), to_host(np.searchsorted(cracks, successors)))


def _sum_tents(out: Floats, source: Array, firsts: Array, weights: Floats) -> None:
    for i in warps(len(out)):
        for j in lanes(out.shape[1]):
            total = np.float32(0)
            for k in range(len(weights)):
                total += weights[k, i] * np.float32(source[firsts[i] + k, j])
            out[i, j] = total


def _follow(field: Floats, cracks: Array, sides: Array, points: Doubles, successors: Array) -> None:
    """A crack's number is its place in an array of (sides, rows, cols)."""
    rows, cols = field.shape
    for n in threads(len(cracks)):
        side, pixel = cracks[n] // (rows * cols), cracks[n] % (rows * cols)
        row, col, down, across = pixel // cols, pixel % cols, sides[side, 0], sides[side, 1]
        points[n, 0], points[n, 1] = crossing(field, row, col, down, across)
        row, col, down, across = next_crack(field, row, col, down, across)
        for side in range(len(sides)):
            if sides[side, 0] == down and sides[side, 1] == across:
                successors[n] = (side * rows + row) * cols + col

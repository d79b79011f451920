"""Sub-pixel outlines of the region where a field is positive (marching squares)."""

from itertools import pairwise

import numpy as np

from varseg._backend.device import portable
from varseg._backend.jit import helper, kernel
from varseg._core.types import Array, Doubles, Floats, Mask


def find_outlines(field: Floats) -> list[Doubles]:
    """Closed (n, 2) polygons whose last point repeats the first.

    Outer outlines turn from the row axis to the column axis, and holes the other way. An object
    that meets the frame is closed along the frame's edge, half a pixel past the last centres.
    """
    points, starts = trace(field)
    return [points[start:stop] for start, stop in pairwise(starts)]


@portable
def trace(field: Floats) -> tuple[Doubles, Array]:
    """`find_outlines` as one array of points, with where each outline starts and the last ends."""
    inside = field > 0
    # Every outline passes to the left of some object pixel.
    unvisited = inside.copy()
    unvisited[:, 1:] &= ~inside[:, :-1]
    seeds = np.flatnonzero(unvisited)
    tops = np.count_nonzero(inside[1:] > inside[:-1]) + np.count_nonzero(inside[0])
    points = np.empty((3 * len(seeds) + 2 * tops, 2))
    starts = np.zeros(len(seeds) + 1, np.int64)
    count = _walk(np.ascontiguousarray(field), seeds, unvisited, points, starts)
    return points[: starts[count]], starts[: count + 1]


@kernel
def link(points: Doubles, successors: Array) -> tuple[Doubles, Array]:
    """As `trace`, from the points of cracks that each name the next."""
    ordered, starts = np.empty((2 * len(points), 2)), np.zeros(len(points) + 1, np.int64)
    unvisited = np.ones(len(points), np.bool_)
    count = end = 0
    for first in range(len(points)):
        crack, more = first, unvisited[first]
        while more:
            ordered[end, 0], ordered[end, 1] = points[crack, 0], points[crack, 1]
            more, unvisited[crack] = unvisited[crack], False
            crack, end = successors[crack], end + 1
        if end > starts[count]:
            count += 1
            starts[count] = end
    return ordered[:end], starts[: count + 1]


@helper
def _value(field: Floats, row: int, col: int, mirror: float) -> float:
    within = min(row, col) >= 0 and row < field.shape[0] and col < field.shape[1]
    return float(field[row, col]) if within else -mirror


@helper
def crossing(field: Floats, row: int, col: int, down: int, across: int) -> tuple[float, float]:
    """Where the field is zero on a crack: between an object pixel and a neighbour outside."""
    here = float(field[row, col])
    reach = here / (here - _value(field, row + down, col + across, here))
    return row + reach * down, col + reach * across


@helper
def next_crack(
    field: Floats, row: int, col: int, down: int, across: int
) -> tuple[int, int, int, int]:
    here, next_row, next_col = float(field[row, col]), row - across, col + down
    beyond = _value(field, row + down, col + across, here)
    ahead = _value(field, next_row, next_col, here)
    diagonal = _value(field, next_row + down, next_col + across, here)
    # Products settle a saddle alike from either side.
    if diagonal > 0 and (ahead > 0 or here * diagonal > ahead * beyond):
        return next_row + down, next_col + across, across, -down
    if ahead > 0:
        return next_row, next_col, down, across
    return row, col, -across, down


@kernel
def _walk(field: Floats, seeds: Array, unvisited: Mask, points: Doubles, starts: Array) -> int:
    count = end = 0
    for seed in seeds:
        row, col = first_row, first_col = divmod(seed, field.shape[1])
        if not unvisited[row, col]:
            continue
        down, across = 0, -1
        while True:
            points[end, 0], points[end, 1] = crossing(field, row, col, down, across)
            end += 1
            if across == -1:
                if row == first_row and col == first_col and not unvisited[row, col]:
                    break
                unvisited[row, col] = False
            row, col, down, across = next_crack(field, row, col, down, across)
        count += 1
        starts[count] = end
    return count

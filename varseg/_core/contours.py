"""Sub-pixel outlines of the region where a field is positive (marching squares)."""

from itertools import pairwise

import numpy as np

from varseg._backend.jit import helper, kernel
from varseg._core.types import Array, Doubles, Floats, Mask


def find_outlines(field: Floats) -> list[Doubles]:
    """Closed (n, 2) polygons whose last point repeats the first.

    Outer outlines turn from the row axis to the column axis, and holes the other way. An object
    that meets the frame is closed along the frame's edge, half a pixel past the last centres.
    """
    points, starts = trace(field)
    return [points[start:stop] for start, stop in pairwise(starts)]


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


@helper
def _value(field: Floats, row: int, col: int, mirror: float) -> float:
    within = 0 <= row < field.shape[0] and 0 <= col < field.shape[1]
    return float(field[row, col]) if within else -mirror


@kernel
def _walk(field: Floats, seeds: Array, unvisited: Mask, points: Doubles, starts: Array) -> int:
    """Follow the cracks between object pixels (row, col) and their neighbours at (down, across)."""
    count = end = 0
    for seed in seeds:
        row, col = first_row, first_col = divmod(seed, field.shape[1])
        if not unvisited[row, col]:
            continue
        down, across = 0, -1
        while True:
            here = float(field[row, col])
            beyond = _value(field, row + down, col + across, here)
            reach = here / (here - beyond)
            points[end, 0], points[end, 1] = row + reach * down, col + reach * across
            end += 1
            if across == -1:
                if row == first_row and col == first_col and not unvisited[row, col]:
                    break
                unvisited[row, col] = False
            next_row, next_col = row - across, col + down
            ahead = _value(field, next_row, next_col, here)
            diagonal = _value(field, next_row + down, next_col + across, here)
            # Products settle a saddle alike from either side.
            if diagonal > 0 and (ahead > 0 or here * diagonal > ahead * beyond):
                row, col, down, across = next_row + down, next_col + across, across, -down
            elif ahead > 0:
                row, col = next_row, next_col
            else:
                down, across = -across, down
        count += 1
        starts[count] = end
    return count

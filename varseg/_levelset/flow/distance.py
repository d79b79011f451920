"""Sub-pixel redistancing. A level set is negative inside, and a distance within the band."""

import numpy as np

from varseg._backend.device import full, portable
from varseg._backend.jit import helper, kernel
from varseg._backend.scalar import f32
from varseg._core.contours import find_outlines
from varseg._core.types import Doubles, Floats

BAND = 4
"""Half the width of the narrow band."""

Segment = tuple[f32, f32, f32, f32]
"""From (row, col) to (row, col)."""


def redistance(level_set: Floats, band: int = BAND) -> Floats:
    """The signed distance to the zero level's segments, held within +-band."""
    outlines = find_outlines(-level_set)
    values = [np.zeros(len(outline)) for outline in outlines]
    distance, _ = extend(outlines, values, level_set, band)
    return np.where(level_set < 0, -distance, distance)


def extend(
    outlines: list[Doubles], values: list[Doubles], like: Floats, band: int = BAND
) -> tuple[Floats, Floats]:
    """In the band: the distance from the outlines, and the value at their nearest point.

    What runs along the frame's edge is no outline: the object goes on beyond it.
    """
    squared, nearest = full(like.shape, f32(band**2), like), full(like.shape, f32(0), like)
    for outline, own in zip(outlines, values, strict=True):
        _nearest_segments(
            squared, nearest, outline.astype(np.float32), own.astype(np.float32), band
        )
    return np.sqrt(squared), nearest


@portable
@kernel
def _nearest_segments(
    squared: Floats, nearest: Floats, points: Floats, values: Floats, band: int
) -> None:
    """Where a segment is closer than sqrt(squared), store that and the value at its first point."""
    rows, cols = squared.shape
    for n in range(len(points) - 1):
        r0, c0, r1, c1 = segment = points[n, 0], points[n, 1], points[n + 1, 0], points[n + 1, 1]
        if on_frame(segment, rows, cols):
            continue
        top, left, bottom, right = (
            int(min(r0, r1)),
            int(min(c0, c1)),
            int(max(r0, r1)),
            int(max(c0, c1)),
        )
        first_col, stop_col, value = max(left - band + 1, 0), min(right + band + 1, cols), values[n]
        for row in range(max(top - band + 1, 0), min(bottom + band + 1, rows)):
            for col in range(np.uint32(first_col), np.uint32(stop_col)):
                gap = squared_gap(segment, row, col)
                if gap < squared[row, col]:
                    squared[row, col], nearest[row, col] = gap, value


@helper
def on_frame(segment: Segment, rows: int, cols: int) -> bool:
    r0, c0, r1, c1 = segment
    return bool(min(r0, r1, c0, c1) < 0 or max(r0, r1) > rows - 1 or max(c0, c1) > cols - 1)


@helper
def squared_gap(segment: Segment, row: int, col: int) -> f32:
    r0, c0, r1, c1 = segment
    dr, dc, down, across = r1 - r0, c1 - c0, f32(row) - r0, f32(col) - c0
    inverse = f32(1) / (dr * dr + dc * dc + f32(1e-12))
    along = min(max((down * dr + across * dc) * inverse, f32(0)), f32(1))
    off_row, off_col = down - along * dr, across - along * dc
    return off_row * off_row + off_col * off_col

"""Sub-pixel redistancing. A level set is negative inside, and a distance within the band."""

import numpy as np

from varseg._backend.jit import kernel
from varseg._backend.scalar import f32
from varseg._core.contours import find_outlines
from varseg._core.types import Doubles, Floats

BAND = 4
"""Half the width of the narrow band."""


def redistance(level_set: Floats, band: int = BAND) -> Floats:
    """The signed distance to the zero level's segments, held within +-band."""
    outlines = find_outlines(-level_set)
    values = [np.zeros(len(outline)) for outline in outlines]
    distance, _ = extend(outlines, values, level_set.shape, band)
    return np.negative(distance, out=distance, where=level_set < 0)


def extend(
    outlines: list[Doubles], values: list[Doubles], shape: tuple[int, ...], band: int = BAND
) -> tuple[Floats, Floats]:
    """In the band: the distance from the outlines, and the value at their nearest point.

    What runs along the frame's edge is no outline: the object goes on beyond it.
    """
    squared, nearest = np.full(shape, band**2, np.float32), np.zeros(shape, np.float32)
    for outline, own in zip(outlines, values, strict=True):
        _nearest_segments(
            outline.astype(np.float32), own.astype(np.float32), band, squared, nearest
        )
    return np.sqrt(squared), nearest


@kernel
def _nearest_segments(
    points: Floats, values: Floats, band: int, squared: Floats, nearest: Floats
) -> None:
    """Where a segment is closer than sqrt(squared), store that and the value at its first point."""
    rows, cols = squared.shape
    for n in range(len(points) - 1):
        r0, c0, r1, c1 = points[n, 0], points[n, 1], points[n + 1, 0], points[n + 1, 1]
        top, left, bottom, right = min(r0, r1), min(c0, c1), max(r0, r1), max(c0, c1)
        if min(top, left) < 0 or bottom > rows - 1 or right > cols - 1:
            continue
        dr, dc = r1 - r0, c1 - c0
        inverse, value = f32(1) / (dr * dr + dc * dc + f32(1e-12)), values[n]
        first_col, stop_col = max(int(left) - band + 1, 0), min(int(right) + band + 1, cols)
        for row in range(max(int(top) - band + 1, 0), min(int(bottom) + band + 1, rows)):
            down = f32(row) - r0
            for col in range(np.uint32(first_col), np.uint32(stop_col)):
                across = f32(col) - c0
                along = min(max((down * dr + across * dc) * inverse, f32(0)), f32(1))
                off_row, off_col = down - along * dr, across - along * dc
                gap = off_row * off_row + off_col * off_col
                if gap < squared[row, col]:
                    squared[row, col], nearest[row, col] = gap, value

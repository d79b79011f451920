"""Cuts across the foreground from the notches where two outlines meet.

Long objects that lie abreast have no saddle in depth between them, but they do have notches.
"""

import numpy as np

from varseg._backend.jit import helper, kernel
from varseg._core.types import Array, Doubles, Floats, Mask
from varseg._field.instances.foreground import gaussian

_BLUR, _LONGEST_CUT = 0.25, 4.0  # In radii.
_REACH, _TIP_REACH = 5, 2  # In grid pixels.
_LEAST_COVER = 0.6  # The foreground's share around a tip. Along a straight edge it is under 0.5.
_LEAST_FACING = 0.5  # The product of two cosines.


def find_cuts(inside: Mask, radius: float) -> Mask:
    """Cut from the tip of each notch, towards a tip that faces it if there is one."""
    cover = gaussian(inside.astype(np.float32), _BLUR * radius)
    cover *= ~inside
    tips = _tips(inside, cover, np.flatnonzero(cover > _LEAST_COVER))
    return _cut(inside, tips, _LONGEST_CUT * radius)


@kernel
def _tips(inside: Mask, cover: Floats, candidates: Array) -> Doubles:
    """(n, 4), by rows: the row, column and heading of each local peak of `cover`.

    The heading is the unit vector away from the centroid of the nearby background.
    """
    rows, cols = inside.shape
    tips, count = np.empty((len(candidates), 4)), 0
    for pixel in candidates:
        row, col = pixel // cols, pixel % cols
        is_peak, down, across = True, 0, 0
        for i in range(max(row - _REACH, 0), min(row + _REACH + 1, rows)):
            for j in range(max(col - _REACH, 0), min(col + _REACH + 1, cols)):
                gap = (i - row) * (i - row) + (j - col) * (j - col)
                if not inside[i, j] and gap <= _REACH * (_REACH + 1):
                    is_peak &= gap > 2 * _TIP_REACH * _TIP_REACH or cover[i, j] <= cover[row, col]
                    down, across = down + row - i, across + col - j
        length = np.sqrt(down * down + across * across)
        if is_peak and length > 0:
            tip = tips[count]
            tip[0], tip[1], tip[2], tip[3] = row, col, down / length, across / length
            count += 1
    return tips[:count]


@kernel
def _cut(inside: Mask, tips: Doubles, length: float) -> Mask:
    """Aim at the tip within `length` that maximises facing^2 / distance, or else straight on."""
    cuts = np.zeros(inside.shape, np.bool_)
    first = 0
    for k in range(len(tips)):
        row, col, down, across, best = tips[k, 0], tips[k, 1], tips[k, 2], tips[k, 3], 0.0
        while tips[first, 0] < row - length:
            first += 1
        for other in range(first, len(tips)):
            dy, dx = tips[other, 0] - row, tips[other, 1] - col
            if dy > length:
                break
            distance = np.sqrt(dy * dy + dx * dx)
            if 0 < distance < length:
                ahead = (dy * tips[k, 2] + dx * tips[k, 3]) / distance
                facing = -ahead * (dy * tips[other, 2] + dx * tips[other, 3]) / distance
                if ahead > 0 and facing > _LEAST_FACING and facing * facing > best * distance:
                    down, across, best = dy, dx, facing * facing / distance
        _draw(cuts, inside, int(row), int(col), down, across, length)
    return cuts


@helper
def _draw(
    cuts: Mask, inside: Mask, row: int, col: int, down: float, across: float, length: float
) -> None:
    """Mark a line up to the background, by steps along the axes, which leave no diagonal gap."""
    i, j = row, col
    while (i - row) * (i - row) + (j - col) * (j - col) < length * length:
        if (abs(i - row) + 0.5) * abs(across) < (abs(j - col) + 0.5) * abs(down):
            i += 1 if down > 0 else -1
        else:
            j += 1 if across > 0 else -1
        if not (0 <= i < inside.shape[0] and 0 <= j < inside.shape[1] and inside[i, j]):
            return
        cuts[i, j] = True

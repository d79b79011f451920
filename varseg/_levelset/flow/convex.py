"""The automatic start: the global minimum of the energy without its curvature prior."""

from collections.abc import Callable

import numpy as np

from varseg._backend.device import portable
from varseg._backend.jit import kernel
from varseg._backend.scalar import f32
from varseg._backend.warps import lanes, warps
from varseg._core.types import Floats

_STEP = 0.35  # Just under 1 / sqrt(8), the limit of stability.


def relax(evidence: Floats, length_cost: Floats, num_iter: int) -> Floats:
    """Minimise the sum of length_cost |grad u| - evidence u over 0 <= u <= 1 (Chambolle and Pock).

    The frame's edge is free, so an object may run past it.
    """
    rows, cols = evidence.shape
    scale = length_cost.mean()  # The two step sizes suit a cost of about 1.
    gain, bound = evidence / scale, length_cost / scale
    u: Floats = np.clip(0.5 + gain, 0, 1)
    ahead = u.copy()
    down, across = np.zeros((2, rows + 1, cols + 1), np.float32, like=u)

    def step() -> None:
        _ascend(ahead, bound, down, across)
        _descend(gain, down, across, u, ahead)

    _repeat(u, step, num_iter)
    return u


@portable
def _repeat(state: Floats, step: Callable[[], None], count: int) -> None:
    for _ in range(count):
        step()


@portable
@kernel
def _ascend(ahead: Floats, bound: Floats, down: Floats, across: Floats) -> None:
    """p = p + step grad(ahead), cut to length `bound`. Pixel (i, j) has p[i + 1, j + 1]."""
    rows, cols = ahead.shape
    for row in warps(rows):
        here, below, limit = ahead[row], ahead[min(row + 1, rows - 1)], bound[row]
        p, q = down[row + 1], across[row + 1]
        for col in lanes(cols - 1):
            q[col + 1] += f32(_STEP) * (here[col + 1] - here[col])
        for col in lanes(cols):
            new_p, new_q = p[col + 1] + f32(_STEP) * (below[col] - here[col]), q[col + 1]
            shrink = limit[col] / max(np.sqrt(new_p * new_p + new_q * new_q), limit[col])
            p[col + 1], q[col + 1] = new_p * shrink, new_q * shrink


@portable
@kernel
def _descend(gain: Floats, down: Floats, across: Floats, u: Floats, ahead: Floats) -> None:
    """u' = clip(u + step (div p + gain), 0, 1), and ahead = 2 u' - u."""
    for row in warps(u.shape[0]):
        above, p, q = down[row], down[row + 1], across[row + 1]
        here, next_here, push = u[row], ahead[row], gain[row]
        for col in lanes(u.shape[1]):
            speed = p[col + 1] - above[col + 1] + q[col + 1] - q[col] + push[col]
            value = min(max(here[col] + f32(_STEP) * speed, f32(0)), f32(1))
            next_here[col], here[col] = value + value - here[col], value

"""Deformable registration by demons, from coarse to fine."""

import numpy as np

from varseg._backend.jit import kernel
from varseg._backend.scalar import f32
from varseg._core import filters
from varseg._core.types import Floats
from varseg._levelset.warping import pixel_positions, warp

_STEPS = 0, 6, 10
"""At full, half and quarter resolution."""
_NOISE = 0.01
_RATE = 2.0
_STIFFNESS = 2  # The octave at which each push, and then the whole flow, is blurred.


def pyramid(planes: Floats) -> list[Floats]:
    levels = [planes]
    for _ in _STEPS[1:]:
        halved = np.array([filters.smooth(plane)[::2, ::2] for plane in levels[-1]])
        levels.append(halved if min(halved.shape[1:]) >= 2 else halved.repeat(2, 1).repeat(2, 2))
    return levels


def register(target: list[Floats], source: Floats) -> Floats:
    """For each pixel of the target pyramid's base, the position in `source` that matches it."""
    flow = np.zeros((2, *target[-1].shape[1:]), np.float32)
    for fixed, moving, steps in reversed(list(zip(target, pyramid(source), _STEPS, strict=True))):
        rest = pixel_positions(fixed.shape[1:])
        flow = 2 * warp(flow, 0.5 * rest)
        for _ in range(steps):
            push = np.zeros_like(flow)
            _demons(fixed, warp(moving, rest + flow), f32(_NOISE), push)
            for along, pushed in zip(flow, push, strict=True):
                along += _RATE * filters.blur(pushed, _STIFFNESS)
                along[:] = filters.blur(along, _STIFFNESS)
    return rest + flow


@kernel
def _demons(fixed: Floats, moved: Floats, noise: f32, push: Floats) -> None:
    """push = sum of r g / (sum of (|g|^2 + r^2) + noise) over channels, inside a one-pixel border.

    r is fixed - moved, and g the mean of their gradients.
    """
    channels, rows, cols = fixed.shape
    norm = np.empty(cols, np.float32)
    for row in range(1, rows - 1):
        down, across = push[0, row], push[1, row]
        for col in range(cols):
            norm[col] = noise
        for k in range(channels):
            f, m = fixed[k], moved[k]
            f_up, f_here, f_down = f[row - 1], f[row], f[row + 1]
            m_up, m_here, m_down = m[row - 1], m[row], m[row + 1]
            for col in range(cols - 2):
                at = col + 1
                r = f_here[at] - m_here[at]
                g_down = (f_down[at] - f_up[at] + m_down[at] - m_up[at]) * f32(0.25)
                g_across = (f_here[at + 1] - f_here[col] + m_here[at + 1] - m_here[col]) * f32(0.25)
                down[at] += r * g_down
                across[at] += r * g_across
                norm[at] += g_down * g_down + g_across * g_across + r * r
        for col in range(cols):
            down[col] /= norm[col]
            across[col] /= norm[col]

"""Two diffusions of a level set in its band: the length term, and one along the outline."""

import numpy as np

from varseg._backend.device import portable
from varseg._backend.jit import helper, kernel
from varseg._backend.scalar import f32
from varseg._backend.warps import threads
from varseg._core import filters
from varseg._core.types import Array, Floats, Mask
from varseg._levelset.flow.distance import BAND

_NORMAL_DIFFUSIVITY = 0.01
TANGENTIAL_STEPS = 8
_TANGENTIAL_TIME_STEP = 0.45  # Stable up to 0.5.


def shorten(level_set: Floats, band: Mask, rate: Floats) -> Floats:
    """One step of d phi = div(rate grad phi) by additive operator splitting (AOS).

    On a distance function this is motion by curvature, weighted by `rate`.
    """
    across, down = level_set.copy(), level_set.T.copy()
    _solve_rows(across, band, rate, np.empty_like(across))
    _solve_rows(down, band.T.copy(), rate.T.copy(), np.empty_like(down))
    return (across + down.T) / 2


def diffuse_tangentially(level_set: Floats) -> Floats:
    """d phi = div(M grad phi) with M = t t' + 0.01 n n', which evens an outline without moving it.

    The normal n comes from a blurred copy. That of the level set itself would keep every ripple.
    """
    near = np.abs(level_set) < BAND - 1
    cells = np.flatnonzero(near[:-1, :-1] & near[1:, 1:])
    cells += cells // (level_set.shape[1] - 1)
    smooth = level_set.copy()
    guide, scratch = filters.blur(level_set, 2), np.empty((4, len(cells)), np.float32, like=smooth)
    _diffuse(smooth.ravel(), guide.ravel(), level_set.shape[1], cells, scratch)
    return smooth


@portable
@kernel
def _solve_rows(level_set: Floats, band: Mask, rate: Floats, scratch: Floats) -> None:
    """Solve (I - 2 d/dx rate d/dx) x = level_set on each run of band pixels; its ends reflect."""
    rows, cols = level_set.shape
    for row in threads(rows):
        x, active, g, carry = level_set[row], band[row], rate[row], scratch[row]
        first, before, last_carry, last_x = 0, f32(0), f32(0), f32(0)
        for col in range(cols):
            if not active[col]:
                first = col + 1
                continue
            ends = col == cols - 1 or not active[col + 1]
            after = f32(0) if ends else g[col] + g[col + 1]
            pivot = f32(1) / (f32(1) + after + before - before * last_carry)
            last_carry, last_x = after * pivot, (x[col] + before * last_x) * pivot
            carry[col], x[col], before = last_carry, last_x, after
            if ends:
                for back in range(col - 1, first - 1, -1):
                    x[back] += carry[back] * x[back + 1]


@portable
@kernel
def _diffuse(phi: Floats, guide: Floats, cols: int, cells: Array, scratch: Floats) -> None:
    """Explicit steps, with gradients taken along the diagonals of the 2 x 2 cells at `cells`."""
    normal_a, normal_b, flux_a, flux_b = scratch[0], scratch[1], scratch[2], scratch[3]
    for n in range(len(cells)):
        normal_a[n], normal_b[n] = cell_normal(guide, cells[n], cols)
    for _ in range(TANGENTIAL_STEPS):
        for n in range(len(cells)):
            flux_a[n], flux_b[n] = cell_flux(phi, cells[n], cols, (normal_a[n], normal_b[n]))
        for n in range(len(cells)):
            at = cells[n]
            phi[at] += flux_a[n]
            phi[at + cols + 1] -= flux_a[n]
            phi[at + 1] += flux_b[n]
            phi[at + cols] -= flux_b[n]


@helper
def cell_normal(guide: Floats, at: int, cols: int) -> tuple[f32, f32]:
    """Just short of unit length, which leaves a little diffusion along it."""
    a, b = _diagonal_slopes(guide, at, cols)
    unit = np.sqrt(f32(1 - _NORMAL_DIFFUSIVITY) / (a * a + b * b + f32(1e-12)))
    return a * unit, b * unit


@helper
def cell_flux(phi: Floats, at: int, cols: int, normal: tuple[f32, f32]) -> tuple[f32, f32]:
    a, b = _diagonal_slopes(phi, at, cols)
    along_normal, rate = a * normal[0] + b * normal[1], f32(_TANGENTIAL_TIME_STEP / 2)
    return rate * (a - along_normal * normal[0]), rate * (b - along_normal * normal[1])


@helper
def _diagonal_slopes(plane: Floats, at: int, cols: int) -> tuple[f32, f32]:
    return plane[at + cols + 1] - plane[at], plane[at + cols] - plane[at + 1]

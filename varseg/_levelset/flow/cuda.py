"""The flow's steps that the GPU takes in another order, for their namesakes in this package.

The CPU scatters from each segment or cell to its pixels. Here each pixel gathers, so none is
written twice.
"""

from collections.abc import Callable

import numpy as np

from varseg._backend.cuda import launch, recorded
from varseg._backend.warps import WARP, lanes, threads, warps
from varseg._core.types import Array, Floats
from varseg._levelset.flow.distance import on_frame, squared_gap
from varseg._levelset.flow.smoothing import TANGENTIAL_STEPS, cell_flux, cell_normal


def repeat(state: Floats, step: Callable[[], None], count: int) -> None:
    replay = recorded(step)
    for _ in range(count):
        replay()


def nearest_segments(
    squared: Floats, nearest: Floats, points: Floats, values: Floats, band: int
) -> None:
    launch(_nearest_segments, squared.size // WARP + 1, squared, nearest, points, values)


def diffuse(phi: Floats, guide: Floats, cols: int, cells: Array, scratch: Floats) -> None:
    flux = np.zeros((2, len(phi)), np.float32, like=phi)
    for _ in range(TANGENTIAL_STEPS):
        launch(_fluxes, len(cells) // WARP + 1, phi, guide, cols, cells, flux)
        launch(_gather, len(phi) // cols, phi.reshape(-1, cols), flux.reshape(2, -1, cols))


def _nearest_segments(squared: Floats, nearest: Floats, points: Floats, values: Floats) -> None:
    rows, cols = squared.shape
    for pixel in threads(squared.size):
        row, col = pixel // cols, pixel % cols
        for n in range(len(points) - 1):
            segment = points[n, 0], points[n, 1], points[n + 1, 0], points[n + 1, 1]
            gap = squared_gap(segment, row, col)
            if gap < squared[row, col] and not on_frame(segment, rows, cols):
                squared[row, col], nearest[row, col] = gap, values[n]


def _fluxes(phi: Floats, guide: Floats, cols: int, cells: Array, flux: Floats) -> None:
    for n in threads(len(cells)):
        at = cells[n]
        flux[0, at], flux[1, at] = cell_flux(phi, at, cols, cell_normal(guide, at, cols))


def _gather(phi: Floats, flux: Floats) -> None:
    for row in warps(len(phi)):
        for col in lanes(phi.shape[1]):
            phi[row, col] += flux[0, row, col]
            if col > 0:
                phi[row, col] += flux[1, row, col - 1]
            if row > 0:
                phi[row, col] -= flux[1, row - 1, col]
            if min(row, col) > 0:
                phi[row, col] -= flux[0, row - 1, col - 1]

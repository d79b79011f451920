"""Reading planes at moved positions. A pose is a 2 x 3 matrix that acts on (row, col, 1)."""

import numpy as np

from varseg._backend.jit import helper, kernel
from varseg._backend.scalar import f32
from varseg._core.types import Array, Doubles, Floats, Pair


def rotation(angle: float) -> Doubles:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def pose_between(source: Array | Pair, target: Array | Pair, matrix: Array) -> Doubles:
    """The pose with this linear part that takes the point `source` to `target`."""
    return np.column_stack([matrix, target - matrix @ source])


def inverted(pose: Array) -> Doubles:
    return pose_between(pose[:, 2], (0, 0), np.linalg.inv(pose[:, :2]))


def positions(pose: Array, shape: tuple[int, ...]) -> Floats:
    """(2, *shape): where the pose takes each pixel."""
    per_row, per_col, shift = pose.astype(np.float32).T[..., None, None]
    rows, cols = (np.arange(side, dtype=np.float32) for side in shape)
    return np.asarray((per_row * rows[:, None] + shift) + per_col * cols)


def pixel_positions(shape: tuple[int, ...]) -> Floats:
    return np.indices(shape, np.float32)


def moved(plane: Floats, pose: Array, shape: tuple[int, ...]) -> Floats:
    """A new plane, whose pixels read `plane` where the pose takes them."""
    return np.asarray(warp(plane[None], positions(pose, shape))[0])


def warp(planes: Floats, where: Floats) -> Floats:
    """Interpolate (channels, m, n) planes at (2, M, N) positions. Their edges repeat."""
    warped = np.empty((len(planes), *where.shape[1:]), np.float32)
    _warp(np.require(planes, np.float32, ["C", "W"]), np.ascontiguousarray(where), warped)
    return warped


@helper
def cell(position: f32, side: int) -> tuple[np.uint32, f32]:
    """The sample before a position on an axis of two or more, and the way on to the next."""
    held = min(position, f32(side - 1)) if position > 0 else f32(0)
    first = min(np.int32(held), np.int32(side - 2))
    return np.uint32(first), held - f32(first)


@helper
def bilinear(plane: Floats, row: np.uint32, down: f32, col: np.uint32, across: f32) -> f32:
    below, right = row + np.uint32(1), col + np.uint32(1)
    upper = plane[row, col] + across * (plane[row, right] - plane[row, col])
    lower = plane[below, col] + across * (plane[below, right] - plane[below, col])
    return f32(upper + down * (lower - upper))


@kernel
def _warp(planes: Floats, where: Floats, out: Floats) -> None:
    """out[c, i, j] = planes[c] at where[:, i, j]."""
    width = out.shape[2]
    rows, cols = np.empty(width, np.uint32), np.empty(width, np.uint32)
    downs, acrosses = np.empty(width, np.float32), np.empty(width, np.float32)
    for i in range(out.shape[1]):
        # Loops of their own, since these vectorise and the reading does not.
        _cells(where[0, i], planes.shape[1], rows, downs)
        _cells(where[1, i], planes.shape[2], cols, acrosses)
        for channel in range(len(planes)):
            plane, line = planes[channel], out[channel, i]
            for j in range(width):
                line[j] = bilinear(plane, rows[j], downs[j], cols[j], acrosses[j])


@helper
def _cells(positions: Floats, side: int, firsts: Array, fractions: Floats) -> None:
    for j in range(len(firsts)):
        firsts[j], fractions[j] = cell(positions[j], side)

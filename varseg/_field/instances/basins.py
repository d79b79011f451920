"""Cutting the foreground into more pieces than there are objects."""

import math

import numpy as np

from varseg._backend.jit import kernel
from varseg._backend.scalar import f32
from varseg._core.filters import smooth
from varseg._core.types import Array, Doubles, Floats
from varseg._field.instances.foreground import Foreground
from varseg._field.instances.notches import find_cuts

# Lengths are in radii.
_DEEPEST = 8.0  # A bound on the search keeps the time linear.
_EDGE_TROUGH = 0.3  # Lowers edges within the foreground, as between a dim and a bright object.
_TRENCH = 10.0
_POINT_REACH = 0.5  # How far a point may miss its object.


def depth_map(foreground: Foreground) -> Floats:
    """Each pixel's distance from the background, in radii. Objects continue beyond the frame."""
    depth = _distance(foreground.margin, math.ceil(_DEEPEST * foreground.radius))
    depth /= foreground.radius
    return depth


def find_basins(foreground: Foreground, depth: Floats) -> tuple[Array, int]:
    """Labels and their number: one for each summit of a relief of depth and brightness."""
    broad = np.maximum(foreground.broad, 0.05)
    relief = smooth(depth - _EDGE_TROUGH * foreground.steepness / np.maximum(broad, 0.3))
    relief += np.log(broad, out=broad)
    relief[find_cuts(depth > 0, foreground.radius)] -= _TRENCH
    return _climb(relief, depth)


def plant(labels: Array, count: int, points: Doubles, radius: float) -> tuple[int, Array]:
    """Give each point a basin of its own, sharing out by distance one that holds several.

    Returns the new number of labels, and each point's label, which is 0 if no object is near.
    """
    reach = math.ceil(_POINT_REACH * radius)
    offsets = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
    offsets = offsets[np.argsort(np.hypot(*offsets.T), kind="stable")]
    around = np.clip(np.rint(points).astype(int)[:, None] + offsets, 0, np.array(labels.shape) - 1)
    near = labels[around[..., 0], around[..., 1]]
    homes = near[np.arange(len(points)), (near > 0).argmax(axis=1)]
    order = np.argsort(homes, kind="stable")
    starts = np.searchsorted(homes[order], np.arange(count + 2))
    _share_out(labels, points, order, starts, count + 1)
    return count + len(points), np.where(homes > 0, count + 1 + np.arange(len(points)), 0)


@kernel
def _distance(margin: Floats, limit: int) -> Floats:
    """min over pixels q with margin <= 0 of |p - q|, up to `limit`: by columns, then by rows."""
    rows, cols = margin.shape
    distance = np.empty((rows, cols), np.float32)
    line = np.empty(cols, np.float32)
    for col in range(cols):
        line[col] = limit
    for row in range(rows):
        here, out = margin[row], distance[row]
        for col in range(cols):
            line[col] = out[col] = min(line[col] + f32(1), f32(limit)) if here[col] > 0 else f32(0)
    for row in range(rows - 1, -1, -1):
        out = distance[row]
        for col in range(cols):
            line[col] = min(line[col] + f32(1), out[col])
        for col in range(cols):
            if line[col] > 0:
                best, shift = line[col] * line[col], 1
                while shift * shift < best:
                    side = min(line[max(col - shift, 0)], line[min(col + shift, cols - 1)])
                    best = min(best, side * side + f32(shift * shift))
                    shift += 1
                out[col] = np.sqrt(best)
    return distance


@kernel
def _climb(relief: Floats, depth: Floats) -> tuple[Array, int]:
    """Label each pixel of positive depth by the summit that steepest ascent takes it to."""
    rows, cols = relief.shape
    # Until it is labelled, a pixel holds -1 - (the flat index of its next step).
    labels = np.zeros(rows * cols, np.int32)
    count = 0
    for row in range(rows):
        for col in range(cols):
            if depth[row, col] == 0:
                continue
            steepest, step = f32(0), -1
            for i in range(max(row - 1, 0), min(row + 2, rows)):
                for j in range(max(col - 1, 0), min(col + 2, cols)):
                    run = f32(1) if i == row or j == col else f32(0.70710678)
                    rise = (relief[i, j] - relief[row, col]) * run
                    if rise > steepest and depth[i, j] > 0:
                        steepest, step = rise, i * cols + j
            count += step < 0
            labels[row * cols + col] = count if step < 0 else -1 - step
    for start in range(rows * cols):
        summit = pixel = start
        while labels[summit] < 0:
            summit = -1 - labels[summit]
        while pixel != summit:
            step = -1 - labels[pixel]
            labels[pixel], pixel = labels[summit], step
    return labels.reshape(rows, cols), count


@kernel
def _share_out(labels: Array, points: Doubles, order: Array, starts: Array, first: int) -> None:
    """In basin b, label = first + the nearest of the points order[starts[b] : starts[b + 1]]."""
    for row in range(labels.shape[0]):
        for col in range(labels.shape[1]):
            basin, nearest = labels[row, col], np.inf
            for k in range(starts[basin], starts[basin + 1] if basin else 0):
                down, across = points[order[k], 0] - row, points[order[k], 1] - col
                if down * down + across * across < nearest:
                    labels[row, col], nearest = first + order[k], down * down + across * across

"""Putting the outlines in their final place, and drawing them at the image's resolution."""

import numpy as np

from varseg._backend.jit import helper, kernel
from varseg._core.types import Array, Doubles, Floats
from varseg._field.instances.foreground import Foreground
from varseg._field.instances.plane import is_own
from varseg._field.instances.regions import Edges, Members, bilinear, cell_of

# Lengths are in grid pixels.
_OFFSETS = np.arange(-3.0, 3.0)  # Along the outward normal.
_SHARP, _SOFT = 1.0, 1.3  # The widths of an edge's blur between which tightening fades out.
_PEAKING = 3  # The centroid of this power of the slopes marks their peak.
_FURTHEST = 1.5
_RIM = 1.9  # Nothing deeper is given up. At a whole number, rounding would decide.


def tighten(
    labels: Array, body: Members, edges: Edges, depth: Floats, foreground: Foreground
) -> None:
    """Lower the margin so that each sharp outline moves in to where it is steepest.

    The threshold is low, to take in the dim skirt of a domed or speckled object. That would make
    an object with a crisp edge too large.
    """
    brightness = _profiles(foreground.brightness, edges.points, edges.owners, edges.count, _OFFSETS)
    drops = np.maximum(-np.diff(brightness), 1e-6)
    # The steepest step of a Gaussian edge of width w takes 1 / (w sqrt(2 pi)) of its height.
    width = drops.sum(axis=1) / drops.max(axis=1) / np.sqrt(2 * np.pi)
    own_width = np.sqrt(np.maximum(width**2 - foreground.blur**2, 0))
    weights = drops**_PEAKING
    steepest = (weights * (_OFFSETS[1:] - 0.5)).sum(axis=1) / weights.sum(axis=1)
    inward = np.clip(-steepest, 0, _FURTHEST) * np.interp(own_width, (_SHARP, _SOFT), (1, 0))
    inside = _profiles(foreground.margin, edges.points, edges.owners, edges.count, np.array([-1.0]))
    lowering = inward * inside[:, 0].clip(0)

    rim = depth.take(body.pixels) * foreground.radius < _RIM
    # The pixels just outside sink too, as the outline is interpolated from both sides.
    outside, first = np.unique(edges.outside, return_index=True)
    pixels = np.concatenate([body.pixels[rim], outside])
    owners = np.concatenate([body.owners[rim], edges.owners[first]])
    foreground.margin.put(pixels, foreground.margin.take(pixels) - lowering[owners])
    labels.put(pixels[foreground.margin.take(pixels) <= 0], 0)


def drawn(labels: Array, foreground: Foreground, shape: tuple[int, ...]) -> Array:
    """The labels on the image's own pixels."""
    if is_own(foreground.grid, shape):
        return labels
    (down, across), (top, left) = foreground.grid.inverse
    rows, cols = top + down * np.arange(shape[0]), left + across * np.arange(shape[1])
    return _interpolate_labels(labels, foreground.margin, rows, cols)


@kernel
def _profiles(
    plane: Floats, points: Doubles, owners: Array, count: int, offsets: Doubles
) -> Doubles:
    """For each region and offset, the mean of plane(point + offset normal) over its edge."""
    means, counts = np.zeros((count, len(offsets))), np.zeros(count)
    for k in range(len(points)):
        own = owners[k]
        counts[own] += 1
        for i in range(len(offsets)):
            y, x = (
                points[k, 0] + offsets[i] * points[k, 2],
                points[k, 1] + offsets[i] * points[k, 3],
            )
            means[own, i] += (bilinear(plane, y, x) - means[own, i]) / counts[own]
    return means


@kernel
def _interpolate_labels(labels: Array, margin: Floats, rows: Doubles, cols: Doubles) -> Array:
    """Where the interpolated margin is positive, the label with the most bilinear weight."""
    fine = np.zeros((len(rows), len(cols)), np.int32)
    for i in range(len(rows)):
        row, down = cell_of(rows[i], labels.shape[0])
        for j in range(len(cols)):
            col, across = cell_of(cols[j], labels.shape[1])
            above, below = labels[row], labels[row + 1]
            corners = above[col], above[col + 1], below[col], below[col + 1]
            if corners[0] == corners[1] == corners[2] == corners[3]:
                fine[i, j] = corners[0]
            elif bilinear(margin, rows[i], cols[j]) > 0:
                fine[i, j] = _vote(corners, down, across)
    return fine


@helper
def _vote(corners: tuple[int, int, int, int], down: float, across: float) -> int:
    winner, most = 0, 0.0
    for label in corners:
        upper = (1 - across) * (corners[0] == label) + across * (corners[1] == label)
        lower = (1 - across) * (corners[2] == label) + across * (corners[3] == label)
        weight = upper + down * (lower - upper)
        if label > 0 and weight > most:
            winner, most = label, weight
    return winner

"""Each region's whole ellipse, fitted to the part of its outline that shows."""

import numpy as np

from varseg._backend.jit import kernel
from varseg._core.types import Array, Doubles, Floats
from varseg._field.direct.fit import fit_ellipses, matrix_root
from varseg._field.instances.regions import Edges, Members

_MAX_POINTS = 96
_TOLERANCES = ((1.0, 0.3), (0.3, 0.15))  # Wide and narrow, in radii, for each pass of the fit.
_LEAST_SHOWN = 0.3  # Of the outline. A shorter arc does not determine an ellipse.
_PLAUSIBLE_AREAS = 0.75, 4.0  # Of the ellipse, relative to its region.
_POINTS_PER_RADIUS = 8  # A circle crosses this many lines of the grid per pixel of its radius.


def fit_regions(body: Members, edges: Edges, num_cols: int) -> tuple[Doubles, Doubles]:
    """For each region, a pose (see `direct.fit`) and how well its edges support it, from 0 to 1.

    Seams, masked pixels and the frame give no edges, so the ellipse continues behind them. Where
    too little shows, it is the ellipse with the region's own moments.
    """
    start = poses = _moment_poses(body.pixels, body.owners, body.count, num_cols)
    counts = edges.total()
    for wide, narrow in _TOLERANCES:
        points = _in_unit_frames(edges.points, edges.owners, counts, poses)
        poses, held = fit_ellipses(points, poses, wide, narrow, 0)
    shown = np.minimum(counts / (_POINTS_PER_RADIUS * np.sqrt(_radii_product(poses))), 1)
    growth = _radii_product(poses) / _radii_product(start)
    sound = (shown > _LEAST_SHOWN) & (growth > _PLAUSIBLE_AREAS[0]) & (growth < _PLAUSIBLE_AREAS[1])
    support = held / np.clip(counts, 1, _MAX_POINTS) * np.sqrt(shown)
    return np.where(sound[:, None], poses, start), np.where(sound, support, support / 2)


def _radii_product(poses: Doubles) -> Doubles:
    return poses[:, 2] * poses[:, 4] - poses[:, 3] ** 2


@kernel
def _moment_poses(pixels: Array, owners: Array, count: int, num_cols: int) -> Doubles:
    """The centroid of each region's square pixels, and twice the root of their covariance."""
    sums, poses = np.zeros((count, 6)), np.empty((count, 5))
    for k in range(len(pixels)):
        y, x = float(pixels[k] // num_cols), float(pixels[k] % num_cols)
        terms = (1.0, y, x, y * y, y * x, x * x)
        for i in range(6):
            sums[owners[k], i] += terms[i]
    for own in range(count):
        area, pose = max(sums[own, 0], 1.0), poses[own]
        y, x = sums[own, 1] / area, sums[own, 2] / area
        yy, yx, xx = (
            sums[own, 3] / area - y * y,
            sums[own, 4] / area - y * x,
            sums[own, 5] / area - x * x,
        )
        pose[0], pose[1] = y, x
        pose[2], pose[3], pose[4] = matrix_root(4 * yy + 1 / 3, 4 * yx, 4 * xx + 1 / 3)
    return poses


@kernel
def _in_unit_frames(points: Doubles, owners: Array, counts: Doubles, poses: Doubles) -> Floats:
    """An even sample of each region's points, with weight one, where its pose is the unit circle."""
    framed, seen = np.zeros((len(poses), 3, _MAX_POINTS), np.float32), np.zeros(len(poses))
    for k in range(len(points)):
        own = owners[k]
        slot = int(seen[own] * _MAX_POINTS / max(counts[own], _MAX_POINTS))
        seen[own] += 1
        y, x = points[k, 0] - poses[own, 0], points[k, 1] - poses[own, 1]
        a, b, d = poses[own, 2], poses[own, 3], poses[own, 4]
        framed[own, 0, slot] = (d * y - b * x) / (a * d - b * b)
        framed[own, 1, slot] = (a * x - b * y) / (a * d - b * b)
        framed[own, 2, slot] = 1
    return framed

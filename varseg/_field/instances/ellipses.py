"""Each region's whole ellipse, fitted to the part of its outline that shows."""

import numpy as np

from varseg._backend.jit import kernel
from varseg._core.types import Array, Doubles, Floats
from varseg._field.direct.fit import fit_ellipses
from varseg._field.direct.poses import matrix_root, radii
from varseg._field.instances.regions import Edges, Members

_MAX_POINTS = 96
_TOLERANCES = ((1.0, 0.3), (0.3, 0.15))  # Wide and narrow, in radii, for each pass of the fit.
_TOWARDS_CIRCLE = 0.0, 0.0, 0.01  # A slight pull, which settles what a short arc leaves open.
_LOPSIDED = 0.7  # Past this, under half of an object shows, and its moments are a poor start.
_LEAST_SHOWN = 0.25  # Of the outline. A shorter arc does not determine an ellipse.
_PLAUSIBLE_AREAS = 0.75, 8.0  # Of the ellipse, relative to its region.
_AGREEMENT = 0.07  # In radii: a point this far from the ellipse counts half.


def fit_regions(body: Members, edges: Edges, num_cols: int) -> tuple[Doubles, Doubles, Doubles]:
    """For each region, a pose (see `direct.poses`), the share of edges on it, and how much shows.

    Seams, masked pixels and the frame give no edges, so the ellipse continues behind them. Where
    too little shows, it is the ellipse with the region's own moments.
    """
    start = _moment_poses(body.pixels, body.owners, body.count, num_cols)
    counts = edges.total()
    circles, lopsidedness = _circle_poses(edges, counts)
    poses = np.where((lopsidedness > _LOPSIDED)[:, None], circles, start)
    for wide, narrow in _TOLERANCES:
        points = _in_unit_frames(edges.points, edges.owners, counts, poses)
        poses, _ = fit_ellipses(points, poses, wide, narrow, 0, _TOWARDS_CIRCLE)
    growth = radii(poses) ** 2 / radii(start) ** 2
    plausible = (growth > _PLAUSIBLE_AREAS[0]) & (growth < _PLAUSIBLE_AREAS[1])
    poses = np.where((plausible & (_shown(counts, poses) > _LEAST_SHOWN))[:, None], poses, start)

    x, y, weight = _in_unit_frames(edges.points, edges.owners, counts, poses).transpose(1, 0, 2)
    misses = (x * x + y * y - 1) / (2 * _AGREEMENT)
    agreement = (weight / (1 + misses * misses)).sum(axis=1) / np.clip(counts, 1, _MAX_POINTS)
    return poses, agreement, _shown(counts, poses)


def _circle_poses(edges: Edges, counts: Doubles) -> tuple[Doubles, Doubles]:
    """The circles that minimise sum |point - centre - radius normal|^2, and |mean normal|."""
    y, x, ny, nx = edges.points.T
    y, x, ny, nx, outward = (
        edges.total(values) / counts.clip(1) for values in (y, x, ny, nx, y * ny + x * nx)
    )
    lopsidedness = np.hypot(ny, nx)
    radius = np.maximum((outward - y * ny - x * nx) / np.maximum(1 - lopsidedness**2, 0.01), 1)
    poses = np.column_stack([y - radius * ny, x - radius * nx, radius, 0 * radius, radius])
    return poses, lopsidedness


def _shown(counts: Doubles, poses: Doubles) -> Doubles:
    # An outline crosses each line of the grid within its height and its width twice.
    half_sides = np.hypot(poses[:, 2], poses[:, 3]) + np.hypot(poses[:, 3], poses[:, 4])
    return np.asarray(np.minimum(counts / (4 * half_sides), 1))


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
    """An even sample of each region's points, of weight 1, where its pose is the unit circle."""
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

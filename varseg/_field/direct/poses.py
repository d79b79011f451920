"""Batches of candidate ellipses, as rows (row, col, a, b, d) in physical units.

The outline is centre + [[a, b], [b, d]] (cos t, sin t). Unlike axes and an angle, these numbers
stay well defined at a circle, and can be averaged.
"""

import math
from collections.abc import Sequence

import numpy as np

from varseg._backend.jit import helper, kernel
from varseg._core.ellipse import Ellipse
from varseg._core.types import Array, Doubles, Pair

_MATRIX = np.array([[2, 3], [3, 4]])


def from_ellipse(ellipse: Ellipse, spacing: Pair) -> Doubles:
    real = ellipse.transformed(spacing)
    (rr, rc, cc), (major, minor) = real.moments, real.semi_axes
    matrix = np.array([4 * rr + major * minor, 4 * rc, 4 * cc + major * minor]) / (major + minor)
    return np.concatenate([real.center, matrix])


def to_ellipse(pose: Doubles, spacing: Pair) -> Ellipse:
    row, col, a, b, d = pose.tolist()
    moments = (a * a + b * b) / 4, b * (a + d) / 4, (b * b + d * d) / 4
    ellipse = Ellipse.from_moments((row, col), moments)
    return ellipse if spacing == (1, 1) else ellipse.transformed((1 / spacing[0], 1 / spacing[1]))


def radii(poses: Doubles) -> Doubles:
    """Of the circles of equal area."""
    radius: Doubles = np.sqrt(poses[..., 2] * poses[..., 4] - poses[..., 3] ** 2)
    return radius


def resized(poses: Doubles, factors: Sequence[float]) -> Doubles:
    """Every pose at each of these sizes, about its own centre."""
    scales = np.array([(1, 1, factor, factor, factor) for factor in factors])
    every: Doubles = scales[:, None] * poses
    return every.reshape(-1, 5)


def radii_in(pose: Doubles, poses: Doubles, rings: Array, directions: Array) -> Doubles:
    """For (poses, rings, directions), its distance from `pose`'s centre in radii."""
    to_unit = np.linalg.inv(pose[_MATRIX])
    centers = (poses[:, :2] - pose[:2]) @ to_unit
    spokes = to_unit @ poses[:, _MATRIX] @ directions
    points = centers[:, :, None, None] + spokes[:, :, None] * rings[:, None]
    distances: Doubles = np.hypot(points[:, 0], points[:, 1])
    return distances


@helper
def radius_of(pose: Doubles) -> float:
    return math.sqrt(pose[2] * pose[4] - pose[3] ** 2)


@helper
def matrix_root(rr: float, rc: float, cc: float) -> tuple[float, float, float]:
    """The symmetric square root of [[rr, rc], [rc, cc]]."""
    root = math.sqrt(max(rr * cc - rc * rc, 0.0))
    scale = 1 / math.sqrt(rr + cc + 2 * root)
    return (rr + root) * scale, rc * scale, (cc + root) * scale


@helper
def stretch(pose: Doubles) -> tuple[float, float]:
    """(major - minor) / (major + minor), times the cosine and the sine of twice the orientation."""
    return (pose[2] - pose[4]) / (pose[2] + pose[4]), 2 * pose[3] / (pose[2] + pose[4])


@kernel
def stretches(poses: Doubles) -> Doubles:
    result = np.empty((len(poses), 2))
    for index in range(len(poses)):
        result[index, 0], result[index, 1] = stretch(poses[index])
    return result


@helper
def separation(first: Doubles, second: Doubles) -> float:
    shift = (first[0] - second[0]) ** 2 + (first[1] - second[1]) ** 2
    a, b, d = first[2] - second[2], first[3] - second[3], first[4] - second[4]
    reshape = (a + d) ** 2 / 4 + (a - d) ** 2 / 8 + b * b / 2
    size = radius_of(first) * radius_of(second)
    return math.sqrt((shift / 2 + reshape) / size)


@kernel
def separations(poses: Doubles, other: Doubles) -> Doubles:
    """The root-mean-square gap between outlines, in radii: about 1 - Dice while it is small."""
    result = np.empty(len(poses))
    for index in range(len(poses)):
        result[index] = separation(poses[index], other)
    return result


@kernel
def distinct(poses: Doubles, kinds: Array, order: Array, gap: float, limit: int) -> Array:
    """The first `limit` of `order` that are not within `gap` of an earlier one of their kind."""
    kept, count = np.empty(limit, np.int64), 0
    for index in order:
        is_new = True
        for k in range(count):
            if kinds[kept[k]] == kinds[index] and separation(poses[kept[k]], poses[index]) < gap:
                is_new = False
                break
        if is_new:
            kept[count] = index
            count += 1
            if count == limit:
                break
    return kept[:count]

"""A robust ellipse through weighted edge points.

The fit is made in the frame where a starting ellipse is the unit circle. There the conic

    x^2 + y^2 = c0 + c1 x + c2 y + c3 (x^2 - y^2) + c4 2 x y

is linear in c, c = (1, 0, 0, 0, 0) is the start, and half a point's residual is nearly its distance
from the outline.
"""

import math

import numpy as np

from varseg._backend.device import portable
from varseg._backend.jit import helper, kernel
from varseg._backend.scalar import f32
from varseg._backend.warps import across_lanes, lanes
from varseg._core.types import Doubles, Floats
from varseg._field.direct.poses import matrix_root, stretch

_STEPS = 6
_MAX_STRETCH = 0.8  # Of c3 and c4; at 1 the conic is a parabola.
_DAMPING = 1e-4


@portable
@kernel
def fit_ellipses(
    points: Floats,
    poses: Doubles,
    wide: float,
    narrow: float,
    num_gaps: int,
    usual: tuple[float, float, float],
) -> tuple[Doubles, Doubles]:
    """Refit each pose to its points by reweighted least squares with Tukey's weight.

    `points` is (poses, 3, n): x, y and weight, in each pose's unit frame. The tolerance falls from
    `wide` to `narrow`, in radii. A hidden or merged arc can trap such a fit, so it is repeated
    without each of `num_gaps` sectors, and the conic that holds the most weight wins. `usual` is
    a `stretch` and the weight with which it pulls on the fit.

    Returns the new poses, and the weight that lies on each.
    """
    fitted, held = poses.copy(), np.empty(len(poses))
    scratch = np.empty((7, points.shape[2]), np.float32), np.empty((5, 6)), np.empty(5)
    settings = wide, narrow, num_gaps, usual
    for index in range(len(poses)):
        held[index] = fit_ellipse(points[index], poses[index], settings, scratch, fitted[index])
    return fitted, held


@helper
def fit_ellipse(
    points: Floats,
    pose: Doubles,
    settings: tuple[float, float, int, tuple[float, float, float]],
    scratch: tuple[Floats, Doubles, Doubles],
    fitted: Doubles,
) -> float:
    """One pose of `fit_ellipses`. Returns the weight held, and 0 if it leaves `fitted` alone."""
    (wide, narrow, num_gaps, usual), (terms, system, conic) = settings, scratch
    x, y, strength, weights = points[0], points[1], points[2], terms[6]
    for i in lanes(len(x)):
        terms[0, i], terms[1, i], terms[2, i] = 1, x[i], y[i]
        terms[3, i], terms[4, i] = x[i] * x[i] - y[i] * y[i], f32(2) * x[i] * y[i]
        terms[5, i] = x[i] * x[i] + y[i] * y[i]
    upright, slanted = stretch(pose)
    pull = 2 * (usual[0] - upright), 2 * (usual[1] - slanted), usual[2]
    held, shrink = 0.0, (narrow / wide) ** (1 / (_STEPS - 2))
    for gap in range(num_gaps + 1):
        for k in range(5):
            conic[k] = k == 0
        tolerance, angle = wide, 2 * math.pi * gap / max(num_gaps, 1)
        towards_x, towards_y = f32(math.cos(angle)), f32(math.sin(angle))
        for step in range(_STEPS):
            _reweigh(terms, strength, conic, tolerance, weights)
            tolerance = max(tolerance * shrink, narrow)
            if gap > 0 and step < _STEPS - 2:
                _leave_gap(x, y, towards_x, towards_y, weights)
            _least_squares(terms, weights, pull, system, conic)
        total = _reweigh(terms, strength, conic, narrow, weights)
        if total > held and _compose(pose, conic, fitted):
            held = total
    return held


@helper
def _reweigh(
    terms: Floats, strength: Floats, conic: Doubles, tolerance: float, weights: Floats
) -> float:
    c0, c1, c2, c3, c4 = f32(conic[0]), f32(conic[1]), f32(conic[2]), f32(conic[3]), f32(conic[4])
    scale, total = f32(0.5 / tolerance), f32(0)
    for i in lanes(len(weights)):
        model = c0 + c1 * terms[1, i] + c2 * terms[2, i] + c3 * terms[3, i] + c4 * terms[4, i]
        miss = (terms[5, i] - model) * scale
        closeness = max(f32(1) - miss * miss, f32(0))
        weights[i] = strength[i] * closeness * closeness
        total += weights[i] * closeness
    return float(across_lanes(total))


@helper
def _leave_gap(x: Floats, y: Floats, towards_x: f32, towards_y: f32, weights: Floats) -> None:
    for i in lanes(len(weights)):
        weights[i] *= f32(x[i] * towards_x + y[i] * towards_y < f32(0.35))


@helper
def _least_squares(
    terms: Floats,
    weights: Floats,
    pull: tuple[float, float, float],
    system: Doubles,
    conic: Doubles,
) -> None:
    """Solve the normal equations into `conic`, damped so that what no point fixes stays put."""
    for j in range(5):
        for k in range(j, 6):
            total = f32(0)
            for i in lanes(len(weights)):
                total += weights[i] * terms[j, i] * terms[k, i]
            system[j, k] = across_lanes(total)
    damping = _DAMPING * system[0, 0] + 1e-12
    for j in range(5):
        system[j, j] += damping
        system[j, 5] += damping * conic[j]
    for j in range(3, 5):
        system[j, j] += pull[2]
        system[j, 5] += pull[2] * (pull[0] if j == 3 else pull[1])
    solve_symmetric(system, conic)


@helper
def solve_symmetric(system: Doubles, solution: Doubles) -> None:
    """Eliminate in place on the upper triangle of [A | b], for a positive definite A."""
    size = len(solution)
    for j in range(size):
        for below in range(j + 1, size):
            ratio = system[j, below] / system[j, j]
            for k in range(below, size + 1):
                system[below, k] -= ratio * system[j, k]
    for j in range(size - 1, -1, -1):
        for k in range(j + 1, size):
            system[j, size] -= system[j, k] * solution[k]
        solution[j] = system[j, size] / system[j, j]


@helper
def _compose(pose: Doubles, conic: Doubles, out: Doubles) -> bool:
    """Write the pose of a conic in `pose`'s unit frame, unless it is no ellipse near that frame."""
    xx, xy, yy = 1 - conic[3], -conic[4], 1 + conic[3]
    determinant = xx * yy - xy * xy
    if not determinant > 1 - _MAX_STRETCH**2:
        return False
    x = (yy * conic[1] - xy * conic[2]) / (2 * determinant)
    y = (xx * conic[2] - xy * conic[1]) / (2 * determinant)
    level = conic[0] + (conic[1] * x + conic[2] * y) / 2
    if not (level > 0.1 and level < 10 and x * x + y * y < 1):
        return False
    xx, xy, yy = level * yy / determinant, -level * xy / determinant, level * xx / determinant
    a, b, d = pose[2], pose[3], pose[4]
    out[0], out[1] = pose[0] + a * x + b * y, pose[1] + b * x + d * y
    out[2], out[3], out[4] = matrix_root(
        a * a * xx + 2 * a * b * xy + b * b * yy,
        a * b * xx + (a * d + b * b) * xy + b * d * yy,
        b * b * xx + 2 * b * d * xy + d * d * yy,
    )
    return True

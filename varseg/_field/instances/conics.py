"""How badly one ellipse fits the edges of a region, or of two regions, in constant time.

For the conic Q = q . (y^2, y x, x^2, y, x, 1) and edge points with normals n and tangents t,

    misfit = min over q of  sum Q^2 + (w t . grad Q)^2   subject to   mean n . grad Q = 1,

which is close to the sum of squared distances from the outline. It depends on the points only
through a 7 x 6 *scatter*: the quadratic form's matrix S above the constraint's vector c. Scatters
add, once they have the same origin.
"""

import numpy as np

from varseg._backend.jit import helper, kernel
from varseg._core.types import Array, Doubles
from varseg._field.direct.fit import solve_symmetric

_TANGENT_WEIGHT = 0.25  # w, in radii.
_LEAST_POINTS = 6
_LEAST_ROUNDNESS = 0.05  # Of 4 det / trace^2, which is 1 for a circle and 0.05 at about 9 : 1.
_ROUNDING_STEPS = 8


@kernel
def scatter(points: Doubles, owners: Array, origins: Doubles, radius: float) -> Doubles:
    """Each region's scatter about its origin. Points are in pixels, and origins in radii."""
    scatters = np.zeros((len(origins), 7, 6))
    for k in range(len(points)):
        own = owners[k]
        y, x = points[k, 0] / radius - origins[own, 0], points[k, 1] / radius - origins[own, 1]
        ny, nx = points[k, 2], points[k, 3]
        ty, tx = -_TANGENT_WEIGHT * nx, _TANGENT_WEIGHT * ny
        value = (y * y, y * x, x * x, y, x, 1.0)
        along = (2 * y * ty, x * ty + y * tx, 2 * x * tx, ty, tx, 0.0)
        outward = (2 * y * ny, x * ny + y * nx, 2 * x * nx, ny, nx, 0.0)
        for i in range(6):
            scatters[own, 6, i] += outward[i]
            for j in range(6):
                scatters[own, i, j] += value[i] * value[j] + along[i] * along[j]
    return scatters


@kernel
def joined(scatters: Doubles, origins: Doubles, first: Array, second: Array) -> Doubles:
    """The scatter of each pair of regions, about the first one's origin."""
    sums = np.empty((len(first), 7, 6))
    for k in range(len(first)):
        a, b, total = first[k], second[k], sums[k]
        dy, dx = origins[b, 0] - origins[a, 0], origins[b, 1] - origins[a, 1]
        for i in range(7):
            for j in range(6):
                total[i, j] = scatters[b, i, j]
            _translate(total[i], dy, dx)
        for j in range(6):
            _translate(total[:, j], dy, dx)
            for i in range(7):
                total[i, j] += scatters[a, i, j]
    return sums


@helper
def _translate(terms: Doubles, dy: float, dx: float) -> None:
    """Turn (y^2, y x, x^2, y, x, 1) into the same terms of y + dy and x + dx."""
    y, x, one = terms[3], terms[4], terms[5]
    terms[0] += dy * (2 * y + dy * one)
    terms[1] += dx * y + dy * (x + dx * one)
    terms[2] += dx * (2 * x + dx * one)
    terms[3] += dy * one
    terms[4] += dx * one


@kernel
def misfits(scatters: Doubles) -> Doubles:
    """q^T S q for q = n S^-1 c / (c^T S^-1 c), pulled towards a circle until it is an ellipse."""
    found = np.zeros(len(scatters))
    system, q = np.empty((6, 7)), np.empty(6)
    for k in range(len(scatters)):
        sums, count = scatters[k], scatters[k, 5, 5]
        if count < _LEAST_POINTS:
            continue
        pull = 1e-4 * count
        for _ in range(_ROUNDING_STEPS):
            _solve(sums, pull, system, q)
            if 4 * q[0] * q[2] - q[1] * q[1] > _LEAST_ROUNDNESS * (q[0] + q[2]) * (q[0] + q[2]):
                break
            pull *= 4
        squares = slope = 0.0
        for i in range(6):
            slope += q[i] * sums[6, i] / count
            for j in range(6):
                squares += q[i] * sums[i, j] * q[j]
        found[k] = squares / (slope * slope + 1e-300)
    return found


@helper
def _solve(sums: Doubles, pull: float, system: Doubles, q: Doubles) -> None:
    """(S + pull B) q = c by elimination, where q^T B q = (q0 - q2)^2 + q1^2."""
    for i in range(6):
        for j in range(7):
            system[i, j] = sums[j, i]
        system[i, i] += 1e-6 + pull * (i < 3)
    system[0, 2] -= pull
    solve_symmetric(system, q)

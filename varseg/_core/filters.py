"""Filters of single float32 planes. Beyond its edges a plane repeats its last value."""

from functools import lru_cache

import numpy as np

from varseg._backend.device import portable
from varseg._backend.jit import helper, kernel
from varseg._backend.scalar import f32
from varseg._core.types import Array, Floats

_FILLING_BLURS = 5
_SPLINE = (np.array([1, 4, 6, 4, 1]) / 16).astype(np.float32)

LAWS: dict[str, Array] = {
    "L": _SPLINE,
    "E": np.array([-1, -2, 0, 2, 1], np.float32) / 6,
    "S": np.array([-1, 0, 2, 0, -1], np.float32) / 4,
    "R": np.array([1, -4, 6, -4, 1], np.float32) / 16,
}
"""Laws' level, edge, spot and ripple vectors, each with absolute sum 1."""


@portable
def correlate(plane: Floats, down: Floats, across: Floats, stride: int = 1) -> Floats:
    """Apply an odd number of taps along each axis, `stride` pixels apart."""
    filtered = np.empty(plane.shape, np.float32)
    line = np.empty(plane.shape[1] + stride * (len(across) - 1), np.float32)
    _correlate(np.ascontiguousarray(plane, np.float32), down, across, stride, line, filtered)
    return filtered


@portable
def smooth(plane: Floats, stride: int = 1) -> Floats:
    """A cubic B-spline, which is close to a Gaussian of width `stride`."""
    smoothed = np.empty(plane.shape, np.float32)
    _smooth(np.ascontiguousarray(plane, np.float32), stride, smoothed)
    return smoothed


def octaves(plane: Floats, count: int) -> list[Floats]:
    """The plane, then `count` blurs of widths 1, 2.2, 4.6, 9.2, ..., each at the same cost."""
    levels = [plane]
    for octave in range(count):
        levels.append(smooth(levels[-1], 2**octave))
    return levels


def blur(plane: Floats, octave: int) -> Floats:
    return octaves(plane, octave)[-1]


def filled(plane: Floats, known: Floats, least_weight: float, elsewhere: float) -> Floats:
    """Each pixel as the mean of the nearest known ones, which adds no false edge.

    They are taken from the finest blur in which the known pixels have `least_weight`.
    """
    patched, missing = np.full_like(plane, elsewhere), np.ones(plane.shape, bool)
    total, weight = plane * known, known
    for octave in range(_FILLING_BLURS + 1):
        if octave:
            total, weight = (smooth(each, 2 ** (octave - 1)) for each in (total, weight))
        reached = missing & (weight > least_weight)
        np.divide(total, weight, out=patched, where=reached)
        missing &= ~reached
    return patched


@lru_cache(64)
def gaussian_taps(sigma: float) -> Floats:
    """Shared between callers, who must not write to them."""
    reach = int(4 * sigma + 0.5)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return np.asarray(taps / taps.sum(), np.float32)


def slopes(plane: Floats, stride: int = 1) -> tuple[Floats, Floats]:
    """Central differences down and across, per `stride` pixels."""
    down, across = np.empty((2, *plane.shape), np.float32)
    _slopes(np.ascontiguousarray(plane, np.float32), stride, down, across)
    return down, across


def laws_response(plane: Floats, pair: str) -> Floats:
    """The magnitude of a Laws filter such as "LE", averaged with that of its transpose."""
    first, second = LAWS[pair[0]], LAWS[pair[1]]
    return np.asarray(
        (np.abs(correlate(plane, first, second)) + np.abs(correlate(plane, second, first))) / 2
    )


def whitening_matrix(samples: Array, floor: float) -> Floats:
    """Rows that take (channels, n) samples to uncorrelated ones of variance 1, the largest first.

    No variance counts as less than `floor` times the largest, so that noise is not blown up.
    """
    centred = samples - samples.mean(axis=1, keepdims=True, dtype=np.float64)
    variances, axes = np.linalg.eigh(np.einsum("in,jn->ij", centred, centred) / samples.shape[1])
    axes *= np.where(axes.sum(axis=0) < 0, -1, 1)
    variances = np.maximum(variances, floor * variances[-1] or 1)
    return np.ascontiguousarray((axes / np.sqrt(variances)).T[::-1], np.float32)


def despeckle(plane: Floats, num_iter: int, time_step: float, speckle: float) -> Floats:
    """Speckle-reducing anisotropic diffusion of a positive plane (Yu and Acton, 2002).

    `speckle` is the coefficient of variation of uniform tissue, which fades as the plane smooths.
    """
    padded = np.empty((plane.shape[0] + 2, plane.shape[1] + 2), np.float32)
    padded[1:-1, 1:-1] = plane
    conductance, spare = np.zeros_like(padded), np.empty_like(padded)
    for step in range(num_iter):
        padded[0], padded[-1] = padded[1], padded[-2]
        padded[:, 0], padded[:, -1] = padded[:, 1], padded[:, -2]
        _conduct(padded, f32(speckle**2 * np.exp(-step * time_step / 3) + 1e-12), conductance)
        _diffuse(padded, conductance, f32(time_step / 4), spare)
        padded, spare = spare, padded
    return padded[1:-1, 1:-1].copy()


@kernel
def _correlate(
    plane: Floats, down: Floats, across: Floats, stride: int, line: Floats, out: Floats
) -> None:
    """out[i, j] = sum of down[k] across[l] plane[i + stride k, j + stride l], k and l centred."""
    rows, cols = plane.shape
    margin = stride * (len(across) // 2)
    middle = line[margin:]
    for row in range(rows):
        target = out[row]
        for col in range(cols):
            middle[col] = target[col] = 0
        for k in range(len(down)):
            source, tap = plane[min(max(row + stride * (k - len(down) // 2), 0), rows - 1)], down[k]
            for col in range(cols):
                middle[col] += tap * source[col]
        for col in range(margin):
            line[col], middle[cols + col] = middle[0], middle[cols - 1]
        for k in range(len(across)):
            shifted, tap = line[stride * k :], across[k]
            for col in range(cols):
                target[col] += tap * shifted[col]


@kernel
def _smooth(plane: Floats, stride: int, out: Floats) -> None:
    """`_correlate` with the taps (1, 4, 6, 4, 1) / 16, unrolled since most time goes here."""
    rows, cols = plane.shape
    line = np.empty(cols + 4 * stride, np.float32)
    middle = line[2 * stride :]
    for row in range(rows):
        above, below = plane[max(row - stride, 0)], plane[min(row + stride, rows - 1)]
        top, bottom = plane[max(row - 2 * stride, 0)], plane[min(row + 2 * stride, rows - 1)]
        _spline(top, above, plane[row], below, bottom, middle[:cols])
        left, right = middle[0], middle[cols - 1]
        for col in range(2 * stride):
            line[col], middle[cols + col] = left, right
        _spline(line, line[stride:], middle, middle[stride:], middle[2 * stride :], out[row])


@helper
def _spline(a: Floats, b: Floats, c: Floats, d: Floats, e: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = f32(1 / 16) * (a[i] + e[i]) + f32(4 / 16) * (b[i] + d[i]) + f32(6 / 16) * c[i]


@kernel
def _slopes(plane: Floats, stride: int, down: Floats, across: Floats) -> None:
    rows, cols = plane.shape
    for row in range(rows):
        above, below = plane[max(row - stride, 0)], plane[min(row + stride, rows - 1)]
        here, dr, dc = plane[row], down[row], across[row]
        for col in range(cols):
            dr[col] = f32(0.5) * (below[col] - above[col])
        ahead, inner = here[2 * stride :], dc[stride:]
        for col in range(cols - 2 * stride):
            inner[col] = f32(0.5) * (ahead[col] - here[col])
        for near in range(min(stride, cols)):
            for col in (near, cols - 1 - near):
                dc[col] = f32(0.5) * (
                    here[min(col + stride, cols - 1)] - here[max(col - stride, 0)]
                )


@kernel
def _conduct(image: Floats, q0_squared: f32, conductance: Floats) -> None:
    """c = min(1, 1 / (1 + (q^2 - q0^2) / (q0^2 (1 + q0^2)))), inside a one-pixel border, where

    q^2 = (|grad I|^2 / 2 - (lap I)^2 / 16) / (I + lap I / 4)^2.
    """
    for row in range(1, image.shape[0] - 1):
        above, here, below, out = image[row - 1], image[row], image[row + 1], conductance[row]
        for col in range(image.shape[1] - 2):
            value = here[col + 1]
            north, south = above[col + 1] - value, below[col + 1] - value
            west, east = here[col] - value, here[col + 2] - value
            quarter = (north + south + west + east) * f32(0.25)
            energy = (north * north + south * south + west * west + east * east) * f32(0.5)
            q_squared = (energy - quarter * quarter) / ((value + quarter) * (value + quarter))
            scale = q0_squared * (f32(1) + q0_squared)
            out[col + 1] = scale / (scale + max(q_squared - q0_squared, f32(0)))


@kernel
def _diffuse(image: Floats, conductance: Floats, rate: f32, out: Floats) -> None:
    """out = I + rate div(c grad I), with c on each link taken from its later pixel."""
    for row in range(1, image.shape[0] - 1):
        above, here, below, new = image[row - 1], image[row], image[row + 1], out[row]
        c, c_below = conductance[row], conductance[row + 1]
        for col in range(image.shape[1] - 2):
            value = here[col + 1]
            flux = c[col + 1] * (above[col + 1] + here[col] - value - value)
            flux += c_below[col + 1] * (below[col + 1] - value)
            flux += c[col + 2] * (here[col + 2] - value)
            new[col + 1] = value + rate * flux

"""Proposals for the search: sparse outline templates, slid over coarse copies of the image."""

import functools
import math

import numpy as np

from varseg._backend.device import on_gpu, portable
from varseg._backend.jit import helper, kernel
from varseg._backend.scalar import f32
from varseg._backend.threads import thread_map
from varseg._core.types import Array, Doubles, Floats
from varseg._field.direct.poses import distinct
from varseg._field.direct.pyramid import Level, Pyramid
from varseg._field.direct.rays import directions

RADIUS = 5.0
"""Of an object, in pixels of the level on which it is sought."""

_SIZES = 2**-0.125, 2**0.125  # Levels are half an octave apart.
_DIRECTIONS = directions(16)
_PEAKS_PER_LEVEL = 64
_SAME_PLACE = 0.15
_WORTH_A_THREAD = 20_000  # Pixels.

Rings = tuple[tuple[float, float], ...]
"""Pairs of a radius, in units of the object's, and the outward slope expected there."""


def propose(
    pyramid: Pyramid, radii: tuple[float, float], rings: Rings, elongation: float, signed: bool
) -> tuple[Doubles, Doubles]:
    """Poses with radii in this range at which the first plane's slopes best match `rings`.

    Circles are tried, and ellipses of this `elongation`. Unless `signed`, a match of the opposite
    contrast counts as well. Returns the poses and their scores, of at most 1.
    """
    shapes, offsets, weights = _templates(rings, elongation)
    first, last = (pyramid.index(radius / RADIUS) for radius in radii)
    levels = [pyramid.level(index) for index in range(first, last + 1)]

    def best_on(level: Level) -> tuple[Doubles, Doubles]:
        peaks = _best_peaks(*_match(level.planes[0], offsets, weights, signed), _PEAKS_PER_LEVEL)
        row, col, size = level.frame
        poses = size * np.column_stack([peaks[:, :2], shapes[peaks[:, 2].astype(int)]])
        poses[:, :2] += row, col
        return poses, peaks[:, 3]

    finest = levels[0].planes[0]
    side_by_side = finest.size > _WORTH_A_THREAD and not on_gpu(finest)
    found = thread_map(best_on, levels) if side_by_side else map(best_on, levels)
    poses_by_level, scores = zip(*found, strict=True)
    return np.concatenate(poses_by_level), np.concatenate(scores)


def best_distinct(poses: Doubles, scores: Doubles, limit: int) -> Doubles:
    """The best proposals that would not lead the search to the same place."""
    order = np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]
    return poses[distinct(poses, np.zeros(len(poses), int), order, _SAME_PLACE, limit)]


@functools.lru_cache(16)
def _templates(rings: Rings, elongation: float) -> tuple[Doubles, Array, Floats]:
    """Each template's matrix (a, b, d), and its taps' offsets and weights as (row, col)."""
    mean, gap = math.cosh(math.log(elongation) / 2), math.sinh(math.log(elongation) / 2)
    matrices = [np.eye(2)]
    if elongation > 1:
        turns = directions(4 * max(round(elongation / 1.5), 1)).T.astype(float)
        matrices += [mean * np.eye(2) + gap * np.array([[c, s], [s, -c]]) for c, s in turns]
    sizes = _SIZES if len(rings) == 1 else (1,)  # Several rings tolerate a wrong size.
    sized = np.array([RADIUS * size * matrix for size in sizes for matrix in matrices])
    radii, slopes = np.array(rings).T
    normals = np.linalg.inv(sized) @ _DIRECTIONS
    normals /= np.hypot(normals[:, :1], normals[:, 1:])
    offsets = np.einsum("sij,jt,r->srti", sized, _DIRECTIONS, radii).reshape(len(sized), -1, 2)
    share = slopes / (np.abs(slopes).sum() * _DIRECTIONS.shape[1])
    weights = np.einsum("sit,r->srti", normals, share).reshape(offsets.shape)
    return (
        sized.reshape(-1, 4)[:, [0, 1, 3]],
        np.ascontiguousarray(np.rint(offsets), np.int64),
        np.ascontiguousarray(weights, np.float32),
    )


@portable
def _match(plane: Floats, offsets: Array, weights: Floats, signed: bool) -> tuple[Floats, Array]:
    """Per pixel, the best template's sum of weights . g / (|g| + mean |g|), and its index.

    Both results have a margin of one pixel.
    """
    (rows, cols), margin = plane.shape, int(np.abs(offsets).max())
    slopes = np.zeros((2, (rows + 2 * margin + 1) * (cols + 2 * margin)), np.float32)
    best = np.zeros((rows + 2, cols + 2), np.float32)
    which = np.zeros(best.shape, np.int32)
    _slide(plane, margin, slopes, offsets, weights, signed, best, which)
    return best, which


@kernel
def _slide(
    plane: Floats,
    margin: int,
    slopes: Floats,
    offsets: Array,
    weights: Floats,
    signed: bool,
    best: Floats,
    which: Array,
) -> None:
    rows, width = len(plane), plane.shape[1] + 2 * margin
    _saturated_gradient(plane, margin, slopes)
    chunk = 1 + 2048 // width  # Rows that stay in the fastest cache together.
    total = np.empty(chunk * width, np.float32)
    for top in range(0, rows, chunk):
        count = min(chunk, rows - top)
        for template in range(len(offsets)):
            start = (top + margin) * width + margin
            _sum_taps(slopes, start, width, offsets[template], weights[template], total, count)
            for row in range(count):
                at = top + row + 1
                _keep_best(total, row * width, signed, template, best[at], which[at])


@helper
def _saturated_gradient(plane: Floats, margin: int, slopes: Floats) -> None:
    rows, cols = plane.shape
    width, total = cols + 2 * margin, f32(0)
    for row in range(1, rows - 1):
        start = (row + margin) * width + margin + 1
        down, across = slopes[0, start:], slopes[1, start:]
        above, here, below = plane[row - 1], plane[row], plane[row + 1]
        for col in range(cols - 2):
            dr, dc = below[col + 1] - above[col + 1], here[col + 2] - here[col]
            down[col], across[col] = dr if dr == dr else f32(0), dc if dc == dc else f32(0)
            total += abs(down[col]) + abs(across[col])
    scale = f32(rows * cols) / total if total > 0 else f32(0)
    down, across = slopes[0], slopes[1]
    for i in range(len(down)):
        down[i], across[i] = saturated_slopes(down[i] * scale, across[i] * scale)


@helper
def saturated_slopes(dr: f32, dc: f32) -> tuple[f32, f32]:
    shrink = f32(1) / (np.sqrt(dr * dr + dc * dc) + f32(1))
    return dr * shrink, dc * shrink


@helper
def _sum_taps(
    slopes: Floats,
    start: int,
    width: int,
    offsets: Array,
    weights: Floats,
    total: Floats,
    rows: int,
) -> None:
    for i in range(rows * width):
        total[i] = 0
    for tap in range(0, len(offsets), 2):
        first = start + offsets[tap, 0] * width + offsets[tap, 1]
        second = start + offsets[tap + 1, 0] * width + offsets[tap + 1, 1]
        a, b, c, d = slopes[0, first:], slopes[1, first:], slopes[0, second:], slopes[1, second:]
        wa, wb, wc, wd = weights[tap, 0], weights[tap, 1], weights[tap + 1, 0], weights[tap + 1, 1]
        for i in range(rows * width):
            total[i] += wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]


@helper
def _keep_best(
    total: Floats, start: int, signed: bool, template: int, best: Floats, which: Array
) -> None:
    scores = total[start:]
    for col in range(len(best) - 2):
        score, old = scores[col] if signed else abs(scores[col]), best[col + 1]
        best[col + 1] = max(score, old)
        which[col + 1] = np.int32(template) if score > old else which[col + 1]


@portable
@kernel
def _best_peaks(best: Floats, which: Array, limit: int) -> Doubles:
    """The highest local maxima, as rows (row, col, template, score) in falling order."""
    peaks, count, floor = np.empty((limit + 1, 4)), 0, 0.0
    for row in range(1, best.shape[0] - 1):
        for col in range(1, best.shape[1] - 1):
            score = best[row, col]
            if score <= floor or score < max(best[row, col - 1], best[row, col + 1]):
                continue
            above = max(best[row - 1, col - 1], best[row - 1, col], best[row - 1, col + 1])
            below = max(best[row + 1, col - 1], best[row + 1, col], best[row + 1, col + 1])
            if score < max(above, below):
                continue
            at = count
            while at > 0 and peaks[at - 1, 3] < score:
                for k in range(4):
                    peaks[at, k] = peaks[at - 1, k]
                at -= 1
            peaks[at, 0], peaks[at, 1] = row - 1, col - 1
            peaks[at, 2], peaks[at, 3] = which[row, col], score
            count = min(count + 1, limit)
            floor = peaks[limit - 1, 3] if count == limit else 0.0
    return peaks[:count]

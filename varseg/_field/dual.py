"""Dual ascent: soft threshold dynamics, with contours that follow a field."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from varseg._backend.threads import in_bands, num_threads
from varseg._core.types import Floats, Pair, Status
from varseg._field import dual_kernels

_KERNEL_WIDTH = 5.0
_MIN_PERIMETER = 300  # A small object settles early, and further steps only erode it.
_CHECK_EVERY = 10
_Q_WEIGHT = 0.02  # On a pixel grid the constraint is never met exactly, so q always creeps.
_MIN_BAND_PIXELS = 100_000  # Below this, waking a thread costs more than it saves.


@dataclass(frozen=True)
class Problem:
    """Minimise <-scores, u> + eps <u, ln u> + smoothing <u, k * (1 - u)> under a shape constraint.

    With an elliptical shape, T . grad u = 0 for tangents T to similar, concentric ellipses. With a
    star shape, T . grad u >= 0 for T pointing at the centre.
    """

    scores: Floats
    """(classes, M, N); a single plane is the object against a background of zero."""
    shape: Literal["ellipse", "star"] | None
    classes: tuple[int, ...]
    eps: float
    smoothing: float
    step_size: float
    moment_floor: float
    spacing: Pair = (1.0, 1.0)
    center: Pair | None = None
    """Fixes a star's centre, which otherwise follows the centroid."""


@dataclass(frozen=True, eq=False)
class Iterate:
    """The state after a step and before it. The arrays are reused by later steps."""

    u: Floats
    q: Floats
    last_u: Floats
    last_q: Floats

    def change(self, problem: Problem) -> float:
        """About how many pixels the step moved the outline.

        It counts q as well, since against strong scores q builds up long before u gives way.
        """
        in_u = dual_kernels.total_change(self.u, self.last_u) / min(len(self.u), 2)
        in_q = dual_kernels.total_change(self.q, self.last_q) / problem.step_size
        area = sum(float(self.u[label].sum()) for label in problem.classes)
        return max(in_u, _Q_WEIGHT * in_q) / max(math.sqrt(4 * math.pi * area), _MIN_PERIMETER)


def solve(
    problem: Problem,
    max_num_iter: int,
    tol: float,
    should_stop: Callable[[Floats, int], bool] | None,
) -> tuple[Floats, int, Status]:
    """The class probabilities, the number of steps, and why they ended."""
    iterates = ascend(problem)
    state = next(iterates)
    for step in range(1, max_num_iter + 1):
        state = next(iterates)
        if should_stop is not None and should_stop(state.u, step):
            return state.u, step, "stopped"
        if tol > 0 and step % _CHECK_EVERY == 0 and state.change(problem) < tol:
            return state.u, step, "converged"
    return state.u, max_num_iter, "max_num_iter"


def ascend(problem: Problem) -> Iterator[Iterate]:
    """Yield the start, and then every step, without end."""
    scores, star = problem.scores, problem.shape == "star"
    _, rows, cols = scores.shape
    classes = np.array(problem.classes if problem.shape else (), np.int64)
    center = problem.center or ((rows - 1) / 2, (cols - 1) / 2)
    matrix = (-1, 0, 0, -1) if star else (0, 1, -1, 0)
    fields = np.tile(np.array([*center, *matrix], np.float32), (len(classes), 1))
    row_sums = np.empty((len(classes), rows, 3), np.float32)
    taps = _smoothing_taps(problem.spacing)
    min_q = 0 if star else -np.inf
    eps, *_, floor = settings = tuple(
        np.array(
            [problem.eps, problem.smoothing, problem.step_size, min_q, problem.moment_floor], "f4"
        )
    )
    bands = max(1, min(num_threads(), scores.size // _MIN_BAND_PIXELS, rows))

    u, last_u = scores.copy(), np.zeros_like(scores)
    q, last_q = np.zeros((2, len(classes), rows, cols), np.float32)
    dual_kernels.start(u, eps, classes, fields, floor, row_sums)
    while True:
        yield Iterate(u, q, last_u, last_q)
        if problem.center is None:
            dual_kernels.follow_moments(row_sums, not star, fields)
        u, q, last_u, last_q = last_u, last_q, u, q
        arrays = scores, last_u, last_q, u, q, row_sums, classes, fields, taps
        in_bands(partial(dual_kernels.dual_step, *arrays, settings), rows, bands)


def _smoothing_taps(spacing: Pair) -> Floats:
    """Half of the Gaussian per axis, narrowed on the coarser axis to equal physical variance."""
    gaussian = np.exp(-0.5 * (np.arange(dual_kernels.REACH + 1) / _KERNEL_WIDTH) ** 2)
    taps = np.outer((min(spacing) / np.array(spacing)) ** 2, gaussian / (2 * gaussian.sum() - 1))
    taps[:, 0] = 1 - 2 * taps[:, 1:].sum(axis=1)
    return taps.astype(np.float32)

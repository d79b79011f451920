"""Dual ascent: soft threshold dynamics, with contours that follow a field."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import Any, Literal

import numpy as np

from varseg._backend.device import beside, on_gpu, portable
from varseg._backend.threads import num_threads, together
from varseg._backend.tickets import new_counters
from varseg._core.types import Floats, Pair, Status
from varseg._field import dual_kernels

_KERNEL_WIDTH = 5.0
_LINE, _STAGGER = 16, 69  # Floats in a cache line, and lines between arrays.
_MIN_PERIMETER = 300  # A small object settles early, and further steps only erode it.
_CHECK_EVERY = 10
_MAX_UNBROKEN = 10**8  # Pixel steps between returns to Python, where Ctrl-C is heard.
_STEP_COST = 2_000  # In pixels: what a step costs however small the image.
# On a pixel grid an equality is never met exactly, so the ellipse's q always creeps.
_Q_WEIGHTS = {"ellipse": 0.02, "star": 0.2, None: 0.0}
_MIN_BAND_PIXELS = 30_000  # Below this, waking a thread costs more than it saves.

Stepper = Callable[[int, int], None]
"""Takes the steps from its first argument up to its second."""

start, follow_moments = portable(dual_kernels.start), portable(dual_kernels.follow_moments)
_total_change = portable(dual_kernels.total_change)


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

    step: int
    u: Floats
    q: Floats
    last_u: Floats
    last_q: Floats

    def change(self, problem: Problem) -> float:
        """About how many pixels the step moved the outline.

        It counts q as well, since against strong scores q builds up long before u gives way.
        """
        in_u = _total_change(self.u, self.last_u) / min(len(self.u), 2)
        in_q = _total_change(self.q, self.last_q) / problem.step_size
        area = sum(float(self.u[label].sum()) for label in problem.classes)
        return max(in_u, _Q_WEIGHTS[problem.shape] * in_q) / max(
            math.sqrt(4 * math.pi * area), _MIN_PERIMETER
        )


def solve(
    problem: Problem,
    max_num_iter: int,
    tol: float,
    should_stop: Callable[[Floats, int], bool] | None,
) -> tuple[Floats, int, Status]:
    """The class probabilities, the number of steps, and why they ended."""
    stride = _CHECK_EVERY if tol > 0 else 1 + _MAX_UNBROKEN // (problem.scores.size + _STEP_COST)
    stride = stride if should_stop is None else 1
    for state in ascend(problem, chain(range(stride, max_num_iter, stride), [max_num_iter])):
        if state.step and should_stop is not None and should_stop(state.u, state.step):
            return state.u.copy(), state.step, "stopped"
        if (
            tol > 0
            and state.step
            and state.step % _CHECK_EVERY == 0
            and state.change(problem) < tol
        ):
            return state.u.copy(), state.step, "converged"
    return state.u.copy(), max_num_iter, "max_num_iter"


def ascend(problem: Problem, pauses: Iterable[int]) -> Iterator[Iterate]:
    """Yield the state after each of these numbers of steps."""
    scores, star = problem.scores, problem.shape == "star"
    _, rows, cols = scores.shape
    classes = beside(np.array(problem.classes if problem.shape else (), np.int64), scores)
    center = problem.center or ((rows - 1) / 2, (cols - 1) / 2)
    matrix = (-1, 0, 0, -1) if star else (0, 1, -1, 0)
    fields = beside(np.tile(np.array([*center, *matrix], np.float32), (len(classes), 1)), scores)
    row_sums = np.empty((len(classes), rows, 3), np.float32, like=scores)
    taps = beside(smoothing_taps(problem.spacing), scores)
    min_q = 0 if star else -np.inf
    eps, *_, floor = settings = tuple(
        np.array(
            [problem.eps, problem.smoothing, problem.step_size, min_q, problem.moment_floor], "f4"
        )
    )
    follow = problem.center is None, not star

    u, next_u, q, next_q = _aligned(scores, *[scores.shape] * 2, *[(len(classes), rows, cols)] * 2)
    us, qs, u[:] = (u, next_u), (q, next_q), scores
    start(us[0], eps, classes, fields, floor, row_sums)
    if problem.center is None:
        follow_moments(row_sums, not star, fields)
    run = _stepper(scores, us, qs, row_sums, classes, fields, taps, settings, follow)
    for done, stop in pairwise(chain([0], pauses)):
        run(done, stop)
        now = stop % 2
        yield Iterate(stop, us[now], qs[now], us[1 - now], qs[1 - now])


@portable
def _stepper(scores: Floats, *arguments: Any) -> Stepper:
    """The arguments are the first of `dual_steps`."""
    bands = num_bands(scores)

    def run(done: int, stop: int) -> None:
        share = partial(dual_kernels.dual_steps, scores, *arguments)
        together(partial(share, (done, stop), bands, new_counters(bands)), bands)

    return run


def _aligned(like: Floats, *shapes: tuple[int, ...]) -> list[Floats]:
    """Zeroed arrays that start on cache lines, but not on lines that compete for the cache."""
    sizes = [math.prod(shape) for shape in shapes]
    starts = np.cumsum([0, *((size // _LINE + _STAGGER) * _LINE for size in sizes)])
    block = np.zeros(starts[-1] + _LINE, np.float32, like=like)
    if not on_gpu(block):  # CuPy aligns its arrays itself.
        block = block[-block.ctypes.data // block.itemsize % _LINE :]
    return [
        block[at : at + n].reshape(shape)
        for at, n, shape in zip(starts, sizes, shapes, strict=False)
    ]


def num_bands(scores: Floats) -> int:
    """Into how many bands of rows, one per thread, to split a step."""
    if on_gpu(scores):
        return 1
    return max(1, min(num_threads(), scores.size // _MIN_BAND_PIXELS, int(scores.shape[1])))


def smoothing_taps(spacing: Pair) -> Floats:
    """Half of the Gaussian per axis, narrowed on the coarser axis to equal physical variance."""
    gaussian = np.exp(-0.5 * (np.arange(dual_kernels.REACH + 1) / _KERNEL_WIDTH) ** 2)
    taps = np.outer((min(spacing) / np.array(spacing)) ** 2, gaussian / (2 * gaussian.sum() - 1))
    taps[:, 0] = 1 - 2 * taps[:, 1:].sum(axis=1)
    return taps.astype(np.float32)

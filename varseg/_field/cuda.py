"""Dual ascent and its adjoint on the GPU: a warp for each row, and a lane for each pixel.

The public names stand in for their namesakes in `dual`, `dual_kernels` and `dual_adjoint`.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from varseg._backend.cuda import launch, recorded
from varseg._backend.scalar import exp, f32, sigmoid
from varseg._backend.warps import lanes, warps
from varseg._core.types import Array, Floats
from varseg._field import dual_kernels
from varseg._field.dual import Stepper
from varseg._field.dual_adjoint import add_quadric_row, pull_row, through_softmax
from varseg._field.dual_kernels import (
    Settings,
    ascended,
    blurred,
    field_along,
    field_at,
    mirrored,
    sum_row,
)


def stepper(
    scores: Floats,
    us: tuple[Floats, Floats],
    qs: tuple[Floats, Floats],
    row_sums: Floats,
    constrained: Array,
    fields: Floats,
    taps: Floats,
    settings: Settings,
    follow: tuple[bool, bool],
) -> Stepper:
    """An even and an odd step are recorded as one graph, as a launch takes longer than a step."""

    def step(number: int) -> None:
        old, new = number % 2, 1 - number % 2
        arrays = scores, us[old], qs[old], us[new], qs[new], row_sums
        dual_step(*arrays, constrained, fields, taps, settings, False)
        if follow[0]:
            launch(dual_kernels.follow_moments, len(fields), row_sums, follow[1], fields)

    def two_steps() -> None:
        step(0)
        step(1)

    graph: Callable[[], Callable[[], None]] = cache(lambda: recorded(two_steps))

    def run(done: int, stop: int) -> None:
        while done < stop:
            if done % 2 or done + 1 == stop:
                step(done)
                done += 1
            else:
                graph()()
                done += 2

    return run


def start(u: Floats, *arguments: object) -> None:
    launch(_start, u.shape[1], u, *arguments)


def dual_step(scores: Floats, *arguments: object) -> None:
    """Always over all rows."""
    *arrays, settings, as_logits = arguments[:10]
    assert isinstance(settings, tuple)
    launch(_step, scores.shape[1], scores, *arrays, *settings, as_logits)


def total_change(new: Floats, old: Floats) -> float:
    return float(np.abs(new - old).sum(dtype=np.float64))


def pull_back_step(u: Floats, *arguments: object) -> None:
    launch(_pull_back_step, u.shape[1], u, *arguments[:-2])


def pull_back_softmax(u: Floats, *arguments: object) -> None:
    launch(_pull_back_softmax, u.shape[1], u, *arguments[:-2])


def _start(
    u: Floats, eps: f32, constrained: Array, fields: Floats, floor: f32, row_sums: Floats
) -> None:
    for row in warps(u.shape[1]):
        _finish_row(u, row, eps, constrained, fields, floor, row_sums)


def _step(
    scores: Floats,
    u: Floats,
    q: Floats,
    new_u: Floats,
    new_q: Floats,
    row_sums: Floats,
    constrained: Array,
    fields: Floats,
    taps: Floats,
    eps: f32,
    smoothing: f32,
    tau: f32,
    min_q: f32,
    floor: f32,
    as_logits: bool,
) -> None:
    for row in warps(u.shape[1]):
        for col in lanes(u.shape[2]):
            for label in range(len(u)):
                length = smoothing * (f32(2) * _blur(u[label], row, col, taps) - f32(1))
                new_u[label, row, col] = scores[label, row, col] + length
        _constrain_row(u, q, new_u, new_q, row, constrained, fields, tau, min_q)
        if not as_logits:
            _finish_row(new_u, row, eps, constrained, fields, floor, row_sums)


def _pull_back_step(
    u: Floats,
    new_q: Floats,
    grad_z: Floats,
    new_p: Floats,
    grad_u: Floats,
    p: Floats,
    row_pulls: Floats,
    constrained: Array,
    fields: Floats,
    taps: Floats,
    smoothing: f32,
    tau: f32,
) -> None:
    for row in warps(u.shape[1]):
        for col in lanes(u.shape[2]):
            for label in range(len(u)):
                grad_u[label, row, col] = f32(2) * smoothing * _blur(grad_z[label], row, col, taps)
        _constrain_row(grad_z, new_p, grad_u, p, row, constrained, fields, tau, f32(-np.inf))
        for k in range(len(constrained)):
            label, pulls = constrained[k], row_pulls[k, row]
            pull_row(fields[k], row, u[label], grad_z[label], new_q[k, row], p[k, row], pulls)


def _pull_back_softmax(
    u: Floats,
    grad_u: Floats,
    grad_z: Floats,
    grad_scores: Floats,
    constrained: Array,
    fields: Floats,
    quadrics: Floats,
    eps: f32,
    floor: f32,
) -> None:
    for row in warps(u.shape[1]):
        for k in range(len(constrained)):
            label = constrained[k]
            add_quadric_row(quadrics[k], fields[k], row, u[label, row], floor, grad_u[label, row])
        for col in lanes(u.shape[2]):
            mean = f32(0)
            for label in range(len(u)):
                mean += u[label, row, col] * grad_u[label, row, col]
            for label in range(len(u)):
                at = label, row, col
                grad_z[at] = through_softmax(u[at], grad_u[at], mean, f32(1) / eps)
                grad_scores[at] += grad_z[at]


def _blur(u: Floats, row: int, col: int, taps: Floats) -> f32:
    cols = u.shape[1]
    left = _blur_down(u, row, mirrored(col - 1, cols), taps[0])
    right = _blur_down(u, row, mirrored(col + 1, cols), taps[0])
    far_left = _blur_down(u, row, mirrored(col - 2, cols), taps[0])
    far_right = _blur_down(u, row, mirrored(col + 2, cols), taps[0])
    across = taps[1, 0], taps[1, 1], taps[1, 2]
    return blurred(across, _blur_down(u, row, col, taps[0]), left + right, far_left + far_right)


def _blur_down(u: Floats, row: int, col: int, taps: Floats) -> f32:
    near = u[mirrored(row - 1, len(u)), col] + u[mirrored(row + 1, len(u)), col]
    far = u[mirrored(row - 2, len(u)), col] + u[mirrored(row + 2, len(u)), col]
    return blurred((taps[0], taps[1], taps[2]), u[row, col], near, far)


def _constrain_row(
    u: Floats,
    q: Floats,
    logits: Floats,
    new_q: Floats,
    row: int,
    constrained: Array,
    fields: Floats,
    tau: f32,
    min_q: f32,
) -> None:
    """Store q', and take div(q' T) off the logits. Each pixel redoes its neighbours' ascent."""
    for k in range(len(constrained)):
        label, field = constrained[k], fields[k]
        for col in lanes(u.shape[2]):
            new_q[k, row, col], down, across = _flux(u[label], q[k], field, row, col, tau, min_q)
            if row > 0:
                down -= _flux(u[label], q[k], field, row - 1, col, tau, min_q)[1]
            if col > 0:
                across -= _flux(u[label], q[k], field, row, col - 1, tau, min_q)[2]
            logits[label, row, col] -= down + across


def _flux(
    u: Floats, q: Floats, field: Floats, row: int, col: int, tau: f32, min_q: f32
) -> tuple[f32, f32, f32]:
    """q', and the two parts of q' T, of which none leaves the frame."""
    below, right = min(row + 1, u.shape[0] - 1), min(col + 1, u.shape[1] - 1)
    down, across, _ = field_at(field_along(field, row), col)
    slopes = u[below, col] - u[row, col], u[row, right] - u[row, col]
    value = ascended(q[row, col], tau, min_q, (down, across), slopes)
    return value, value * down * f32(below - row), value * across * f32(right - col)


def _finish_row(
    u: Floats, row: int, eps: f32, constrained: Array, fields: Floats, floor: f32, row_sums: Floats
) -> None:
    """Turn one row of logits into probabilities, and sum it."""
    sharpness = f32(1) / eps
    for col in lanes(u.shape[2]):
        if len(u) == 1:
            u[0, row, col] = sigmoid(u[0, row, col] * sharpness)
            continue
        peak, total = f32(-np.inf), f32(0)
        for label in range(len(u)):
            peak = max(peak, u[label, row, col])
        for label in range(len(u)):
            u[label, row, col] = exp((u[label, row, col] - peak) * sharpness)
            total += u[label, row, col]
        for label in range(len(u)):
            u[label, row, col] /= total
    for k in range(len(constrained)):
        sum_row(u[constrained[k], row], floor, fields[k, 1], row_sums[k, row])

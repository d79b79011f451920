"""The exact adjoint of one step of dual ascent, fused over rows.

A step maps u and q to logits z, and the next u is softmax(z / eps). Here `grad_x` in code, and x^
in formulas, is the derivative of a loss by x. For a fixed field the step is affine, and its linear
part is its own adjoint, with z^ in the place of u and p = -tau q^ in that of q. So the forward
kernel's rows do most of the work, and only the field and the softmax need derivatives of their own.
"""

import numpy as np

from varseg._backend.jit import helper, kernel
from varseg._backend.scalar import f32
from varseg._backend.warps import across_lanes, has_turn, lanes, warps
from varseg._core.types import Array, Doubles, Floats
from varseg._field.dual_kernels import (
    MIN_MASS,
    PAD,
    ascend_row,
    blur_down,
    field_along,
    field_at,
    field_row,
    field_size,
    logit_row,
    moments,
)

_NEGLIGIBLE = 1e-30  # Saturated pixels would breed subnormals, which many processors crawl through.


@kernel
def pull_back_step(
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
    first: int,
    stop: int,
) -> None:
    """For rows first to stop, from z^ and the p' of the step after:

        p = p' - tau T . grad z^
        u^ = 2 lambda k * z^ - div(p T)

    `row_pulls` receives `pull_row`, from which follows the part of u^ that passes through T.
    """
    classes, _, cols = u.shape
    line, spare = np.empty(cols + 2 * PAD, u.dtype), np.empty(cols, u.dtype)
    flux = np.zeros((classes, 3, (cols // PAD + 2) * PAD), u.dtype)
    no_scores = np.zeros(cols, u.dtype)
    for row in range(max(first - 1, 0), stop):
        for k in range(len(constrained)):
            label = constrained[k]
            down, across = flux[label, row & 1, :cols], flux[label, 2, PAD : PAD + cols]
            p_row = p[k, row] if row >= first else spare  # The row above is another thread's.
            field_row(fields[k], row, down, across)
            ascend_row(grad_z[label], row, new_p[k, row], tau, f32(-np.inf), p_row, down, across)
            if row >= first:
                pulls = row_pulls[k, row]
                pull_row(fields[k], row, u[label], grad_z[label], new_q[k, row], p_row, pulls)
        if row < first:
            continue
        for label in range(classes):
            blur_down(grad_z[label], row, taps[0], line)
            out = grad_u[label, row]
            logit_row(no_scores, f32(0), row, line, taps[1], smoothing, flux[label], out)


@helper
def pull_row(
    field: Floats, row: int, u: Floats, grad_z: Floats, q: Floats, p: Floats, pulls: Floats
) -> None:
    """Sums of V^ and of V^ (col - centre), down and across, where T = V / |V|:

    T^ = q' grad z^ + p grad u
    V^ = (T^ - (T . T^) T) / |V|
    """
    rows, cols = u.shape
    below, last, line = min(row + 1, rows - 1), cols - 1, field_along(field, row)
    u_here, u_below, z_here, z_below = u[row], u[below], grad_z[row], grad_z[below]
    total_down, total_across, moment_down, moment_across = f32(0), f32(0), f32(0), f32(0)
    for col in lanes(last):
        down = q[col] * (z_below[col] - z_here[col]) + p[col] * (u_below[col] - u_here[col])
        across = q[col] * (z_here[col + 1] - z_here[col]) + p[col] * (u_here[col + 1] - u_here[col])
        down, across = _through_unit_length(field_at(line, col), down, across)
        offset = f32(np.int32(col)) - field[1]
        total_down, total_across = total_down + down, total_across + across
        moment_down, moment_across = moment_down + down * offset, moment_across + across * offset
    # The last column has no difference across. Only the lane that wrote its p may read it.
    down = q[last] * (z_below[last] - z_here[last]) + p[last] * (u_below[last] - u_here[last])
    down = down if has_turn(last) else f32(0)
    down, across = _through_unit_length(field_at(line, last), down, f32(0))
    offset = f32(last) - field[1]
    pulls[0], pulls[2] = across_lanes(total_down + down), across_lanes(total_across + across)
    pulls[1] = across_lanes(moment_down + down * offset)
    pulls[3] = across_lanes(moment_across + across * offset)


@helper
def _through_unit_length(tangent: tuple[f32, f32, f32], down: f32, across: f32) -> tuple[f32, f32]:
    t_down, t_across, unit = tangent
    along = t_down * down + t_across * across
    return (down - along * t_down) * unit, (across - along * t_across) * unit


@kernel
def pull_back_fields(row_pulls: Floats, fields: Floats, grad_fields: Doubles) -> None:
    """Add to the derivative by each field's six numbers. From V = A (pixel - centre):

    A^ = sum of V^ (pixel - centre)^T
    centre^ = -A^T (sum of V^)
    """
    for k in warps(len(fields)):
        field, grad = fields[k], grad_fields[k]
        for part in range(2):  # Down, then across.
            total, by_row, by_col = 0.0, 0.0, 0.0
            for row in lanes(row_pulls.shape[1]):
                total += row_pulls[k, row, 2 * part]
                by_row += row_pulls[k, row, 2 * part] * (row - field[0])
                by_col += row_pulls[k, row, 2 * part + 1]
            total, by_row, by_col = across_lanes(total), across_lanes(by_row), across_lanes(by_col)
            if has_turn(0):
                grad[0] -= field[2 * part + 2] * total
                grad[1] -= field[2 * part + 3] * total
                grad[2 * part + 2] += by_row
                grad[2 * part + 3] += by_col


@kernel
def pull_back_moments(
    row_sums: Floats, fields: Floats, grad_fields: Doubles, quadrics: Floats
) -> None:
    """Turn `grad_fields` into the derivative by a pixel's weight, with d = pixel - centre:

        w^ = (centre^ . d + S^ : (d d^T - S)) / mass

    `quadrics` receives its coefficients of 1, dr, dc, dr^2, dr dc and dc^2. A class with no mass
    had kept its field from the step before, so it keeps its `grad_fields` for that step too.
    """
    for k in warps(len(fields)):
        mass, _, _, rr, rc, cc = moments(row_sums[k])
        field, grad, quadric = fields[k], grad_fields[k], quadrics[k]
        if not has_turn(0):
            continue
        if mass < MIN_MASS:
            for term in range(6):
                quadric[term] = 0
            continue
        size, grad_size = field_size(rr, cc), 0.0
        for entry in range(2, 6):
            grad_size -= grad[entry] * field[entry] / size
        grad_rr, grad_cc = grad_size + grad[3] / size, grad_size - grad[4] / size
        grad_rc = (grad[5] - grad[2]) / size
        constant = -(grad_rr * rr + grad_rc * rc + grad_cc * cc)
        quadric[0], quadric[1], quadric[2] = constant / mass, grad[0] / mass, grad[1] / mass
        quadric[3], quadric[4], quadric[5] = grad_rr / mass, grad_rc / mass, grad_cc / mass
        for entry in range(6):
            grad[entry] = 0


@kernel
def pull_back_softmax(
    u: Floats,
    grad_u: Floats,
    grad_z: Floats,
    grad_scores: Floats,
    constrained: Array,
    fields: Floats,
    quadrics: Floats,
    eps: f32,
    floor: f32,
    first: int,
    stop: int,
) -> None:
    """For rows first to stop, add w^ to u^ wherever u > floor, and then:

        z^ = u (u^ - sum over classes of u u^) / eps
        scores^ += z^

    For a single plane that is u (1 - u) u^ / eps, the sigmoid's.
    """
    classes, _, cols = u.shape
    mean, sharpness = np.empty(cols, u.dtype), f32(1) / eps
    for row in range(first, stop):
        for k in range(len(constrained)):
            label = constrained[k]
            add_quadric_row(quadrics[k], fields[k], row, u[label, row], floor, grad_u[label, row])
        mean[:] = 0
        for label in range(classes):
            for col in range(cols):
                mean[col] += u[label, row, col] * grad_u[label, row, col]
        for label in range(classes):
            values, pulls = u[label, row], grad_u[label, row]
            out, total = grad_z[label, row], grad_scores[label, row]
            for col in range(cols):
                grad = through_softmax(values[col], pulls[col], mean[col], sharpness)
                out[col], total[col] = grad, total[col] + grad


@helper
def through_softmax(u: f32, grad_u: f32, mean: f32, sharpness: f32) -> f32:
    grad = u * (grad_u - mean) * sharpness
    return f32(0) if abs(grad) < f32(_NEGLIGIBLE) else grad


@helper
def add_quadric_row(
    quadric: Floats, field: Floats, row: int, u: Floats, floor: f32, grad_u: Floats
) -> None:
    dr, center = f32(row) - field[0], field[1]
    constant = quadric[0] + dr * (quadric[1] + dr * quadric[3])
    linear, square = quadric[2] + dr * quadric[4], quadric[5]
    for col in lanes(len(u)):
        dc = f32(np.int32(col)) - center
        grad_u[col] += constant + dc * (linear + dc * square) if u[col] > floor else f32(0)

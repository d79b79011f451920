"""One step of the ellipse paper's Algorithm 1, fused over rows.

A field is six numbers: a centre and a matrix A, for T = A (pixel - centre) scaled to unit length.
The kernels work in the type of their arrays, float32 or float64.
"""

import numpy as np

from varseg._backend.jit import helper, kernel
from varseg._backend.scalar import exp, f32, sigmoid
from varseg._backend.tickets import ALL_TAKEN, finish, open_next_step, take
from varseg._backend.warps import across_lanes, has_turn, lanes, warps
from varseg._core.types import Array, Floats

REACH = 2
"""Half-width of the smoothing kernel k."""

PAD = 8
"""Before a scratch row: one vector, so that stores to the row stay aligned."""

MIN_MASS = 1e-6
"""A class with less than this has no moments."""

FieldLine = tuple[f32, f32, f32, f32, f32]
Settings = tuple[f32, f32, f32, f32, f32]
"""eps, lambda, tau, the least q, and the floor of the moments."""


@kernel
def dual_steps(
    scores: Floats,
    us: tuple[Floats, Floats],
    qs: tuple[Floats, Floats],
    row_sums: Floats,
    constrained: Array,
    fields: Floats,
    taps: Floats,
    settings: Settings,
    follow: tuple[bool, bool],
    steps: tuple[int, int],
    bands: int,
    counters: Array,
    own_band: int,
) -> bool:
    """One thread's share of the steps from `steps[0]` to `steps[1]`; False if it must be resumed.

    Step n reads `us[n % 2]` and `qs[n % 2]`, and writes the others. `follow` says whether
    the fields then follow the moments, and whether they are tangential.
    """
    rows = scores.shape[1]
    while True:
        ticket = take(counters, bands, steps[1] - steps[0], own_band)
        if ticket < 0:
            return ticket == ALL_TAKEN
        step, band = divmod(ticket, bands)
        old = (steps[0] + step) & 1
        first, stop = rows * band // bands, rows * (band + 1) // bands
        u, q, new_u, new_q = us[old], qs[old], us[1 - old], qs[1 - old]
        as_logits = first > stop  # Never, but a literal False would compile a second `dual_step`.
        dual_step(
            scores,
            u,
            q,
            new_u,
            new_q,
            row_sums,
            constrained,
            fields,
            taps,
            settings,
            as_logits,
            first,
            stop,
        )
        if finish(counters, bands):
            if follow[0]:
                follow_moments(row_sums, follow[1], fields)
            open_next_step(counters)


@kernel
def dual_step(
    scores: Floats,
    u: Floats,
    q: Floats,
    new_u: Floats,
    new_q: Floats,
    row_sums: Floats,
    constrained: Array,
    fields: Floats,
    taps: Floats,
    settings: Settings,
    as_logits: bool,
    first: int,
    stop: int,
) -> None:
    """For rows first to stop, and each constrained class with its own q and T:

        q' = max(q - tau T . grad u, min_q)
        u' = softmax((scores - lambda k * (1 - 2 u) - div(q' T)) / eps)

    A single plane of scores gets the sigmoid. `row_sums` receives `sum_row` of u'. With
    `as_logits`, the step ends before the division by eps, and leaves `row_sums` alone.
    """
    eps, smoothing, tau, min_q, moment_floor = settings
    classes, _, cols = u.shape
    line, spare = np.empty(cols + 2 * PAD, u.dtype), np.empty(cols, u.dtype)
    # Per class, q T: its downward part on even and on odd rows, and its part across.
    flux = np.zeros((classes, 3, (cols // PAD + 2) * PAD), u.dtype)
    for row in range(max(first - 1, 0), stop):
        for k in range(len(constrained)):
            label = constrained[k]
            down, across = flux[label, row & 1, :cols], flux[label, 2, PAD : PAD + cols]
            field_row(fields[k], row, down, across)
            target = new_q[k, row] if row >= first else spare  # The row above is another thread's.
            ascend_row(u[label], row, q[k, row], tau, min_q, target, down, across)
        if row < first:
            continue
        for label in range(classes):
            blur_down(u[label], row, taps[0], line)
            given, logits = scores[label, row], new_u[label, row]
            logit_row(given, smoothing, row, line, taps[1], smoothing, flux[label], logits)
        if as_logits:
            continue
        normalise_row(new_u, row, eps, line, spare)
        for k in range(len(constrained)):
            sum_row(new_u[constrained[k], row], moment_floor, fields[k, 1], row_sums[k, row])


@helper
def field_along(field: Floats, row: int) -> FieldLine:
    """What `field_at` needs for one row, held outside memory so that its loops vectorise."""
    offset = f32(row) - field[0]
    return field[1], field[2] * offset, field[3], field[4] * offset, field[5]


@helper
def field_at(line: FieldLine, col: int) -> tuple[f32, f32, f32]:
    """The two parts of T at a pixel, and the factor that gave them unit length."""
    center, down_base, down_slope, across_base, across_slope = line
    offset = f32(np.int32(col)) - center
    dr, dc = down_base + down_slope * offset, across_base + across_slope * offset
    unit = f32(1) / np.sqrt(dr * dr + dc * dc + f32(1e-12))
    return dr * unit, dc * unit, unit


@helper
def field_row(field: Floats, row: int, down: Floats, across: Floats) -> None:
    """One row of T. A loop of its own, as the square root would stall the next one."""
    line = field_along(field, row)
    for col in range(len(down)):
        down[col], across[col], _ = field_at(line, col)


@helper
def ascend_row(
    u: Floats,
    row: int,
    q: Floats,
    tau: f32,
    min_q: f32,
    new_q: Floats,
    down: Floats,
    across: Floats,
) -> None:
    """Update one row of q, and turn T = (down, across) into q T."""
    rows, cols = u.shape
    here, below = u[row], u[min(row + 1, rows - 1)]
    last = cols - 1
    for col in range(last):
        slopes = below[col] - here[col], here[col + 1] - here[col]
        value = ascended(q[col], tau, min_q, (down[col], across[col]), slopes)
        new_q[col], down[col], across[col] = value, value * down[col], value * across[col]
    last_slopes = below[last] - here[last], f32(0)
    new_q[last] = ascended(q[last], tau, min_q, (down[last], across[last]), last_slopes)
    down[last], across[last] = new_q[last] * down[last], 0
    if row == rows - 1:
        for col in range(cols):
            down[col] = 0


@helper
def ascended(q: f32, tau: f32, min_q: f32, t: tuple[f32, f32], slopes: tuple[f32, f32]) -> f32:
    return max(q - tau * (t[0] * slopes[0] + t[1] * slopes[1]), min_q)


@helper
def blurred(taps: tuple[f32, f32, f32], value: f32, near_pair: f32, far_pair: f32) -> f32:
    return taps[0] * value + taps[1] * near_pair + taps[2] * far_pair


@helper
def mirrored(index: int, size: int) -> int:
    return min(max(index, -1 - index), 2 * size - 1 - index)


@helper
def blur_down(u: Floats, row: int, taps: Floats, line: Floats) -> None:
    """Blur across rows into the middle of `line`. Both borders mirror."""
    rows, cols = u.shape
    far_up, up = u[mirrored(row - 2, rows)], u[mirrored(row - 1, rows)]
    down, far_down = u[mirrored(row + 1, rows)], u[mirrored(row + 2, rows)]
    here, weights = u[row], (taps[0], taps[1], taps[2])
    for col in range(cols):
        line[col + PAD] = blurred(
            weights, here[col], up[col] + down[col], far_up[col] + far_down[col]
        )
    for k in range(REACH):
        line[PAD - 1 - k], line[cols + PAD + k] = line[PAD + k], line[cols + PAD - 1 - k]


@helper
def logit_row(
    scores: Floats,
    bias: f32,
    row: int,
    line: Floats,
    taps: Floats,
    smoothing: f32,
    flux: Floats,
    logits: Floats,
) -> None:
    """One row of scores - bias + 2 lambda k * u - div(flux), given `blur_down` of u in `line`."""
    down, above, across = flux[row & 1], flux[1 - (row & 1)], flux[2, PAD - 1 :]
    line = line[PAD - REACH :]
    twice = smoothing + smoothing
    weights = twice * taps[0], twice * taps[1], twice * taps[2]
    for col in range(len(logits)):
        near, far = line[col + 1] + line[col + 3], line[col] + line[col + 4]
        divergence = down[col] - above[col] + across[col + 1] - across[col]
        logits[col] = scores[col] - bias + blurred(weights, line[col + 2], near, far) - divergence


@helper
def normalise_row(planes: Floats, row: int, eps: f32, peak: Floats, total: Floats) -> None:
    """Turn one row of logits into probabilities, in place."""
    classes, _, cols = planes.shape
    sharpness = f32(1) / eps
    if classes == 1:
        values = planes[0, row]
        for col in range(cols):
            values[col] = sigmoid(values[col] * sharpness)
        return
    for col in range(cols):
        peak[col], total[col] = -np.inf, 0
    for label in range(classes):
        for col in range(cols):
            peak[col] = max(peak[col], planes[label, row, col])
    for label in range(classes):
        values = planes[label, row]
        for col in range(cols):
            values[col] = exp(min(values[col] - peak[col], f32(0)) * sharpness)
            total[col] += values[col]
    for label in range(classes):
        values = planes[label, row]
        for col in range(cols):
            values[col] = min(values[col] / total[col], f32(1))


@helper
def sum_row(u: Floats, floor: f32, center: f32, sums: Floats) -> None:
    """Sums of w, w x and w x^2, with w = max(u - floor, 0) and x measured from `center`."""
    mass, first, second = f32(0), f32(0), f32(0)
    for col in lanes(len(u)):
        weight, offset = max(u[col] - floor, f32(0)), f32(np.int32(col)) - center
        mass += weight
        first += weight * offset
        second += weight * offset * offset
    sums[0], sums[1], sums[2] = across_lanes(mass), across_lanes(first), across_lanes(second)


@kernel
def start(
    u: Floats, eps: f32, constrained: Array, fields: Floats, floor: f32, row_sums: Floats
) -> None:
    """Turn scores into u = softmax(scores / eps) in place, and fill `row_sums`."""
    peak, total = np.empty(u.shape[2], u.dtype), np.empty(u.shape[2], u.dtype)
    for row in range(u.shape[1]):
        normalise_row(u, row, eps, peak, total)
        for k in range(len(constrained)):
            sum_row(u[constrained[k], row], floor, fields[k, 1], row_sums[k, row])


@kernel
def follow_moments(row_sums: Floats, tangential: bool, fields: Floats) -> None:
    """Centre each field on its class's centroid; if `tangential`, fit it to the moments S too:

        T = (Srr dc - Src dr, Src dc - Scc dr)

    A class with no mass keeps its field.
    """
    for k in warps(len(fields)):
        mass, r, c, rr, rc, cc = moments(row_sums[k])
        if mass < MIN_MASS or not has_turn(0):
            continue
        fields[k, 0], fields[k, 1] = r, fields[k, 1] + c
        if tangential:
            size = field_size(rr, cc)
            fields[k, 2], fields[k, 3] = -rc / size, rr / size
            fields[k, 4], fields[k, 5] = -cc / size, rc / size


@helper
def moments(row_sums: Floats) -> tuple[float, float, float, float, float, float]:
    """The mass, the centroid (its column as `sum_row` measured it), and Srr, Src and Scc.

    Rows are added in order, so the result does not depend on how threads shared them.
    """
    mass, r, c, rr, rc, cc = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for row in lanes(len(row_sums)):
        weight, first = np.float64(row_sums[row, 0]), np.float64(row_sums[row, 1])
        mass, r, rr = mass + weight, r + row * weight, rr + row * row * weight
        c, rc, cc = c + first, rc + row * first, cc + row_sums[row, 2]
    mass, r, c = across_lanes(mass), across_lanes(r), across_lanes(c)
    rr, rc, cc = across_lanes(rr), across_lanes(rc), across_lanes(cc)
    r, c = r / mass, c / mass
    return mass, r, c, rr / mass - r * r, rc / mass - r * c, cc / mass - c * c


@helper
def field_size(rr: float, cc: float) -> float:
    """What the moments are divided by, to keep a field's matrix near 1."""
    return rr + cc + 1e-6


@kernel
def total_change(new: Floats, old: Floats) -> float:
    """The sum of |new - old| over (classes, M, N)."""
    total = 0.0
    for label in range(len(new)):
        for row in range(new.shape[1]):
            change = f32(0)
            for col in range(new.shape[2]):
                change += abs(new[label, row, col] - old[label, row, col])
            total += np.float64(change)
    return total

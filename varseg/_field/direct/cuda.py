"""The direct search on the GPU: a warp for each candidate, or a thread for each sample.

The public names stand in for their namesakes in this package. What they return to the CPU is a few
numbers for each candidate.
"""

import numpy as np

from varseg._backend.cuda import launch
from varseg._backend.device import beside, ndimage_for, to_host
from varseg._backend.scalar import f32, sigmoid
from varseg._backend.warps import WARP, lanes, threads, warps
from varseg._core.types import Array, Doubles, Floats
from varseg._field.direct.edges import PEAKS, place_peaks
from varseg._field.direct.fit import fit_ellipse
from varseg._field.direct.pyramid import unwrap_pose
from varseg._field.direct.rays import (
    CROSSWISE,
    LEVEL,
    NUM_FEATURES,
    SLOPE,
    STEEPNESS,
    THINNING,
    center_and_spread,
    hide_glints,
    known_or_zero,
    saturated,
    standard_score,
    summarise_rings,
)
from varseg._field.direct.scan import saturated_slopes


def unwrap(
    planes: Floats,
    frame: tuple[float, float, float],
    poses: Doubles,
    levels: Array,
    level: int,
    rings: Floats,
    directions: Floats,
    samples: Floats,
) -> None:
    chosen, count = np.flatnonzero(levels == level), directions.shape[1]
    corners = np.empty((len(chosen), count), np.uint32, like=planes)
    shares = np.empty((len(chosen), 2, count), np.float32, like=planes)
    image = planes.reshape(len(planes), -1), *planes.shape[1:], *frame
    launch(_unwrap, len(chosen), *image, poses, chosen, rings, directions, corners, shares, samples)


def describe_all(
    samples: Floats,
    flat: Floats,
    knees: Floats,
    aspect: f32,
    out: Floats,
    spreads: Floats,
    seen: Floats,
) -> None:
    count, planes, _, rays = samples.shape
    few = flat[:, :, ::THINNING][:, :, : flat.shape[2] // THINNING]
    wild = np.empty((count, planes, rays), np.float32, like=samples)
    scales = np.empty((count, planes, 2), np.float32, like=samples)
    launch(_measure, count * planes, samples, few, wild, scales)
    launch(_describe, samples.size // WARP, samples, scales, knees, aspect, out)
    spreads[:] = to_host(scales[:, :, 1])
    seen[:] = to_host((~np.isnan(samples[:, 0])).mean(axis=2, dtype=np.float32))


def ring_summary(features: Floats, seen: Floats) -> Floats:
    count, num_features, rings, _ = features.shape
    shape = count, num_features + num_features // NUM_FEATURES, rings
    summary = np.empty(shape, np.float32, like=features)
    launch(_summarise, count, features, seen, summary)
    return np.asarray(to_host(summary))


def respond(features: Floats, chosen: Array, profiles: Floats, bias: f32, kinds: Array) -> Floats:
    _, _, rings, rays = features.shape
    shape = len(chosen), rings - profiles.shape[2] + 1, rays
    responses = np.empty(shape, np.float32, like=features)
    launch(_respond, shape[0] * shape[1], features, chosen, profiles, bias, kinds, responses)
    return responses


def edge_points(responses: Floats, directions: Floats, step: f32) -> Floats:
    count, _, rays = responses.shape
    points = np.zeros((count, 3, PEAKS, rays), np.float32, like=responses)
    launch(_edge_points, count, responses, directions, step, points)
    return points.reshape(count, 3, PEAKS * rays)


def fit_ellipses(
    points: Floats,
    poses: Doubles,
    wide: float,
    narrow: float,
    num_gaps: int,
    usual: tuple[float, float, float],
) -> tuple[Doubles, Doubles]:
    """Every lane solves the small system for itself, which spares them waiting for each other."""
    count, starts = len(poses), beside(poses, points)
    fitted, held = starts.copy(), np.empty(count, like=points)
    terms = np.empty((count, 7, points.shape[2]), np.float32, like=points)
    scratch = (np.empty((count, WARP, *shape), like=points) for shape in ((5, 6), (5,)))
    settings = float(wide), float(narrow), num_gaps, *map(float, usual)
    launch(_fit, count, points, starts, *settings, terms, *scratch, fitted, held)
    return to_host(fitted), to_host(held)


def match(plane: Floats, offsets: Array, weights: Floats, signed: bool) -> tuple[Floats, Array]:
    slopes = np.zeros((2, *plane.shape), np.float32, like=plane)
    slopes[0, 1:-1, 1:-1] = plane[2:, 1:-1] - plane[:-2, 1:-1]
    slopes[1, 1:-1, 1:-1] = plane[1:-1, 2:] - plane[1:-1, :-2]
    slopes = np.nan_to_num(slopes)
    total = float(np.abs(slopes).sum())
    launch(_saturate, len(plane), slopes, f32(plane.size / total if total > 0 else 0))
    best, which = np.zeros_like(plane), np.zeros(plane.shape, np.int32, like=plane)
    launch(_slide, plane.size // WARP + 1, slopes, offsets, weights, signed, best, which)
    return np.pad(best, 1), np.pad(which, 1)


def best_peaks(best: Floats, which: Array, limit: int) -> Doubles:
    peaks = np.flatnonzero((best > 0) & (best == ndimage_for(best).maximum_filter(best, 3)))
    peaks = peaks[np.argsort(-best.ravel()[peaks], kind="stable")[:limit]]
    rows, cols = np.divmod(to_host(peaks), best.shape[1])
    templates, scores = (to_host(plane.ravel()[peaks]) for plane in (which, best))
    return np.column_stack([rows - 1.0, cols - 1.0, templates, scores])


def _unwrap(
    flat: Floats,
    rows: int,
    cols: int,
    top: float,
    left: float,
    size: float,
    poses: Doubles,
    chosen: Array,
    rings: Floats,
    directions: Floats,
    corners: Array,
    shares: Floats,
    samples: Floats,
) -> None:
    for n in warps(len(chosen)):
        pose, out, scratch = (
            poses[chosen[n]],
            samples[chosen[n]],
            (corners[n], shares[n, 0], shares[n, 1]),
        )
        unwrap_pose(flat, (rows, cols), (top, left, size), pose, rings, directions, scratch, out)


def _measure(samples: Floats, few: Floats, wild: Floats, scales: Floats) -> None:
    planes = samples.shape[1]
    for n in warps(len(samples) * planes):
        index, plane = n // planes, n % planes
        center, spread = center_and_spread(few[index, plane])
        hide_glints(samples[index, plane], center, spread, wild[index, plane])
        scales[index, plane, 0], scales[index, plane, 1] = center, spread


def _describe(samples: Floats, scales: Floats, knees: Floats, aspect: f32, out: Floats) -> None:
    _, planes, rings, rays = samples.shape
    for n in threads(samples.size):
        index, plane, at = (
            n // (planes * rings * rays),
            n // (rings * rays) % planes,
            n % (rings * rays),
        )
        ring, t, values, features = at // rays, at % rays, samples[index, plane], out[index, plane]
        center, spread = scales[index, plane, 0], scales[index, plane, 1]
        inner = standard_score(values[max(ring - 1, 0), t], center, spread)
        outer = standard_score(values[min(ring + 1, rings - 1), t], center, spread)
        before = standard_score(values[ring, (t + rays - 1) % rays], center, spread)
        after = standard_score(values[ring, (t + 1) % rays], center, spread)
        slope, crosswise = saturated(outer - inner, aspect * (after - before), knees[index])
        features[LEVEL, at] = known_or_zero(standard_score(values[ring, t], center, spread))
        features[SLOPE, at], features[STEEPNESS, at] = slope, abs(slope)
        features[CROSSWISE, at] = crosswise


def _summarise(features: Floats, seen: Floats, summary: Floats) -> None:
    for index in warps(len(features)):
        summarise_rings(features[index], seen[index], summary[index])


def _respond(
    features: Floats, chosen: Array, profiles: Floats, bias: f32, kinds: Array, responses: Floats
) -> None:
    count, offsets, rays = responses.shape
    for n in warps(count * offsets):
        index, offset = n // offsets, n % offsets
        view, profile = features[chosen[index]], profiles[kinds[index]]
        for t in lanes(rays):
            total = bias
            for feature in range(len(profile)):
                for j in range(profile.shape[1]):
                    total += profile[feature, j] * view[feature, offset + j, t]
            responses[index, offset, t] = sigmoid(total)


def _edge_points(responses: Floats, directions: Floats, step: f32, points: Floats) -> None:
    for index in warps(len(responses)):
        place_peaks(responses[index], directions, step, points[index])


def _fit(
    points: Floats,
    poses: Doubles,
    wide: float,
    narrow: float,
    num_gaps: int,
    upright: float,
    slanted: float,
    weight: float,
    terms: Floats,
    systems: Doubles,
    conics: Doubles,
    fitted: Doubles,
    held: Doubles,
) -> None:
    settings = wide, narrow, num_gaps, (upright, slanted, weight)
    for index in warps(len(poses)):
        for lane in lanes(WARP):
            scratch = terms[index], systems[index, lane], conics[index, lane]
            held[index] = fit_ellipse(points[index], poses[index], settings, scratch, fitted[index])


def _saturate(slopes: Floats, scale: f32) -> None:
    down, across = slopes[0], slopes[1]
    for row in warps(len(down)):
        for col in lanes(down.shape[1]):
            at = row, col
            down[at], across[at] = saturated_slopes(down[at] * scale, across[at] * scale)


def _slide(
    slopes: Floats, offsets: Array, weights: Floats, keep_sign: bool, best: Floats, which: Array
) -> None:
    rows, cols = best.shape
    for n in threads(best.size):
        at = n // cols, n % cols
        for shape in range(len(offsets)):
            total = f32(0)
            for tap in range(offsets.shape[1]):
                row, col = at[0] + offsets[shape, tap, 0], at[1] + offsets[shape, tap, 1]
                if min(row, col) >= 0 and row < rows and col < cols:
                    total += weights[shape, tap, 0] * slopes[0, row, col]
                    total += weights[shape, tap, 1] * slopes[1, row, col]
            total = total if keep_sign else abs(total)
            if total > best[at]:
                best[at], which[at] = total, shape

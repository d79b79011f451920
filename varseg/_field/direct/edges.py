"""Where on each ray the outline is."""

import numpy as np

from varseg._backend.device import portable
from varseg._backend.jit import helper, kernel
from varseg._backend.scalar import f32, sigmoid
from varseg._backend.warps import lanes
from varseg._core.types import Array, Floats

PEAKS = 2


@portable
@kernel
def respond(features: Floats, chosen: Array, profiles: Floats, bias: f32, kinds: Array) -> Floats:
    """The probability of the outline at each offset r of each ray t of pose p:

    sigmoid(bias + sum over f, j of profiles[kinds[p], f, j] features[chosen[p], f, r + j, t])
    """
    count, num_features, rings, rays = features.shape
    length = profiles.shape[2]
    size = (rings - length + 1) * rays
    flat = features.reshape(count, num_features, rings * rays)
    responses = np.zeros((len(chosen), size), np.float32)
    for index in range(len(chosen)):
        _correlate(flat[chosen[index]], profiles[kinds[index]], bias, rays, responses[index])
    return responses.reshape(len(chosen), rings - length + 1, rays)


@helper
def _correlate(features: Floats, profile: Floats, bias: f32, rays: int, out: Floats) -> None:
    for feature in range(len(profile)):
        for j in range(profile.shape[1]):
            weight, source = profile[feature, j], features[feature, j * rays :]
            if weight != 0:
                for i in range(len(out)):
                    out[i] += weight * source[i]
    for i in range(len(out)):
        out[i] = sigmoid(out[i] + bias)


@portable
@kernel
def edge_points(responses: Floats, directions: Floats, step: f32) -> Floats:
    """The two highest peaks on each ray, as (x, y, height) in the pose's unit frame."""
    count, _, rays = responses.shape
    points = np.zeros((count, 3, PEAKS, rays), np.float32)
    for index in range(count):
        place_peaks(responses[index], directions, step, points[index])
    return points.reshape(count, 3, PEAKS * rays)


@helper
def place_peaks(response: Floats, directions: Floats, step: f32, points: Floats) -> None:
    _two_peaks(response, points[0], points[2])
    for peak in range(PEAKS):
        x, y = points[0, peak], points[1, peak]
        for t in lanes(len(x)):
            radius = f32(1) + step * (x[t] - f32(len(response) // 2))
            x[t], y[t] = radius * directions[0, t], radius * directions[1, t]


@helper
def _two_peaks(response: Floats, places: Floats, heights: Floats) -> None:
    """Each peak's height, and its offset by a parabola through three samples."""
    offsets, rays = response.shape
    first_at, second_at, first, second = places[0], places[1], heights[0], heights[1]
    for offset in range(1, offsets - 1):
        inner, middle, outer = response[offset - 1], response[offset], response[offset + 1]
        for t in lanes(rays):
            rise, fall = middle[t] - inner[t], middle[t] - outer[t]
            at = f32(offset) + f32(0.5) * (rise - fall) / (rise + fall + f32(1e-12))
            height = middle[t] if (rise > 0) & (fall >= 0) else f32(0)
            best, best_at, runner_up, runner_up_at = first[t], first_at[t], second[t], second_at[t]
            wins, follows = height > best, height > runner_up
            first[t], first_at[t] = max(height, best), at if wins else best_at
            second[t] = max(runner_up, min(height, best))
            second_at[t] = best_at if wins else (at if follows else runner_up_at)

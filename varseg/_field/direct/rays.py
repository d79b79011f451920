"""What lies along rays across a candidate's outline."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from varseg._backend.device import portable
from varseg._backend.jit import helper, kernel
from varseg._backend.scalar import f32
from varseg._backend.warps import across_lanes, lanes
from varseg._core.types import Doubles, Floats
from varseg._field.direct.pyramid import Pyramid

LEVEL, SLOPE, STEEPNESS, CROSSWISE = range(4)
"""The features of each plane: see `_describe`."""
NUM_FEATURES = 4

MOST_SEEN = 0.85
"""Evidence is scaled up for unknown pixels only this far, lest slivers in a corner win."""

_RECLIPS = 5
THINNING = 4  # Every fourth ray is enough for a mean and a spread.
_LEVEL_LIMIT = f32(2.5)
_GLINT, _GLINT_SHARE, _HALO = f32(6), 0.25, 2
_KNEE = f32(0.55)  # The slope, in spreads per two steps, that counts as half an edge.


@dataclass(frozen=True)
class Rays:
    """`count` rays, sampled every `step` radii about the outline."""

    count: int
    step: float
    reach: int
    """How many steps the outline may move either way."""
    context: int
    """How many steps a profile spans either side of the outline."""

    @property
    def middle(self) -> int:
        return self.reach + self.context

    @cached_property
    def rings(self) -> Floats:
        return (1 + self.step * np.arange(-self.middle, self.middle + 1)).astype(np.float32)

    @cached_property
    def directions(self) -> Floats:
        return directions(self.count)

    def describe(self, pyramid: Pyramid, poses: Doubles) -> "View":
        samples, blur = pyramid.unwrap_on_device(poses, self.rings, self.directions, self.step)
        aspect = f32(self.step * self.count / (2 * np.pi))
        return View(*_describe(samples, _KNEE / blur, aspect))


class View(NamedTuple):
    """The image as seen along each candidate's rays."""

    features: Floats
    """(poses, planes * NUM_FEATURES, rings, rays), zero where unknown."""
    spread: Floats
    """(poses, planes): the mean absolute deviation, by which the features were scaled."""
    seen: Floats
    """(poses, rings): the share of each ring that lies on known pixels."""


@cache
def directions(count: int) -> Floats:
    """(2, count) unit vectors; for a multiple of four, flips and transposes permute them."""
    turn = 2 * np.pi * np.arange(count) / count
    return np.array([np.cos(turn), np.sin(turn)], np.float32)


@helper
def center_and_spread(values: Floats) -> tuple[f32, f32]:
    """Mean and mean absolute deviation, reclipped so that glints and hot pixels set neither."""
    low, high = f32(-np.inf), f32(np.inf)
    center, spread = f32(0), f32(0)
    for _ in range(_RECLIPS):
        total, count, deviation = f32(0), f32(0), f32(0)
        for i in lanes(len(values)):
            known = values[i] == values[i]
            total += min(max(values[i], low), high) - center if known else f32(0)
            count += f32(1) if known else f32(0)
        count = across_lanes(count) + f32(1e-9)
        center += across_lanes(total) / count
        for i in lanes(len(values)):
            known = values[i] == values[i]
            deviation += abs(min(max(values[i], low), high) - center) if known else f32(0)
        spread = across_lanes(deviation) / count
        low, high = center - f32(2) * spread, center + f32(2) * spread
    # What varies by no more than rounding is constant.
    return center, spread if spread > f32(1e-6) * abs(center) else f32(0)


def _describe(samples: Floats, knees: Floats, aspect: f32) -> tuple[Floats, Floats, Floats]:
    """With z the clipped standard score, and (n, t) its differences along and across the rays:

    LEVEL = z,  SLOPE = n / (|(n, t)| + knee),  STEEPNESS = |SLOPE|,  CROSSWISE = |t| / (same)
    """
    count, planes, rings, rays = samples.shape
    features = np.empty((count, planes, NUM_FEATURES, rings * rays), np.float32, like=samples)
    spreads, seen = np.empty((count, planes), np.float32), np.empty((count, rings), np.float32)
    flat = samples.reshape(count, planes, rings * rays)
    _describe_all(samples, flat, knees, aspect, features, spreads, seen)
    return features.reshape(count, planes * NUM_FEATURES, rings, rays), spreads, seen


@portable
@kernel
def _describe_all(
    samples: Floats,
    flat: Floats,
    knees: Floats,
    aspect: f32,
    out: Floats,
    spreads: Floats,
    seen: Floats,
) -> None:
    count, planes, rings, rays = samples.shape
    size = rings * rays
    z, turned = np.empty(size + 2 * rays, np.float32), np.empty(size, np.float32)
    wild, few = np.empty(rays, np.float32), np.empty(size // THINNING, np.float32)
    for index in range(count):
        for plane in range(planes):
            values = flat[index, plane]
            for i in range(len(few)):
                few[i] = values[THINNING * i]
            center, spread = center_and_spread(few)
            hide_glints(samples[index, plane], center, spread, wild)
            _standardise(values, center, spread, rays, z, turned)
            _saturate(z, turned, rays, knees[index], aspect, out[index, plane])
            spreads[index, plane] = spread
        for ring in range(rings):
            on_ring, known = samples[index, 0, ring], f32(0)
            for t in range(rays):
                known += f32(1) if on_ring[t] == on_ring[t] else f32(0)
            seen[index, ring] = known / rays


@helper
def hide_glints(samples: Floats, center: f32, spread: f32, peaks: Floats) -> None:
    """Mark as unknown what is wildly bright or dark on a few rays. On many, it is a thin ring."""
    rings, rays = samples.shape
    for t in lanes(rays):
        peaks[t] = 0
    for ring in range(rings):
        for t in lanes(rays):
            size = abs(samples[ring, t] - center)
            peaks[t] = size if size > peaks[t] else peaks[t]
    limit, count = _GLINT * spread, 0
    for t in lanes(rays):
        count += peaks[t] > limit
    if across_lanes(count) >= _GLINT_SHARE * rays:
        return
    for t in lanes(rays):
        if peaks[t] > limit:
            for ring in range(rings):
                if abs(samples[ring, t] - center) > limit:
                    samples[ring, t] = np.inf
            # The halo next to a glint would pass for an edge.
            for ring in range(rings):
                if samples[ring, t] == np.inf:
                    for near in range(max(ring - _HALO, 0), min(ring + _HALO + 1, rings)):
                        if near <= ring or samples[near, t] != np.inf:
                            samples[near, t] = np.nan


@helper
def _standardise(
    values: Floats, center: f32, spread: f32, rays: int, z: Floats, turned: Floats
) -> None:
    """Fill z, between copies of its first and last ring, and its differences around the rings."""
    size = len(values)
    inner, before, after = z[rays:], z[rays - 1 :], z[rays + 1 :]
    for i in range(size):
        inner[i] = standard_score(values[i], center, spread)
    for t in range(rays):
        z[t], inner[size + t] = inner[t], inner[size - rays + t]
    for i in range(size):
        turned[i] = after[i] - before[i]
    for first in range(0, size, rays):
        last = first + rays - 1
        turned[first], turned[last] = inner[first + 1] - inner[last], inner[first] - inner[last - 1]


@helper
def _saturate(z: Floats, turned: Floats, rays: int, knee: f32, aspect: f32, out: Floats) -> None:
    here, outer = z[rays:], z[2 * rays :]
    level, slope, steepness, crosswise = out[LEVEL], out[SLOPE], out[STEEPNESS], out[CROSSWISE]
    for i in range(len(turned)):
        level[i] = known_or_zero(here[i])
    for i in range(len(turned)):
        slope[i], crosswise[i] = saturated(outer[i] - z[i], aspect * turned[i], knee)
    for i in range(len(turned)):
        steepness[i] = abs(slope[i])


@helper
def standard_score(value: f32, center: f32, spread: f32) -> f32:
    """Clipped, unless it is NaN."""
    score = (value - center) * (f32(1) / spread if spread > 0 else f32(0))
    return min(max(score, -_LEVEL_LIMIT), _LEVEL_LIMIT) if score == score else score


@helper
def saturated(along: f32, across: f32, knee: f32) -> tuple[f32, f32]:
    """SLOPE and CROSSWISE."""
    along, across = known_or_zero(along), known_or_zero(across)
    scale = f32(1) / (np.sqrt(along * along + across * across) + knee)
    return along * scale, abs(across) * scale


@helper
def known_or_zero(value: f32) -> f32:
    return value if value == value else f32(0)


@portable
@kernel
def ring_summary(features: Floats, seen: Floats) -> Floats:
    """Per pose and ring, each feature's mean, then each plane's mean deviation in level."""
    count, num_features, rings, _ = features.shape
    summary = np.empty((count, num_features + num_features // NUM_FEATURES, rings), np.float32)
    for index in range(count):
        summarise_rings(features[index], seen[index], summary[index])
    return summary


@helper
def summarise_rings(features: Floats, seen: Floats, summary: Floats) -> None:
    num_features, rings, rays = features.shape
    for ring in range(rings):
        scale = f32(1 / (rays * max(seen[ring], MOST_SEEN)))
        for feature in range(num_features):
            total = f32(0)
            for t in lanes(rays):
                total += features[feature, ring, t]
            summary[feature, ring] = across_lanes(total) * scale
        for plane in range(num_features // NUM_FEATURES):
            level, total = plane * NUM_FEATURES + LEVEL, f32(0)
            for t in lanes(rays):
                total += abs(features[level, ring, t] - summary[level, ring])
            summary[num_features + plane, ring] = across_lanes(total) / f32(rays)

"""The weak shape prior: the density of curvature along the outline, at several scales."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from varseg._backend.jit import kernel
from varseg._core import filters
from varseg._core.contours import find_outlines
from varseg._core.model import Model
from varseg._core.types import Array, Doubles, Floats
from varseg._levelset.density import Bins
from varseg._levelset.flow.distance import extend
from varseg._levelset.flow.smoothing import diffuse_tangentially

SCALES = 2.0, 4.0, 8.0
BINS = Bins(-1.5, 1.5, 151, width=0.1)
"""Of curvature times scale."""

_MIN_LENGTH = 10
_FORCE_BAND = 2
_FLOOR = 0.01 / BINS.count
_TANGENT_BLUR = 1.15  # The smoothing that `_turning` implies.


def _gaussian(sigma: float, derivative: int = 0) -> Doubles:
    taps = filters.gaussian_taps(sigma).astype(float)
    for _ in range(derivative):
        taps = np.convolve(taps, (-0.5, 0, 0.5))
    return taps


_POINT_TAPS, _FORCE_TAPS = _gaussian(1), _gaussian(2)
_TAPS = [
    (_gaussian(s), _gaussian(s, 1), _gaussian(float(np.hypot(s, _TANGENT_BLUR)), 2)) for s in SCALES
]


class Curve:
    """A closed outline at about unit steps, with its curvature at each scale."""

    def __init__(self, outline: Doubles) -> None:
        arc = np.concatenate([[0], np.hypot(*np.diff(outline, axis=0).T).cumsum()])
        count = max(round(arc[-1]), 1)
        along = arc[-1] / count * np.arange(count + 1)
        rows, cols = (np.interp(along, arc, coordinate) for coordinate in outline.T)
        self.points = np.column_stack([rows, cols])
        self.turning = np.empty(count)
        _turning(_around(rows[:-1], _POINT_TAPS), _around(cols[:-1], _POINT_TAPS), self.turning)
        self.curvatures = [_around(self.turning, taps[0]) for taps in _TAPS]


def curves_of(level_set: Floats) -> list[Curve]:
    outlines = find_outlines(-diffuse_tangentially(level_set))
    return [curve for curve in map(Curve, outlines) if len(curve.turning) >= _MIN_LENGTH]


def curvature_densities(curves: list[Curve]) -> Floats:
    """(scales, bins)"""
    features = [
        scale * np.concatenate([(), *(curve.curvatures[k] for curve in curves)])
        for k, scale in enumerate(SCALES)
    ]
    return np.array([BINS.density(feature) for feature in features])


@dataclass(frozen=True, eq=False)
class CurvaturePrior(Model):
    densities: Floats

    def check(self) -> None:
        self.require_array("densities", np.float32, len(SCALES), BINS.count)
        self.require((self.densities >= 0).all(), "density")

    @classmethod
    def learn(cls, level_sets: list[Floats]) -> "CurvaturePrior":
        return cls(np.mean([curvature_densities(curves_of(each)) for each in level_sets], axis=0))

    def speeds(self, curves: list[Curve]) -> list[Doubles]:
        """W at each point: an outward move V adds the mean of W V to the similarity."""
        speeds = [np.zeros(len(curve.turning)) for curve in curves]
        for k, density in enumerate(curvature_densities(curves)):
            scale, (_, first, second) = SCALES[k], _TAPS[k]
            gain = BINS.attraction(self.densities[k], density, _FLOOR)
            slope = np.zeros_like(gain)
            slope[1:-1] = (gain[2:] - gain[:-2]) * (scale / (2 * BINS.step))
            for curve, speed in zip(curves, speeds, strict=True):
                feature = scale * curve.curvatures[k]
                h = BINS.read(slope, feature).astype(float)
                own = curve.turning, curve.curvatures[k], BINS.read(gain, feature), h
                _add_speed(*own, _around(h, first), _around(h, second), scale, speed)
        return [speed / len(SCALES) for speed in speeds]

    def force(self, level_set: Floats) -> Floats:
        """W, smoothed along the outline so that the explicit step is stable, on the band."""
        curves = curves_of(level_set)
        speeds = [_around(speed, _FORCE_TAPS) for speed in self.speeds(curves)]
        return extend([curve.points for curve in curves], speeds, level_set, _FORCE_BAND)[1]


def _around(values: Doubles, taps: Doubles) -> Doubles:
    """Correlation on a closed curve."""
    reach = len(taps) // 2
    return np.correlate(values.take(_wrapped(len(values), reach)), taps)


@lru_cache(256)
def _wrapped(count: int, reach: int) -> Array:
    return np.arange(-reach, count + reach) % count


@kernel
def _turning(rows: Doubles, cols: Doubles, out: Doubles) -> None:
    """theta: half the angle between the tangents one step behind and one step ahead."""
    count = len(out)
    for n in range(count):
        behind, ahead = (n - 2) % count, (n + 2) % count
        r0, c0 = rows[n] - rows[behind], cols[n] - cols[behind]
        r1, c1 = rows[ahead] - rows[n], cols[ahead] - cols[n]
        out[n] = np.arctan2(r0 * c1 - c0 * r1, r0 * r1 + c0 * c1) / 2


@kernel
def _add_speed(
    theta: Doubles,
    k: Doubles,
    gain: Floats,
    h: Doubles,
    h_first: Doubles,
    h_second: Doubles,
    sigma: float,
    speed: Doubles,
) -> None:
    """W = (F - U) theta - (G * h)'', for the gain F of each point and h = dF / dk.

    U allows for the smoothing window stretching as the curve moves. U' is h k' + theta (G * h)'
    less its mean, and the mean of U is that of h (k + sigma^2 k'').
    """
    count = len(speed)
    stretch = np.empty(count)
    total = last = offset = 0.0
    for n in range(count):
        behind, ahead = k[n - 1], k[(n + 1) % count]
        last = h[n] * (ahead - behind) / 2 + theta[n] * h_first[n]
        stretch[n] = total + last / 2
        total += last
        offset += h[n] * (k[n] + sigma * sigma * (ahead + behind - 2 * k[n])) - stretch[n]
    for n in range(count):
        u = stretch[n] + (offset - total * (n - (count - 1) / 2)) / count
        speed[n] += (gain[n] - u) * theta[n] - h_second[n]

"""Kernel densities of one feature, and the force that draws one density towards another."""

from functools import cached_property

import numpy as np

from varseg._backend.jit import kernel
from varseg._backend.scalar import f32
from varseg._core import filters
from varseg._core.types import Array, Doubles, Floats
from varseg._levelset.warping import cell


class Bins:
    """Evenly spaced bins, the end ones open, with a Gaussian kernel K of a given width."""

    def __init__(self, low: float, high: float, count: int, width: float) -> None:
        self.low, self.count, self.step = low, count, (high - low) / (count - 1)
        self._taps = filters.gaussian_taps(width / self.step)

    @cached_property
    def centers(self) -> Doubles:
        return self.low + self.step * np.arange(self.count, dtype=float)

    def density(self, values: Array, weights: Array | None = None) -> Floats:
        """Sums to 1, or to 0 if there is no weight."""
        counts = np.zeros(self.count, np.float32)
        weights = np.ones_like(values) if weights is None else weights
        _add_counts(self._in_bins(values), np.array(weights, np.float32).ravel(), counts)
        smooth = self.smoothed(counts)
        return np.asarray(smooth / max(smooth.sum(), 1e-12))

    def smoothed(self, table: Floats) -> Floats:
        return np.convolve(table[self._padded], self._taps, "valid")

    def read(self, table: Floats, values: Array) -> Floats:
        found = np.empty(values.shape, np.float32)
        _interpolate(np.array(table, np.float32), self._in_bins(values), found.ravel())
        return found

    def attraction(self, model: Floats, density: Floats, floor: float) -> Floats:
        """By feature value, n times what one more sample among n adds to `bhattacharyya`:

        (K * r - sum of r density) / 2, with r = sqrt((model + floor) / (density + floor)).
        """
        ratio = np.sqrt((model + f32(floor)) / (density + f32(floor)))
        return np.asarray((self.smoothed(ratio) - (ratio * density).sum()) / 2)

    @cached_property
    def _padded(self) -> Array:
        return np.pad(np.arange(self.count), len(self._taps) // 2, "edge")

    def _in_bins(self, values: Array) -> Floats:
        return np.asarray((values.ravel() - self.low) / self.step, np.float32)


def bhattacharyya(first: Floats, second: Floats) -> float:
    """The similarity of two densities, from 0 to 1."""
    return float(np.sqrt(first * second).sum())


@kernel
def _add_counts(places: Floats, weights: Floats, counts: Floats) -> None:
    """Share each weight between the two nearest bins."""
    for n in range(len(places)):
        first, onward = cell(places[n], len(counts))
        counts[first] += weights[n] - weights[n] * onward
        counts[first + 1] += weights[n] * onward


@kernel
def _interpolate(table: Floats, places: Floats, out: Floats) -> None:
    for n in range(len(places)):
        first, onward = cell(places[n], len(table))
        out[n] = table[first] + onward * (table[first + 1] - table[first])

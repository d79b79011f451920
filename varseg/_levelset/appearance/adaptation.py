"""Models of the image at hand, estimated from a belief: a map of the object's probability."""

import numpy as np

from varseg._backend.jit import kernel
from varseg._backend.scalar import f32
from varseg._core import filters
from varseg._core.types import Array, Doubles, Floats


class ColourModel:
    """Joint densities of up to three planes."""

    _BINS = 14
    _KERNEL = np.exp(-0.5 * (np.subtract.outer(np.arange(_BINS), np.arange(_BINS)) / 0.6) ** 2)

    def __init__(self, planes: list[Floats]) -> None:
        self._shape = (self._BINS,) * len(planes)
        self._bins = np.zeros(planes[0].shape, np.intp)
        for plane in planes:
            place = 1 + np.tanh((plane - plane.mean()) / (2 * max(plane.std(), 0.3)))
            self._bins = self._BINS * self._bins + (0.4999 * self._BINS * place).astype(np.intp)

    def log_ratio(self, inside: Floats, outside: Floats) -> Floats:
        """At each pixel, of the densities under these two weightings."""
        table = np.log(self._density(inside) / self._density(outside), dtype=np.float32)
        return np.asarray(table.take(self._bins))

    def _density(self, weights: Floats) -> Floats:
        size = self._BINS ** len(self._shape)
        counts = np.zeros(self._shape)
        _count(self._bins.ravel(), weights.ravel(), counts.ravel())
        for _ in self._shape:
            counts = np.einsum("ij,...j->i...", self._KERNEL, counts)
        return np.asarray(counts.ravel() / (counts.sum() + 1e-6) + 0.02 / size, np.float32)


class Contrast:
    """Where each pixel's colour lies between the object's mean and the background's."""

    _OCTAVE = 4

    def __init__(self, colours: list[Floats]) -> None:
        self._colours = np.array(colours)
        self._nearby = np.array([filters.blur(colour, self._OCTAVE) for colour in colours])

    def features(self, beliefs: list[Floats]) -> list[Floats]:
        """From the belief's octaves: with means over the whole canvas, and then nearby."""
        colours, share = self._colours, np.clip(beliefs[0].mean(), f32(1e-4), f32(1 - 1e-4))
        weighted = colours * beliefs[0]
        mean_in = weighted.mean(axis=(1, 2), keepdims=True) / share
        mean_out = (colours.mean(axis=(1, 2), keepdims=True) - share * mean_in) / (1 - share)
        near = np.array([filters.blur(plane, self._OCTAVE) for plane in weighted])
        near_in = (near + 0.01 * mean_in) / (beliefs[self._OCTAVE] + 0.01)
        near_out = (self._nearby - near + 0.01 * mean_out) / (1.01 - beliefs[self._OCTAVE])
        features = [colours[0] - mean_in[0]]
        for inside, outside in ((mean_in, mean_out), (near_in, near_out)):
            step = inside - outside
            gap = (step * step).sum(axis=0)
            side = 3 * ((colours - (inside + outside) / 2) * step).sum(axis=0) / (gap + 0.1)
            features += [side, filters.blur(side, 2)]
        return [*features, np.sqrt(gap)]


class EdgeAwareBlur:
    """Averages over what can be reached without crossing an edge (the domain transform)."""

    def __init__(self, colours: list[Floats], edge_cost: float) -> None:
        planes = np.array(colours)
        steps = [np.sqrt((np.diff(planes, axis=axis) ** 2).sum(axis=0)) for axis in (1, 2)]
        cost = f32(edge_cost / (steps[0].mean() + steps[1].mean() + 1e-6))
        self._links = [np.exp(-0.02 - cost * step, order="C") for step in (steps[0], steps[1].T)]

    def __call__(self, plane: Floats) -> Floats:
        plane = plane.copy()
        for links in self._links * 2:
            _sweep(plane, links)
            plane = plane.T.copy()
        return plane


@kernel
def _count(bins: Array, weights: Floats, counts: Doubles) -> None:
    """`np.bincount`, passing over the many weights that are all but zero."""
    for i in range(len(bins)):
        if weights[i] > f32(1e-6):
            counts[bins[i]] += weights[i]


@kernel
def _sweep(plane: Floats, links: Floats) -> None:
    """x[i] += link (x[i - 1] - x[i]) from the top down, then likewise from the bottom up."""
    rows, cols = plane.shape
    for step in range(1, 2 * rows - 1):
        row = step if step < rows else 2 * rows - 2 - step
        last = row - 1 if step < rows else row + 1
        here, before, link = plane[row], plane[last], links[min(row, last)]
        for col in range(cols):
            here[col] += link[col] * (before[col] - here[col])

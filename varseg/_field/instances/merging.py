"""Joining touching regions wherever one ellipse explains them about as well as two."""

from dataclasses import dataclass

import numpy as np

from varseg._backend.jit import kernel
from varseg._core.types import Array, Doubles, Floats, Mask
from varseg._field.instances import conics
from varseg._field.instances.foreground import Foreground
from varseg._field.instances.regions import Edges, Members

# The weights of the evidence for keeping two regions apart.
_MISFIT = 3.0
_VALLEY = 3.0
_NECK = 2.5
_FRAGMENT = 0.3
_POINT_COHESION = 1.5  # A region without a point is likelier to be part of one that has a point.


@dataclass(frozen=True, eq=False)
class _Profile:
    """How deep and how bright some sets of pixels are, be they regions or seams."""

    depth: Doubles
    """The greatest."""
    weight: Doubles
    """The sum of squared depths, so that blurred rims count little."""
    light: Doubles
    """The sum of brightness times that weight."""

    @classmethod
    def of_pixels(cls, depth: Array, brightness: Array) -> "_Profile":
        depth = depth.astype(float)
        return cls(depth, depth * depth, depth * depth * brightness)

    def pooled(self, groups: Array, count: int) -> "_Profile":
        depth = np.zeros(count)
        np.maximum.at(depth, groups, self.depth)
        sums: list[Array] = [np.bincount(groups, part, count) for part in (self.weight, self.light)]
        return _Profile(depth, *sums)

    def __getitem__(self, index: Array) -> "_Profile":
        return _Profile(self.depth[index], self.weight[index], self.light[index])

    @property
    def brightness(self) -> Doubles:
        return self.light / self.weight


class _Regions:
    """The measures of each region that merging needs, and keeps up to date."""

    def __init__(self, body: Members, edges: Edges, depth: Floats, foreground: Foreground) -> None:
        self.radius = foreground.radius
        self.area = body.total() / (np.pi * self.radius**2)
        pixels = _Profile.of_pixels(
            depth.take(body.pixels), foreground.brightness.take(body.pixels)
        )
        self.profile = pixels.pooled(body.owners, body.count)
        # Any pixel of a region is near enough to keep its fourth moments accurate.
        anchors = np.zeros(body.count, np.intp)
        np.maximum.at(anchors, body.owners, body.pixels)
        self.origins = np.column_stack(np.divmod(anchors, depth.shape[1])) / self.radius
        self.scatters = conics.scatter(edges.points, edges.owners, self.origins, self.radius)
        self.misfits = conics.misfits(self.scatters)

    def separation(self, a: Array, b: Array, seam: _Profile) -> Doubles:
        """Evidence that each pair is two objects: a poor joint ellipse, a dim or narrow seam."""
        together = conics.misfits(conics.joined(self.scatters, self.origins, a, b))
        excess = np.maximum(together - self.misfits[a] - self.misfits[b], 0)
        misfit = np.sqrt(excess / (self.radius * np.sqrt(self.area[a] + self.area[b])))
        first, second = self.profile[a], self.profile[b]
        valley = 1 - seam.brightness / np.maximum(
            np.minimum(first.brightness, second.brightness), 0.05
        )
        neck = 1 - seam.depth / np.minimum(first.depth, second.depth)
        fragment = np.log(np.minimum(2 * np.minimum(self.area[a], self.area[b]), 1))
        evidence: Doubles = (
            _MISFIT * misfit + _VALLEY * valley + _NECK * neck + _FRAGMENT * fragment
        )
        return evidence

    def absorb(self, a: Array, b: Array) -> None:
        self.scatters[a] = conics.joined(self.scatters, self.origins, a, b)
        self.misfits[a] = conics.misfits(self.scatters[a])
        self.profile.depth[a] = np.maximum(self.profile.depth[a], self.profile.depth[b])
        for total in (self.area, self.profile.weight, self.profile.light):
            total[a] += total[b]


def merge(
    labels: Array,
    body: Members,
    borders: tuple[Edges, tuple[Array, Array]],
    depth: Floats,
    foreground: Foreground,
    cohesion: float,
    pointed: Mask,
) -> Array:
    """For each region, the one that it ends up in. Two `pointed` regions never join.

    Each round joins the pairs that are each other's best choice, and weighs their seams anew.
    """
    edges, sides = borders
    regions, count = _Regions(body, edges, depth, foreground), body.count
    a, b = (labels.take(side).astype(np.intp) for side in sides)
    planes = depth, foreground.brightness
    seams = _Profile.of_pixels(
        *((plane.take(sides[0]) + plane.take(sides[1])) / 2 for plane in planes)
    )
    names, pointed = np.arange(count), pointed.copy()
    costs, changed = np.zeros(len(a)), np.ones(count, bool)
    while len(a):
        keys = np.minimum(a, b) * count + np.maximum(a, b)
        keys, first, groups = np.unique(keys, return_index=True, return_inverse=True)
        (a, b), seams, costs = np.divmod(keys, count), seams.pooled(groups, len(keys)), costs[first]
        stale = np.flatnonzero(changed[a] | changed[b])
        allowance = np.array([cohesion, _POINT_COHESION * cohesion, -np.inf])
        costs[stale] = regions.separation(a[stale], b[stale], seams[stale])
        costs[stale] -= allowance[pointed[a[stale]].astype(int) + pointed[b[stale]]]

        chosen = _best_pairs(a, b, costs, count)
        if not chosen.any():
            break
        keepers, joiners = a[chosen], b[chosen]
        regions.absorb(keepers, joiners)
        pointed[keepers] |= pointed[joiners]
        changed[:], step = False, np.arange(count)
        changed[keepers], step[joiners] = True, keepers
        names, a, b = step[names], step[a], step[b]
        apart = np.flatnonzero(a != b)
        a, b, seams, costs = a[apart], b[apart], seams[apart], costs[apart]
    return names


@kernel
def _best_pairs(a: Array, b: Array, costs: Doubles, count: int) -> Mask:
    """True for each pair whose cost is negative, and the least for both of its regions."""
    best = np.zeros(count, np.int64)  # One more than the pair's index.
    for k in range(len(costs)):
        for region in (a[k], b[k]):
            if costs[k] < (costs[best[region] - 1] if best[region] else 0.0):
                best[region] = k + 1
    chosen = np.zeros(len(costs), np.bool_)
    for k in range(len(costs)):
        chosen[k] = best[a[k]] == best[b[k]] == k + 1
    return chosen

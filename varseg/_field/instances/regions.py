"""A label image as lists: its pixels, the points of its outer edges, and its inner seams."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from varseg._backend.jit import helper, kernel
from varseg._core.types import Array, Doubles, Floats, Mask
from varseg._field.instances.foreground import Foreground


@dataclass(frozen=True, eq=False)
class Members:
    """Pixels, each of which belongs to a region. Region 0 is the background."""

    pixels: Array
    """Flat indices."""
    owners: Array
    count: int
    """Of regions, with the background."""

    @classmethod
    def of(cls, labels: Array, count: int) -> "Members":
        pixels = np.flatnonzero(labels > 0)
        return cls(pixels, labels.take(pixels).astype(np.intp), count)

    def total(self, values: Array | None = None) -> Doubles:
        """For each region, the sum of its members' values, or else their number."""
        return np.bincount(self.owners, values, self.count).astype(float)

    def renamed(self, names: Array) -> Self:
        return replace(self, owners=names[self.owners])


@dataclass(frozen=True, eq=False)
class Edges(Members):
    """Places where a region meets known background. The frame hides an edge, and is none."""

    outside: Array
    """The flat index of the background pixel beside each of `pixels`."""
    points: Doubles
    """(n, 4): the sub-pixel row and column, and the outward unit normal."""


def find_borders(
    labels: Array, count: int, foreground: Foreground
) -> tuple[Edges, tuple[Array, Array]]:
    """The edges, and the flat indices of the pixels on either side of the seams between regions."""
    flat, cols = labels.ravel(), labels.shape[1]
    above = np.flatnonzero(flat[:-cols] != flat[cols:])
    left = np.flatnonzero(flat[:-1] != flat[1:])
    left = left[left % cols != cols - 1]
    first, second = np.concatenate([above, left]), np.concatenate([above + cols, left + 1])
    swap = flat[first] == 0
    inner, outer = np.where(swap, second, first), np.where(swap, first, second)
    edge: Mask = foreground.margin.take(outer) <= 0
    seam = flat[outer] > 0
    if foreground.known is not None:
        edge &= foreground.known.take(inner) & foreground.known.take(outer)
    points = _crossings(foreground.margin, foreground.brightness, inner[edge], outer[edge])
    edges = Edges(inner[edge], flat[inner[edge]].astype(np.intp), count, outer[edge], points)
    return edges, (inner[seam], outer[seam])


@kernel
def _crossings(margin: Floats, brightness: Floats, inner: Array, outer: Array) -> Doubles:
    """Where the margin is zero between each two pixels, and -grad brightness at unit length."""
    cols = margin.shape[1]
    points = np.empty((len(inner), 4))
    for k in range(len(inner)):
        row, col, to_row, to_col = (
            inner[k] // cols,
            inner[k] % cols,
            outer[k] // cols,
            outer[k] % cols,
        )
        reach = margin[row, col] / (margin[row, col] - margin[to_row, to_col])
        y, x = row + reach * (to_row - row), col + reach * (to_col - col)
        down = bilinear(brightness, y - 1, x) - bilinear(brightness, y + 1, x)
        across = bilinear(brightness, y, x - 1) - bilinear(brightness, y, x + 1)
        if down * (to_row - row) + across * (to_col - col) <= 0:  # Noise has turned it inwards.
            down, across = to_row - row, to_col - col
        length = np.sqrt(down * down + across * across)
        points[k, 0], points[k, 1], points[k, 2], points[k, 3] = (
            y,
            x,
            down / length,
            across / length,
        )
    return points


@helper
def cell_of(position: float, side: int) -> tuple[int, float]:
    """The first of the two samples around a position, and the second one's weight."""
    position = min(max(position, 0.0), side - 1.0)
    first = min(int(position), side - 2)
    return first, position - first


@helper
def bilinear(plane: Floats, y: float, x: float) -> float:
    (row, down), (col, across) = cell_of(y, plane.shape[0]), cell_of(x, plane.shape[1])
    upper = plane[row, col] + across * (plane[row, col + 1] - plane[row, col])
    lower = plane[row + 1, col] + across * (plane[row + 1, col + 1] - plane[row + 1, col])
    return float(upper + down * (lower - upper))

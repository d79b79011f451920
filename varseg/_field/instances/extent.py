"""Where a tile lies in its image, so that it is sampled exactly as the whole image would be."""

import math
from dataclasses import dataclass

from varseg._core.grid import Grid
from varseg._core.types import Array, Box, Pair

_SAMPLES_PER_SIDE = 96


@dataclass(frozen=True)
class Extent:
    """The place of an array in a larger one. An image held in memory is its own only tile."""

    whole: tuple[int, int]
    window: Box
    """What the array covers."""
    core: Box
    """The part of `window` that it answers for. The cores of all tiles share out the whole."""

    @classmethod
    def of(cls, values: Array) -> "Extent":
        rows, cols = values.shape[-2:]
        return cls((rows, cols), (0, 0, rows, cols), (0, 0, rows, cols))

    def cut(self, planes: Array, box: Box, strides: tuple[int, int] = (1, 1)) -> Array:
        """A box of the whole, from the last two axes; only multiples of `strides` are kept."""
        rows, cols = (
            slice(first + -first % stride - corner, stop - corner, stride)
            for first, stop, corner, stride in zip(
                box[:2], box[2:], self.window[:2], strides, strict=True
            )
        )
        return planes[..., rows, cols]

    def own(self, planes: Array, stride: int = 1) -> Array:
        return self.cut(planes, self.core, (stride, stride))

    def thinned(self, planes: Array, trimmed: int = 0) -> Array:
        """The core's share of a regular sample, large enough for a median.

        `planes` may lack the last `trimmed` rows and columns.
        """
        down, across = (1 + max(side - trimmed, 0) // _SAMPLES_PER_SIDE for side in self.whole)
        return self.cut(planes, self.core, (down, across))

    def halved(self, values: Array) -> tuple[Array, "Extent"]:
        """Every second row and column of the whole, and their extent."""
        half = Grid((0, 0), (2, 2), ((self.whole[0] + 1) // 2, (self.whole[1] + 1) // 2))
        return self.cut(values, self.window, (2, 2)), self._on(half)

    def regridded(self, spacing: Pair, pixel_size: float) -> tuple[Grid, "Extent"]:
        """The window's part of the grid that covers the whole, and the extent of that part."""
        grid = Grid.covering((0, 0, *self.whole), spacing, pixel_size)
        extent = self._on(grid)
        (top, left, bottom, right), (down, across) = extent.window, grid.step
        row = grid.origin[0] + top * down - self.window[0]
        col = grid.origin[1] + left * across - self.window[1]
        return Grid((row, col), grid.step, (bottom - top, right - left)), extent

    def _on(self, grid: Grid) -> "Extent":
        def edge(position: int, axis: int) -> int:
            if position in (0, self.whole[axis]):
                return grid.shape[axis] if position else 0
            index = math.ceil((position - 0.5 - grid.origin[axis]) / grid.step[axis])
            return min(max(index, 0), grid.shape[axis])

        window, core = (
            (edge(top, 0), edge(left, 1), edge(bottom, 0), edge(right, 1))
            for top, left, bottom, right in (self.window, self.core)
        )
        return Extent(grid.shape, window, core)

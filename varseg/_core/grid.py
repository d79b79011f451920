"""Working grids: solvers see an image through square pixels of a size that suits the object."""

import math
from dataclasses import dataclass

import numpy as np

from varseg._backend.jit import kernel
from varseg._core.types import Array, Box, Doubles, Floats, Pair


@dataclass(frozen=True)
class Grid:
    """Grid pixel (i, j) is centred on the image position `origin + step * (i, j)`."""

    origin: Pair
    step: Pair
    shape: tuple[int, int]

    @classmethod
    def covering(cls, window: Box, spacing: Pair, pixel_size: float) -> "Grid":
        """Physically square pixels over a window, centred on it so that flips commute."""
        top, left, bottom, right = window
        down, across = pixel_size / spacing[0], pixel_size / spacing[1]
        rows = max(4, math.ceil((bottom - top) / down - 1e-6))
        cols = max(4, math.ceil((right - left) / across - 1e-6))
        row = (top + bottom - 1 - (rows - 1) * down) / 2
        col = (left + right - 1 - (cols - 1) * across) / 2
        return cls((row, col), (down, across), (rows, cols))

    @property
    def inverse(self) -> tuple[Pair, Pair]:
        """The (scale, shift) that take image positions to the grid."""
        (row, col), (down, across) = self.origin, self.step
        return (1 / down, 1 / across), (-row / down, -col / across)

    @property
    def footprint(self) -> Box:
        """The image pixels that resampling reads."""
        first, last = [], []
        for start, step, count in zip(self.origin, self.step, self.shape, strict=True):
            first.append(math.floor(start - max(step, 1)))
            last.append(math.ceil(start + (count - 1) * step + max(step, 1)) + 1)
        return first[0], first[1], last[0], last[1]

    def to_image(self, points: Array | Pair) -> Doubles:
        return np.asarray(np.multiply(points, self.step) + self.origin, float)

    def from_image(self, points: Array | Pair) -> Doubles:
        return np.asarray(np.subtract(points, self.origin) / self.step, float)

    def coverage(self, shape: tuple[int, int]) -> Floats:
        """The share of each grid pixel that lies in a frame of this shape."""
        shares = []
        for start, step, count, side in zip(self.origin, self.step, self.shape, shape, strict=True):
            centers = start + step * np.arange(count)
            depth = np.minimum(centers + 0.5, side - 0.5 - centers) / step + 0.5
            shares.append(np.minimum(np.maximum(depth, 0), 1, dtype=np.float32))
        return np.outer(*shares)

    def relative_to(self, other: "Grid") -> "Grid":
        """This grid, with the pixels of `other` in place of the image's."""
        (down, across), (row, col) = other.inverse
        origin = row + self.origin[0] * down, col + self.origin[1] * across
        return Grid(origin, (self.step[0] * down, self.step[1] * across), self.shape)

    def resample(self, block: Array, corner: Pair = (0, 0)) -> Floats:
        """Average a C-ordered (m, n, channels) block at `corner` onto (channels, *shape)."""
        planes = np.empty((block.shape[2], *self.shape), np.float32)
        _apply_taps(block.reshape(len(block), -1), *self._taps(block.shape[:2], corner), planes)
        return planes

    def resample_planes(self, planes: Floats) -> Floats:
        """Average C-ordered (channels, m, n) planes onto (channels, *shape)."""
        taps = self._taps(planes.shape[1:], (0, 0))
        result = np.empty((len(planes), *self.shape), np.float32)
        for index, plane in enumerate(planes):
            _apply_taps(plane, *taps, result[index : index + 1])
        return result

    def restore(self, plane: Floats, window: Box) -> Floats:
        """Interpolate a plane of this grid back onto the image pixels of a window."""
        top, left, bottom, right = window
        pixels = Grid((top, left), (1.0, 1.0), (bottom - top, right - left)).relative_to(self)
        restored: Floats = pixels.resample_planes(np.ascontiguousarray(plane)[None])[0]
        return restored

    def _taps(self, shape: tuple[int, ...], corner: Pair) -> tuple[Array, Floats, Array, Floats]:
        rows, cols = (
            _tent(float(self.origin[k] - corner[k]), float(self.step[k]), self.shape[k], shape[k])
            for k in (0, 1)
        )
        return *rows, *cols


@kernel
def _tent(start: float, step: float, count: int, side: int) -> tuple[Array, Floats]:
    """First index and weights, per output sample, of a tent max(1, step) in half-width."""
    reach = max(step, 1.0)
    width = min(math.ceil(2 * reach), side)
    firsts = np.empty(count, np.uint32)
    weights = np.empty((count, width), np.float32)
    for i in range(count):
        center = min(max(start + i * step, 0.0), side - 1.0)
        first = min(max(math.floor(center - reach) + 1, 0), side - width)
        firsts[i] = first
        total = 0.0
        for k in range(width):
            weights[i, k] = max(reach - abs(first + k - center), 0.0)
            total += weights[i, k]
        for k in range(width):
            weights[i, k] /= total
    return firsts, weights


@kernel
def _apply_taps(
    block: Array,
    first_rows: Array,
    row_weights: Floats,
    first_cols: Array,
    col_weights: Floats,
    planes: Floats,
) -> None:
    """planes[c, i, j] = sum over k, l of row_weights[i, k] col_weights[j, l] block[.., .., c]."""
    channels, rows, cols = planes.shape
    line = np.empty(block.shape[1], np.float32)
    stride = np.uint64(channels)  # Unsigned indices spare Numba's test for negative ones.
    for i in range(rows):
        for j in range(len(line)):
            line[j] = 0
        for k in range(row_weights.shape[1]):
            source, weight = block[first_rows[i] + k], row_weights[i, k]
            for j in range(len(line)):
                line[j] += weight * np.float32(source[j])
        for channel in range(channels):
            for j in range(cols):
                at = first_cols[j] * stride + np.uint64(channel)
                total = np.float32(0)
                for k in range(col_weights.shape[1]):
                    total += col_weights[j, k] * line[at]
                    at += stride
                planes[channel, i, j] = total

"""Working grids: solvers see an image through square pixels of a size that suits the object."""

import math
from dataclasses import dataclass

import numpy as np

from varseg._backend.device import portable
from varseg._backend.jit import helper, kernel
from varseg._core.types import Array, Box, Doubles, Floats, Pair

_GROUP = 4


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
        planes = np.empty((block.shape[2], *self.shape), np.float32, like=block)
        _resample(block.reshape(len(block), -1), *self._placed(corner), planes)
        return planes

    def resample_planes(self, planes: Floats) -> Floats:
        """Average C-ordered (channels, m, n) planes onto (channels, *shape)."""
        result = np.empty((len(planes), *self.shape), np.float32, like=planes)
        for index, plane in enumerate(planes):
            _resample(plane, *self._placed((0, 0)), result[index : index + 1])
        return result

    def restore(self, plane: Floats, window: Box) -> Floats:
        """Interpolate a plane of this grid back onto the image pixels of a window."""
        top, left, bottom, right = window
        pixels = Grid((top, left), (1.0, 1.0), (bottom - top, right - left)).relative_to(self)
        restored: Floats = pixels.resample_planes(np.ascontiguousarray(plane, like=plane)[None])[0]
        return restored

    def _placed(self, corner: Pair) -> tuple[Pair, Pair]:
        origin = float(self.origin[0] - corner[0]), float(self.origin[1] - corner[1])
        return origin, (float(self.step[0]), float(self.step[1]))


@kernel
def tent(start: float, step: float, count: int, side: int) -> tuple[Array, Floats]:
    """First index and (taps, count) weights of a tent max(1, step) in half-width, per sample."""
    reach = max(step, 1.0)
    aligned = step == 1 and start == math.floor(start)
    width = 1 if aligned else min(math.ceil(2 * reach), side)
    firsts = np.empty(count, np.uint32)
    weights = np.empty((width, count), np.float32)
    for i in range(count):
        center = min(max(start + i * step, 0.0), side - 1.0)
        first = min(max(math.floor(center - reach) + 1, 0), side - width)
        firsts[i] = first
        total = 0.0
        for k in range(width):
            weights[k, i] = max(reach - abs(first + k - center), 0.0)
            total += weights[k, i]
        for k in range(width):
            weights[k, i] /= total
    return firsts, weights


@portable
@kernel
def _resample(block: Array, origin: Pair, step: Pair, planes: Floats) -> None:
    """planes[c] = (tents down) block[..., c] (tents across); its channels are interleaved."""
    channels, rows, cols = planes.shape
    first_rows, row_weights = tent(origin[0], step[0], rows, len(block))
    first_cols, col_weights = tent(origin[1], step[1], cols, block.shape[1] // channels)
    for j in range(cols):
        first_cols[j] *= channels
    lines = np.zeros((_GROUP, block.shape[1]), np.float32)
    for top in range(0, rows, _GROUP):
        for i in range(top, min(top + _GROUP, rows)):
            _sum_rows(block, first_rows[i], row_weights, i, lines[i - top])
        for channel in range(channels):
            _sum_cols(lines, channel, channels, first_cols, col_weights, planes[channel], top)


@helper
def _sum_rows(block: Array, first: int, weights: Floats, i: int, line: Floats) -> None:
    source, weight = block[first], weights[0, i]
    for j in range(len(line)):
        line[j] = weight * np.float32(source[j])
    for k in range(1, len(weights)):
        source, weight = block[first + k], weights[k, i]
        for j in range(len(line)):
            line[j] += weight * np.float32(source[j])


@helper
def _sum_cols(
    lines: Floats,
    channel: int,
    stride: int,
    firsts: Array,
    weights: Floats,
    plane: Floats,
    top: int,
) -> None:
    """Four rows at once, as this cannot vectorise. Those past the plane's end repeat its last."""
    last = min(_GROUP, len(plane) - top) - 1
    b, c, d = min(1, last), min(2, last), min(3, last)
    in_a, in_b, in_c, in_d = lines[0], lines[b], lines[c], lines[d]
    out_a, out_b, out_c, out_d = plane[top], plane[top + b], plane[top + c], plane[top + d]
    for j in range(len(firsts)):
        at = np.uint64(firsts[j] + channel)  # Unsigned indices spare a test for negative ones.
        sum_a = sum_b = sum_c = sum_d = np.float32(0)
        for k in range(len(weights)):
            weight = weights[k, j]
            sum_a, sum_b = sum_a + weight * in_a[at], sum_b + weight * in_b[at]
            sum_c, sum_d = sum_c + weight * in_c[at], sum_d + weight * in_d[at]
            at += np.uint64(stride)
        out_a[j], out_b[j], out_c[j], out_d[j] = sum_a, sum_b, sum_c, sum_d

"""Reducing an image to one plane, free of hot pixels, gaps and tilt."""

import math
import statistics
from dataclasses import dataclass

import numpy as np

from varseg._backend.jit import kernel
from varseg._core import filters
from varseg._core.feature_maps import probability
from varseg._core.grid import Grid
from varseg._core.scene import Scene
from varseg._core.types import Array, Box, Doubles, Floats, Mask, Pair
from varseg._field.instances.extent import Extent

_TILT_CELLS = 16
_MEAN_TWIST, _QUARTILE_TWIST = 1.6, 0.17  # What white noise of unit variance gives.
_RESOLUTION = 1e-3  # Of the range of values: anything finer may be rounding.


@dataclass(frozen=True, eq=False)
class Plane:
    """One value for each pixel of a scene's window, or of one tile of it."""

    values: Floats
    known: Mask | None
    spacing: Pair
    extent: Extent
    is_probability: bool
    grain: float = 0.0
    """The standard deviation of the noise from pixel to pixel."""
    noise: float = 0.0
    """That of white noise as strong as the plane's. It is more if neighbours share noise."""

    @property
    def pixel_size(self) -> float:
        return math.sqrt(math.prod(self.spacing))


def frame_of(values: Array) -> Box:
    return 0, 0, values.shape[0], values.shape[1]


def is_own(grid: Grid, shape: tuple[int, ...]) -> bool:
    """Whether a grid that covers a plane of this shape has the very same pixels."""
    return grid.shape == shape and all(math.isclose(step, 1) for step in grid.step)


def on_grid(values: Floats, grid: Grid) -> Floats:
    """`values` resampled; the same array if the grid is their own."""
    return values if is_own(grid, values.shape) else grid.resample(values[..., None])[0]


def image_plane(scene: Scene, channel_weights: tuple[float, ...]) -> Plane:
    channels, known = scene.read(scene.window())
    channels, extent = cleaned(channels, known), Extent.of(channels)
    values = mixed(channels, channel_weights or _outlying_color(channels, extent))
    # A range of one keeps cubes within float32, whatever the gain.
    low, high = values.min(), values.max()
    values -= low
    values /= (high - low) or 1
    remove_tilt(values, tilt_of(on_grid(values, tilt_cells(extent.whole)), extent.whole), extent)
    noise = noise_of(*twists(values, known, extent))
    return Plane(values, known, scene.spacing, extent, False, *noise)


def probability_plane(logits: Floats, known: Mask | None, spacing: Pair) -> Plane:
    return Plane(filled(probability(logits), known), known, spacing, Extent.of(logits), True)


def quantile(values: Array, share: float = 0.5) -> float:
    """Without interpolation or most of `np.quantile`'s overhead; zero if there are no values."""
    rank = int(share * values.size)
    return float(np.partition(values, rank, axis=None)[rank]) if values.size else 0.0


def cleaned(channels: Floats, known: Mask | None, median: float | None = None) -> Floats:
    return np.stack([_despiked(filled(channel, known, median)) for channel in channels])


def mixed(channels: Floats, weights: tuple[float, ...]) -> Floats:
    values: Floats = np.einsum("c,cij->ij", np.array(weights, np.float32), channels)
    return values


def _outlying_color(channels: Floats, extent: Extent) -> tuple[float, ...]:
    if len(channels) == 1:
        return (1.0,)
    background = np.array([quantile(channel) for channel in extent.thinned(channels)])
    return color_weights(color_skew(channels, background, extent))


def color_skew(channels: Floats, background: Doubles, extent: Extent) -> Doubles:
    """The direction in which colours stray from the background's.

    Unlike the principal axis, it keeps objects of two colours on one side of the background.
    """
    offsets = extent.own(channels, 3).reshape(len(channels), -1) - background[:, None]
    skew: Doubles = np.einsum("cn,n->c", offsets, np.einsum("cn,cn->n", offsets, offsets))
    return skew


def color_weights(skew: Doubles) -> tuple[float, ...]:
    """A mix of the channels along `skew`, signed so that brighter is more."""
    return tuple(skew / math.copysign(np.abs(skew).sum() or 1, skew.sum()))


def filled(values: Floats, known: Mask | None, median: float | None = None) -> Floats:
    """Give each unknown pixel the mean of the nearest known ones, so that it makes no edge.

    Where none is near, it gets the `median`, which a tile has to be told.
    """
    if known is None:
        return values
    elsewhere = quantile(values[known]) if median is None else median
    return filters.filled(values, known.astype(np.float32), 0.05, elsewhere)


def tilt_cells(shape: tuple[int, int]) -> Grid:
    down, across = (side / _TILT_CELLS for side in shape)
    return Grid(((down - 1) / 2, (across - 1) / 2), (down, across), (_TILT_CELLS, _TILT_CELLS))


def tilt_of(means: Array, shape: tuple[int, int]) -> Pair:
    """The median slopes down and across a plane, from its means on `tilt_cells`."""
    lag = _TILT_CELLS // 4
    down, across = (
        statistics.median((lines[lag:] - lines[:-lag]).ravel().tolist())
        / (lag * side / _TILT_CELLS)
        for lines, side in zip((means, means.T), shape, strict=True)
    )
    return down, across


def remove_tilt(values: Floats, tilt: Pair, extent: Extent) -> None:
    """Subtract the slopes, which a morphological opening cannot follow up to the frame."""
    top, left, bottom, right = extent.window
    values -= (tilt[0] * np.arange(top, bottom, dtype=np.float32))[:, None]
    values -= tilt[1] * np.arange(left, right, dtype=np.float32)


def noise_of(fine: Floats, coarse: Floats) -> Pair:
    """A plane's `grain` and `noise`, from its `twists`.

    The mean at the finer scale sees sparse photons. The coarser scale sees noise that neighbours
    share, as after resizing, and takes a low quantile, since edges reach further there.
    """
    grain = max(float(fine.sum()) / max(fine.size, 1) / _MEAN_TWIST, _RESOLUTION)
    return grain, max(grain, quantile(coarse, 0.25) / _QUARTILE_TWIST)


def twists(values: Floats, known: Mask | None, extent: Extent) -> tuple[Floats, Floats]:
    """Samples, at two scales, of the sizes of mixed second differences. Few edges give any."""

    def at_scale(plane: Floats, lag: int) -> Floats:
        ends = slice(2 * lag, None), slice(None, -2 * lag)
        a, b, c, d = (extent.thinned(plane[rows, cols], 2 * lag) for rows in ends for cols in ends)
        sizes: Floats = np.abs(a - b - c + d)
        if known is None:
            return sizes.ravel()
        return np.asarray(sizes[extent.thinned(known[lag:-lag, lag:-lag], 2 * lag)])

    return at_scale(values, 1), at_scale(filters.smooth(values), 2)


@kernel
def _despiked(values: Floats) -> Floats:
    """Clamp each pixel to the range of its four neighbours, mirrored at the frame."""
    rows, cols = values.shape
    clamped = np.empty((rows, cols), np.float32)
    line = np.empty(cols + 2, np.float32)
    for row in range(rows):
        above, below = values[abs(row - 1)], values[rows - 1 - abs(rows - 2 - row)]
        here, out = values[row], clamped[row]
        for col in range(cols):
            line[col + 1] = here[col]
        line[0], line[cols + 1] = here[1], here[cols - 2]
        for col in range(cols):
            low = min(min(above[col], below[col]), min(line[col], line[col + 2]))
            high = max(max(above[col], below[col]), max(line[col], line[col + 2]))
            out[col] = min(max(here[col], low), high)
    return clamped

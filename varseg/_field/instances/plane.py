"""Reducing an image to one plane, free of hot pixels, gaps and tilt."""

import math
from dataclasses import dataclass

import numpy as np

from varseg._backend.jit import kernel
from varseg._core.feature_maps import probability
from varseg._core.filters import smooth
from varseg._core.grid import Grid
from varseg._core.scene import Scene
from varseg._core.types import Array, Box, Floats, Mask, Pair

_SAMPLES_PER_SIDE = 96
_TILT_CELLS = 16
_FILLING_OCTAVES = 5
_MEAN_TWIST, _QUARTILE_TWIST = 1.6, 0.17  # What white noise of unit variance gives.
_RESOLUTION = 1e-3  # Of the range of values: anything finer may be rounding.


@dataclass(frozen=True, eq=False)
class Plane:
    """One value for each pixel of a scene's window."""

    values: Floats
    known: Mask | None
    spacing: Pair
    is_probability: bool
    grain: float = 0.0
    """The standard deviation of the noise from pixel to pixel."""
    noise: float = 0.0
    """That of white noise as strong as the plane's. It is more if neighbours share noise."""

    @property
    def pixel_size(self) -> float:
        return math.sqrt(math.prod(self.spacing))

    def grid(self, pixel_size: float) -> Grid:
        return Grid.covering(frame_of(self.values), self.spacing, pixel_size)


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
    channels = np.stack([_despiked(_filled(channel, known)) for channel in channels])
    weights = np.array(channel_weights or _outlying_color(channels), np.float32)
    values = np.einsum("c,cij->ij", weights, channels)
    # A range of one keeps cubes within float32, whatever the gain.
    low, high = values.min(), values.max()
    values -= low
    values /= (high - low) or 1
    _remove_tilt(values)
    return Plane(values, known, scene.spacing, False, *_noise(values, known))


def probability_plane(logits: Floats, known: Mask | None, spacing: Pair) -> Plane:
    return Plane(_filled(probability(logits), known), known, spacing, True)


def thinned(planes: Array) -> Array:
    """A regular sample of the last two axes, large enough for a median."""
    down, across = (1 + side // _SAMPLES_PER_SIDE for side in planes.shape[-2:])
    return planes[..., ::down, ::across]


def quantile(values: Array, share: float = 0.5) -> float:
    """Without interpolation or most of `np.quantile`'s overhead; zero if there are no values."""
    rank = int(share * values.size)
    return float(np.partition(values, rank, axis=None)[rank]) if values.size else 0.0


def _outlying_color(channels: Floats) -> tuple[float, ...]:
    """The direction in which colours stray from the median, signed so that brighter is more.

    Unlike the principal axis, it keeps objects of two colours on one side of the background.
    """
    if len(channels) == 1:
        return (1.0,)
    background = np.array([quantile(channel) for channel in thinned(channels)])
    offsets = channels[:, ::3, ::3].reshape(len(channels), -1) - background[:, None]
    direction = np.einsum("cn,n->c", offsets, np.einsum("cn,cn->n", offsets, offsets))
    return tuple(direction / math.copysign(np.abs(direction).sum() or 1, direction.sum()))


def _filled(values: Floats, known: Mask | None) -> Floats:
    """Give each unknown pixel the mean of the nearest known ones, so that it makes no edge."""
    if known is None:
        return values
    filled, missing = values.copy(), ~known
    total, weight = values * known, known.astype(np.float32)
    for octave in range(_FILLING_OCTAVES):
        total, weight = smooth(total, 2**octave), smooth(weight, 2**octave)
        reached = missing & (weight > 0.05)
        filled[reached] = total[reached] / weight[reached]
        missing &= ~reached
    filled[missing] = quantile(values[known])
    return filled


def _remove_tilt(values: Floats) -> None:
    """Subtract the median slope, which a morphological opening cannot follow up to the frame."""
    down, across = (side / _TILT_CELLS for side in values.shape)
    cells = Grid(((down - 1) / 2, (across - 1) / 2), (down, across), (_TILT_CELLS, _TILT_CELLS))
    means, lag = on_grid(values, cells), _TILT_CELLS // 4
    for lines, coarse, step in ((values, means, down), (values.T, means.T, across)):
        slope = float(np.median(coarse[lag:] - coarse[:-lag])) / (lag * step)
        lines -= (slope * np.arange(len(lines), dtype=np.float32))[:, None]


def _noise(values: Floats, known: Mask | None) -> Pair:
    """A plane's `grain` and `noise`.

    The mean at the finer scale sees sparse photons. The coarser scale sees noise that neighbours
    share, as after resizing, and takes a low quantile, since edges reach further there.
    """
    fine, coarse = _twists(values, known, 1), _twists(smooth(values), known, 2)
    grain = max(float(fine.sum()) / max(fine.size, 1) / _MEAN_TWIST, _RESOLUTION)
    return grain, max(grain, quantile(coarse, 0.25) / _QUARTILE_TWIST)


def _twists(values: Floats, known: Mask | None, lag: int) -> Floats:
    """A sample of the sizes of mixed second differences, to which few edges respond."""
    ends = slice(2 * lag, None), slice(None, -2 * lag)
    a, b, c, d = (thinned(values[rows, cols]) for rows in ends for cols in ends)
    sizes: Floats = np.abs(a - b - c + d)
    return sizes if known is None else sizes[thinned(known[lag:-lag, lag:-lag])]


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

"""Reducing each tile of an image to its part of the plane that the whole image would give."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from varseg._core.scene import Scene
from varseg._core.types import Array, Doubles, Floats, Mask, Pair
from varseg._field.instances import plane
from varseg._field.instances.extent import Extent
from varseg._field.instances.plane import Plane
from varseg._field.instances.tiled.tiles import Tiling

FILLING_HALO = 64, 64
"""How far the filling of unknown pixels reaches."""

_MEDIAN_SAMPLES = 2**18


@dataclass(frozen=True, eq=False)
class ImageReader:
    """What `image_plane` measures on the whole image, with which it can be applied to a tile."""

    median: Doubles
    weights: tuple[float, ...] = (1.0,)
    low: float = 0.0
    span: float = 1.0
    tilt: Pair = (0.0, 0.0)
    is_probability = False

    @classmethod
    def of(cls, tiling: Tiling, weights: tuple[float, ...]) -> "ImageReader":
        sample = partial(_known_pixels, stride=median_stride(tiling))
        pixels = np.concatenate(tiling.map(sample, (0, 0)))
        reader = cls(np.median(pixels, axis=0) if len(pixels) else pixels.sum(axis=0))
        if weights or len(reader.median) > 1:
            reader = replace(reader, weights=weights or reader._outlying_color(tiling))
        lows, highs, sums, totals = zip(*tiling.map(reader._shading, FILLING_HALO), strict=True)
        span = (max(highs) - min(lows)) or 1.0
        tilt = plane.tilt_of(np.sum(sums, axis=0) / np.sum(totals, axis=0) / span, tiling.whole)
        return replace(reader, low=min(lows), span=span, tilt=tilt)

    def __call__(self, scene: Scene, extent: Extent) -> Plane:
        channels, known = self._channels(scene)
        values = plane.mixed(channels, self.weights)
        values -= self.low
        values /= self.span
        plane.remove_tilt(values, self.tilt, extent)
        return Plane(values, known, scene.spacing, extent, self.is_probability)

    def _channels(self, scene: Scene) -> tuple[Floats, Mask | None]:
        centred = replace(scene, pixels=scene.pixels - self.median)
        channels, known = centred.read(scene.window(), centred=False)
        return plane.cleaned(channels, known, 0.0), known

    def _outlying_color(self, tiling: Tiling) -> tuple[float, ...]:
        samples = np.concatenate(tiling.map(self._colors, FILLING_HALO), axis=1)
        skew = partial(self._skew, np.array([plane.quantile(channel) for channel in samples]))
        return plane.color_weights(np.sum(tiling.map(skew, FILLING_HALO), axis=0))

    def _colors(self, scene: Scene, extent: Extent) -> Floats:
        return np.array([channel.ravel() for channel in extent.thinned(self._channels(scene)[0])])

    def _skew(self, background: Doubles, scene: Scene, extent: Extent) -> Doubles:
        return plane.color_skew(self._channels(scene)[0], background, extent)

    def _shading(self, scene: Scene, extent: Extent) -> tuple[float, float, Doubles, Doubles]:
        """The core's range, and its share of the sums and of the weights on the `tilt_cells`."""
        values = extent.own(plane.mixed(self._channels(scene)[0], self.weights))
        down, across = (_tents(extent, axis) for axis in (0, 1))
        totals = np.outer(down.sum(axis=1), across.sum(axis=1))
        return float(values.min()), float(values.max()), down @ values @ across.T, totals


def median_stride(tiling: Tiling) -> int:
    """It is odd, so that a sample does not run down one column of a tile."""
    return math.prod(tiling.whole) // _MEDIAN_SAMPLES | 1


def _known_pixels(scene: Scene, extent: Extent, stride: int) -> Array:
    known = np.isfinite(scene.pixels).all(axis=-1) & (True if scene.mask is None else scene.mask)
    return scene.pixels[known][::stride].astype(float)


def _tents(extent: Extent, axis: int) -> Doubles:
    """(cells, pixels): the weights with which `Grid.resample` would average the core."""
    cells = plane.tilt_cells(extent.whole)
    centers = cells.origin[axis] + cells.step[axis] * np.arange(cells.shape[axis])
    pixels = np.arange(extent.core[axis], extent.core[axis + 2])
    gaps = np.abs(centers.clip(0, extent.whole[axis] - 1)[:, None] - pixels)
    return np.asarray(np.maximum(max(cells.step[axis], 1) - gaps, 0))

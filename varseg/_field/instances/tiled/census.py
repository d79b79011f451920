"""The noise, the objects' size and their contrast, gathered from every tile of a plane."""

import math
from functools import partial

import numpy as np

from varseg._core.scene import Scene
from varseg._core.types import Doubles, Floats, Pair
from varseg._field.instances import levels
from varseg._field.instances.extent import Extent
from varseg._field.instances.levels import Levels, Scale
from varseg._field.instances.plane import noise_of, twists
from varseg._field.instances.survey import Survey, band_cubes, has_band, with_square_pixels
from varseg._field.instances.tiled.images import FILLING_HALO, ImageReader
from varseg._field.instances.tiled.maps import MapReader
from varseg._field.instances.tiled.tiles import Tiling

Reader = ImageReader | MapReader

_TILED_BANDS = 5  # The others come from a copy with one pixel for every 4^5.
_BAND_REACH = 4 * 2**_TILED_BANDS
_PEAKS_PER_TILE = 512


def halo_of(tiling: Tiling, reach: float) -> tuple[int, int]:
    """The pixels that a tile must see for filters with this physical `reach`."""
    down, across = (math.ceil(reach / size) for size in tiling.spacing)
    return FILLING_HALO[0] + down, FILLING_HALO[1] + across


def surveyed(tiling: Tiling, read: Reader) -> tuple[Survey, Pair]:
    """The whole plane's survey, and its `grain` and `noise`."""
    pixel_size = math.sqrt(math.prod(tiling.spacing))
    halo = halo_of(tiling, _BAND_REACH * pixel_size)
    fine, coarse, shares, copies = zip(*tiling.map(partial(_bands, read), halo), strict=True)
    noise = (0.0, 0.0) if read.is_probability else noise_of(*map(np.concatenate, (fine, coarse)))

    per_row = sum(extent.core[0] == 0 for extent in tiling.extents(halo))
    reduced = np.block([list(copies[k : k + per_row]) for k in range(0, len(copies), per_row)])
    cubes = np.sum(shares, axis=0)
    if has_band(reduced.shape):
        cubes = np.concatenate([cubes, band_cubes(reduced, Extent.of(reduced))[0]])
    return Survey(cubes, math.prod(tiling.whole), noise[1], pixel_size), noise


def measured_levels(
    tiling: Tiling, read: Reader, sign: int, radius: float, halo: tuple[int, int]
) -> Levels:
    samples = tiling.map(partial(_cells, read, sign, radius), halo)
    lowest = levels.lowest_level(np.concatenate(samples))
    parts = tiling.map(partial(_heights, read, sign, radius, lowest), halo)
    sample, peaks, weights = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(peaks, kind="stable")
    return Levels.of(lowest, sample, peaks[order], weights[order])


def _bands(read: Reader, scene: Scene, extent: Extent) -> tuple[Floats, Floats, Doubles, Floats]:
    plane = read(scene, extent)
    shares, reduced = band_cubes(*with_square_pixels(plane), _TILED_BANDS)
    return *twists(plane.values, plane.known, extent), shares, reduced.copy()


def _coarse(
    read: Reader, sign: int, radius: float, scene: Scene, extent: Extent
) -> tuple[Floats, Extent]:
    plane = read(scene, extent)
    scale = Scale.of(plane, radius)
    return scale.coarse(scale.brightness(plane, sign)), scale.cell_extent


def _cells(read: Reader, sign: int, radius: float, scene: Scene, extent: Extent) -> Floats:
    coarse, cells = _coarse(read, sign, radius, scene, extent)
    return cells.thinned(coarse).flatten()


def _heights(
    read: Reader, sign: int, radius: float, lowest: float, scene: Scene, extent: Extent
) -> tuple[Floats, Floats, Doubles]:
    heights, cells = _coarse(read, sign, radius, scene, extent)
    heights -= levels.background_of(heights, lowest)
    return cells.thinned(heights).flatten(), *_pooled(*levels.peaks_of(heights, cells))


def _pooled(peaks: Floats, weights: Doubles) -> tuple[Floats, Doubles]:
    """Runs of about equal weight in place of the peaks, of which noise has too many to keep."""
    if len(peaks) <= _PEAKS_PER_TILE:
        return peaks, weights
    total = np.cumsum(weights)
    ends = np.unique(np.searchsorted(total, np.linspace(0, total[-1], _PEAKS_PER_TILE)))
    starts = np.append(0, ends[:-1] + 1)
    return peaks[(starts + ends) // 2], np.diff(total[ends], prepend=0)

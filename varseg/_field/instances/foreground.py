"""Telling objects from background, on a grid where a typical object has a fixed size."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage as ndi

from varseg._core.filters import correlate, gaussian_taps, slopes, smooth
from varseg._core.grid import Grid
from varseg._core.types import Floats, Mask
from varseg._field.instances.model import InstanceModel
from varseg._field.instances.plane import Plane, frame_of, on_grid, quantile, thinned

# Lengths are in radii, and brightness in units of the typical object's contrast.
_WORKING_RADIUS = 8.0  # In grid pixels. Larger objects are reduced to it.
_LEAST_REDUCTION = 1.15  # Less is not worth resampling for.
_LEAST_BLUR = 0.6  # In grid pixels.
_RESIDUAL_NOISE = 0.05  # A noisy image is blurred further, until this much is left.
_BROAD_BLUR = 0.27
_CELL = 0.4  # Of the coarse grid, which holds the background and the threshold.
_BACKGROUND_CELLS = 13
_DEEPEST_PIT = 4.0
_PEAK_WEIGHTING, _PEAK_QUANTILE = 1.5, 0.3
_THRESHOLD_BLUR = 1.25  # In cells.
_SHARPENING = 0.8  # Deepens the seams between objects.
_NOISE_FLOOR = 4.0  # In standard deviations.
_FLAT_ENERGY = 0.005  # Where edges are weaker than this, the threshold tends to one half.
_LARGEST_HOLE = 1.0
_PINHOLE = 0.06
_DARKEST_HOLE = 0.2  # Darker ones are gaps between objects.
_SLIGHT = np.float32(1e-3)


@dataclass(frozen=True, eq=False)
class Foreground:
    """Planes of one grid. Brightness is 0 in the background and about 1 in a typical object."""

    grid: Grid
    radius: float
    blur: float
    """The width of the Gaussian that smoothed the brightness. Like `radius`, in grid pixels."""
    brightness: Floats
    broad: Floats
    """The brightness with an object's texture blurred away."""
    steepness: Floats
    """The size of the brightness gradient, per radius."""
    margin: Floats
    """Positive in objects; its zeros are their outlines."""
    known: Mask | None
    noise: float
    """Per grid pixel."""


def find_foreground(plane: Plane, sign: int, radius: float, model: InstanceModel) -> Foreground:
    reduction = radius / _WORKING_RADIUS / plane.pixel_size
    reduction = reduction if reduction > _LEAST_REDUCTION else 1.0
    grid = plane.grid(reduction * plane.pixel_size)
    radius = max(radius / (reduction * plane.pixel_size), 1.0)
    known = None if plane.known is None else on_grid(plane.known.astype(np.float32), grid) > 0.9
    cells = Grid.covering((0, 0, *grid.shape), (1, 1), _CELL * radius)

    brightness = on_grid(plane.values, grid) * np.float32(sign)
    contrast = 1.0 if plane.is_probability else _normalise(brightness, cells)
    grain, noise = (level / reduction / contrast for level in (plane.grain, plane.noise))
    unit_blur_noise = grain / (2 * math.sqrt(math.pi))
    blur = max(min(unit_blur_noise / _RESIDUAL_NOISE, _BROAD_BLUR * radius), _LEAST_BLUR)
    brightness = gaussian(brightness, blur)
    broad = gaussian(brightness, _BROAD_BLUR * radius)
    energy = _squared_gradient(brightness, radius)

    if plane.is_probability:
        margin = brightness - 0.5
    else:
        floor = max(model.min_contrast, _NOISE_FLOOR * unit_blur_noise / blur)
        threshold = np.maximum(
            model.edge_level * _edge_brightness(brightness, energy, cells), floor
        )
        margin = brightness + _SHARPENING * (brightness - broad)
        margin -= cells.restore(threshold, (0, 0, *grid.shape))
    _fill_holes(margin, brightness, radius, _PINHOLE if plane.is_probability else _LARGEST_HOLE)
    return Foreground(grid, radius, blur, brightness, broad, np.sqrt(energy), margin, known, noise)


def gaussian(values: Floats, sigma: float) -> Floats:
    taps = gaussian_taps(sigma)
    return correlate(values, taps, taps)


def _squared_gradient(brightness: Floats, radius: float) -> Floats:
    down, across = slopes(brightness)
    down *= down
    down += np.square(across, out=across)
    down *= radius**2
    return down


def _normalise(brightness: Floats, cells: Grid) -> float:
    """Subtract the background and divide by the typical contrast, which is returned."""
    coarse = smooth(on_grid(brightness, cells))
    # Objects of the opposite polarity would drag the opening down around them.
    quartile, middle = (quantile(thinned(coarse), share) for share in (0.25, 0.5))
    lowest = quartile - _DEEPEST_PIT * (middle - quartile)
    opened = ndi.grey_opening(np.maximum(coarse, lowest), _BACKGROUND_CELLS)
    background = ndi.uniform_filter(opened, _BACKGROUND_CELLS)
    coarse -= background
    top = _typical_peak(coarse)
    # An opening runs along the troughs of the noise, below the background's mean.
    sample = thinned(coarse)
    offset = quantile(sample[sample < top / 4])
    contrast = max(top - offset, 1e-6)
    brightness -= cells.restore(background + offset, frame_of(brightness))
    brightness /= contrast
    return contrast


def _typical_peak(coarse: Floats) -> float:
    """A quantile of the local maxima, weighted so that the many low ones of noise count little."""
    peaks = np.sort(coarse[coarse == ndi.maximum_filter(coarse, 5)]).clip(0)
    weight = np.cumsum(peaks**_PEAK_WEIGHTING, dtype=float)
    return float(peaks[np.searchsorted(weight, _PEAK_QUANTILE * weight[-1])])


def _edge_brightness(brightness: Floats, energy: Floats, cells: Grid) -> Floats:
    """For each cell, the brightness of the edges nearby: G * (|grad f|^2 f) / G * |grad f|^2."""
    total, weight = (
        gaussian(on_grid(values, cells), _THRESHOLD_BLUR)
        for values in (energy * brightness, energy)
    )
    return (total + _FLAT_ENERGY / 2) / (weight + _FLAT_ENERGY)


def _fill_holes(margin: Floats, brightness: Floats, radius: float, largest: float) -> None:
    """Raise the margin over dim spots within objects, such as nucleoli."""
    gaps, _ = ndi.label(margin <= 0)
    areas = np.bincount(gaps.ravel())
    small = areas < largest * radius**2
    small[0] = False
    if small.any():
        pixels = np.flatnonzero(small.take(gaps))
        holes = gaps.take(pixels)
        bright = np.bincount(holes, brightness.take(pixels), len(areas)) > _DARKEST_HOLE * areas
        margin.put(pixels[(bright | (areas < _PINHOLE * radius**2))[holes]], _SLIGHT)

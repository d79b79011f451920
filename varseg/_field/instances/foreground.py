"""Telling objects from background, on a grid where a typical object has a fixed size."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage as ndi

from varseg._core.filters import correlate, gaussian_taps, slopes
from varseg._core.grid import Grid
from varseg._core.types import Floats, Mask
from varseg._field.instances.levels import Levels, Scale, normalise
from varseg._field.instances.model import InstanceModel
from varseg._field.instances.plane import Plane, on_grid

# Lengths are in radii, and brightness in units of the typical object's contrast.
_LEAST_BLUR = 0.6  # In grid pixels.
_RESIDUAL_NOISE = 0.05  # A noisy image is blurred further, until this much is left.
_BROAD_BLUR = 0.27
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
    frame_area: int
    """Of the whole image, of which the planes may be one tile. In grid pixels."""


def find_foreground(
    plane: Plane, sign: int, radius: float, model: InstanceModel, levels: Levels | None = None
) -> Foreground:
    """A tile needs the whole image's `levels`; any other plane gives its own."""
    scale = Scale.of(plane, radius)
    grid, cells, radius, reduction = scale.grid, scale.cells, scale.radius, scale.reduction
    known = None if plane.known is None else on_grid(plane.known.astype(np.float32), grid) > 0.9

    brightness, contrast = scale.brightness(plane, sign), 1.0
    if not plane.is_probability:
        contrast = normalise(brightness, scale, levels)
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
    steepness, area = np.sqrt(energy), math.prod(scale.extent.whole)
    return Foreground(grid, radius, blur, brightness, broad, steepness, margin, known, noise, area)


def gaussian(values: Floats, sigma: float) -> Floats:
    taps = gaussian_taps(sigma)
    return correlate(values, taps, taps)


def _squared_gradient(brightness: Floats, radius: float) -> Floats:
    down, across = slopes(brightness)
    down *= down
    down += np.square(across, out=across)
    down *= radius**2
    return down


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

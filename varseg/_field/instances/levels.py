"""The grids that suit the objects' size, and the brightness of background and objects on them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage as ndi

from varseg._core.filters import smooth
from varseg._core.grid import Grid
from varseg._core.types import Doubles, Floats
from varseg._field.instances.extent import Extent
from varseg._field.instances.plane import Plane, frame_of, on_grid, quantile

_WORKING_RADIUS = 8.0  # In grid pixels. Larger objects are reduced to it.
_LEAST_REDUCTION = 1.15  # Less is not worth resampling for.
_CELL = 0.4  # In radii.
_BACKGROUND_CELLS = 13
_DEEPEST_PIT = 4.0
_PEAK_WEIGHTING, _PEAK_QUANTILE = 1.5, 0.3


@dataclass(frozen=True)
class Scale:
    """The working grid on a plane, and on that the cells that hold background and threshold."""

    grid: Grid
    extent: Extent
    cells: Grid
    cell_extent: Extent
    reduction: float
    radius: float
    """In grid pixels."""

    @classmethod
    def of(cls, plane: Plane, radius: float) -> "Scale":
        reduction = radius / _WORKING_RADIUS / plane.pixel_size
        reduction = reduction if reduction > _LEAST_REDUCTION else 1.0
        grid, extent = plane.extent.regridded(plane.spacing, reduction * plane.pixel_size)
        radius = max(radius / (reduction * plane.pixel_size), 1.0)
        return cls(grid, extent, *extent.regridded((1, 1), _CELL * radius), reduction, radius)

    def brightness(self, plane: Plane, sign: int) -> Floats:
        return on_grid(plane.values, self.grid) * np.float32(sign)

    def coarse(self, brightness: Floats) -> Floats:
        return smooth(on_grid(brightness, self.cells))


@dataclass(frozen=True)
class Levels:
    """What a threshold has to know of the whole image."""

    lowest: float
    """The background is no darker."""
    offset: float
    """An opening runs along the troughs of the noise, this far below the background's mean."""
    contrast: float
    """Of the typical object."""

    @classmethod
    def of(cls, lowest: float, sample: Floats, peaks: Floats, weights: Doubles) -> "Levels":
        """From a sample of the cells' heights above the background, and from their `peaks_of`."""
        total = np.cumsum(weights, dtype=float)
        top = float(peaks[np.searchsorted(total, _PEAK_QUANTILE * total[-1])])
        offset = quantile(sample[sample < top / 4])
        return cls(lowest, offset, max(top - offset, 1e-6))


def normalise(brightness: Floats, scale: Scale, levels: Levels | None) -> float:
    """Subtract the background and divide by the typical contrast, which is returned."""
    coarse, extent = scale.coarse(brightness), scale.cell_extent
    lowest = levels.lowest if levels else lowest_level(extent.thinned(coarse))
    background = background_of(coarse, lowest)
    if levels is None:
        coarse -= background
        levels = Levels.of(lowest, extent.thinned(coarse), *peaks_of(coarse, extent))
    brightness -= scale.cells.restore(background + levels.offset, frame_of(brightness))
    brightness /= levels.contrast
    return levels.contrast


def lowest_level(sample: Floats) -> float:
    """A floor, without which objects of the opposite polarity would drag the opening down."""
    quartile, middle = (quantile(sample, share) for share in (0.25, 0.5))
    return quartile - _DEEPEST_PIT * (middle - quartile)


def background_of(coarse: Floats, lowest: float) -> Floats:
    opened = ndi.grey_opening(np.maximum(coarse, lowest), _BACKGROUND_CELLS)
    return np.asarray(ndi.uniform_filter(opened, _BACKGROUND_CELLS))


def peaks_of(heights: Floats, extent: Extent) -> tuple[Floats, Doubles]:
    """The sorted local maxima, and weights by which the many low ones of noise count little."""
    is_peak = heights == ndi.maximum_filter(heights, 5)
    peaks = np.sort(extent.own(heights)[extent.own(is_peak)]).clip(0)
    return peaks, (peaks**_PEAK_WEIGHTING).astype(float)

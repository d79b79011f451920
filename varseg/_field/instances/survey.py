"""The objects' size and polarity, from the skew of a band-pass pyramid.

Noise and smooth lighting are about as often above their surroundings as below. Blobs are not, so
the third moment of a band-pass peaks at their scale, and its sign is their polarity.
"""

import math
from dataclasses import dataclass

import numpy as np

from varseg._core.filters import smooth
from varseg._core.similarity import FilledPolarity
from varseg._core.types import Doubles, Floats
from varseg._field.instances.extent import Extent
from varseg._field.instances.plane import Plane, on_grid

_SMALLEST_SIDE = 8
_FINEST_RADIUS = 2.5  # Of the objects that peak in the first band, in pixels.
_BAND_NOISE = 0.21  # The share of white noise that the first band passes.
_RIVALRY = 0.3  # How much blobs of the other sign count against a polarity that was given.
_CHANCE_SKEW = 30.0
_FINE_PREFERENCE = 0.75  # Octaves of skew per octave of scale: prefers objects to their clusters.


@dataclass(frozen=True, eq=False)
class Survey:
    cubes: Doubles
    """(octaves, 2): the mean cubes of each band's positive and negative parts, finest first."""
    num_pixels: int
    noise: float
    pixel_size: float

    @classmethod
    def of(cls, plane: Plane) -> "Survey":
        cubes, _ = band_cubes(*with_square_pixels(plane))
        return cls(cubes, plane.values.size, plane.noise, plane.pixel_size)

    def objects(self, polarity: FilledPolarity, radius: float | None) -> tuple[int, float]:
        """+1 for bright objects or -1 for dark ones, and their physical radius unless given."""
        above, below = self.cubes.T
        octaves = np.arange(len(above))
        rivalry = 1.0 if polarity == "auto" else _RIVALRY
        # Photon noise is skewed itself, and any noise is by chance.
        chance = _CHANCE_SKEW / math.sqrt(self.num_pixels)
        doubt = 16.0**-octaves + (1 - rivalry) * 8.0**-octaves + chance * 4.0**-octaves
        doubt *= (_BAND_NOISE * self.noise) ** 3
        bright, dark = (
            np.maximum(own - rivalry * other - doubt, 0) * 2 ** (-_FINE_PREFERENCE * octaves)
            for own, other in ((above, below), (below, above))
        )
        is_bright = bright.max() >= dark.max() if polarity == "auto" else polarity == "bright"
        surveyed = _FINEST_RADIUS * 2 ** _peak(bright if is_bright else dark)
        return (1 if is_bright else -1), radius or surveyed * self.pixel_size


def with_square_pixels(plane: Plane) -> tuple[Floats, Extent]:
    grid, extent = plane.extent.regridded(plane.spacing, plane.pixel_size)
    return on_grid(plane.values, grid), extent


def band_cubes(values: Floats, extent: Extent, most: float = math.inf) -> tuple[Doubles, Floats]:
    """The core's share of the finest `cubes`, and of the reduced plane that holds the others."""
    shares: list[Doubles] = []
    while not shares or (has_band(extent.whole) and len(shares) < most):
        fine = smooth(values)
        band = extent.own(fine - smooth(fine, 2)).ravel()
        cubes = band * band * band
        size, skew = float(np.abs(cubes).sum()), float(cubes.sum())
        shares.append(np.array([size + skew, size - skew]) / (2 * math.prod(extent.whole)))
        values, extent = extent.halved(fine)
    return np.array(shares), extent.own(values)


def has_band(shape: tuple[int, ...]) -> bool:
    return min(shape) >= _SMALLEST_SIDE


def _peak(heights: Doubles) -> float:
    """Where a Gaussian through the greatest height and its neighbours peaks."""
    best = int(heights.argmax())
    if best in (0, len(heights) - 1) or heights[best] <= 0:
        return best
    left, right = (math.log(max(heights[best + side] / heights[best], 0.01)) for side in (-1, 1))
    return best + (left - right) / (2 * (left + right) - 1e-12)

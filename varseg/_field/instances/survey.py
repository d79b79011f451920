"""The objects' size and polarity, from the skew of a band-pass pyramid.

Noise and smooth lighting are about as often above their surroundings as below. Blobs are not, so
the third moment of a band-pass peaks at their scale, and its sign is their polarity.
"""

import math

import numpy as np

from varseg._core.filters import smooth
from varseg._core.types import Doubles, Floats, Pair
from varseg._field.instances.model import Polarity
from varseg._field.instances.plane import Plane, on_grid

_SMALLEST_SIDE = 8
_FINEST_RADIUS = 2.5  # Of the objects that peak in the first band, in pixels.
_BAND_NOISE = 0.21  # The share of white noise that the first band passes.
_RIVALRY = 0.3  # How much blobs of the other sign count against a polarity that was given.
_CHANCE_SKEW = 30.0
_FINE_PREFERENCE = 0.75  # Octaves of skew per octave of scale: prefers objects to their clusters.


def survey(plane: Plane, polarity: Polarity) -> tuple[int, float]:
    """+1 for bright objects or -1 for dark ones, and their physical radius."""
    above, below = _cubes(on_grid(plane.values, plane.grid(plane.pixel_size)))
    octaves = np.arange(len(above))
    rivalry = 1.0 if polarity == "auto" else _RIVALRY
    # Photon noise is skewed itself, and any noise is by chance.
    chance = _CHANCE_SKEW / math.sqrt(plane.values.size)
    doubt = 16.0**-octaves + (1 - rivalry) * 8.0**-octaves + chance * 4.0**-octaves
    doubt *= (_BAND_NOISE * plane.noise) ** 3
    bright, dark = (
        np.maximum(own - rivalry * other - doubt, 0) * 2 ** (-_FINE_PREFERENCE * octaves)
        for own, other in ((above, below), (below, above))
    )
    is_bright = bright.max() >= dark.max() if polarity == "auto" else polarity == "bright"
    radius = _FINEST_RADIUS * 2 ** _peak(bright if is_bright else dark)
    return (1 if is_bright else -1), radius * plane.pixel_size


def _cubes(values: Floats) -> Doubles:
    """(2, octaves): the mean cubes of each band's positive and negative parts, finest first."""
    means: list[Pair] = []
    while not means or min(values.shape) >= _SMALLEST_SIDE:
        fine = smooth(values)
        band = (fine - smooth(fine, 2)).ravel()
        cubes = band * band * band
        size, skew = float(np.abs(cubes).mean()), float(cubes.mean())
        means.append(((size + skew) / 2, (size - skew) / 2))
        values = fine[::2, ::2]
    return np.array(means).T


def _peak(heights: Doubles) -> float:
    """Where a Gaussian through the greatest height and its neighbours peaks."""
    best = int(heights.argmax())
    if best in (0, len(heights) - 1) or heights[best] <= 0:
        return best
    left, right = (math.log(max(heights[best + side] / heights[best], 0.01)) for side in (-1, 1))
    return best + (left - right) / (2 * (left + right) - 1e-12)

"""The objects' size and polarity, from the skew of a band-pass pyramid.

Noise and smooth lighting are about as often above their surroundings as below. Blobs are not, so
the third moment of a band-pass peaks at their scale, and its sign is their polarity.
"""

import math

import numpy as np

from varseg._core.filters import smooth
from varseg._core.types import Doubles, Floats
from varseg._field.instances.model import Polarity
from varseg._field.instances.plane import Plane, on_grid

_SMALLEST_SIDE = 8
_FINEST_RADIUS = 2.75  # Of the objects that peak in the first band, in pixels.
_FINE_PREFERENCE = 0.6  # Octaves of skew per octave of scale: prefers objects to their clusters.


def survey(plane: Plane, polarity: Polarity) -> tuple[int, float]:
    """+1 for bright objects or -1 for dark ones, and their physical radius."""
    skews = _skews(on_grid(plane.values, plane.grid(plane.pixel_size)))
    skews *= 2 ** (-_FINE_PREFERENCE * np.arange(len(skews)))
    bright = skews.max() >= -skews.min() if polarity == "auto" else polarity == "bright"
    sign = 1 if bright else -1
    return sign, _FINEST_RADIUS * 2 ** _peak(sign * skews) * plane.pixel_size


def _skews(values: Floats) -> Doubles:
    """The third moment of each octave's band, from the finest."""
    skews: list[float] = []
    while not skews or min(values.shape) >= _SMALLEST_SIDE:
        fine = smooth(values)
        band = (fine - smooth(fine, 2))[::2, ::2] if fine.size > 4096 else fine - smooth(fine, 2)
        skews.append(float((band * band * band).mean()))
        values = fine[::2, ::2]
    return np.array(skews)


def _peak(heights: Doubles) -> float:
    """Where a Gaussian through the greatest height and its neighbours peaks."""
    best = int(heights.argmax())
    if best in (0, len(heights) - 1) or heights[best] <= 0:
        return best
    left, right = (math.log(max(heights[best + side] / heights[best], 0.01)) for side in (-1, 1))
    return best + (left - right) / (2 * (left + right) - 1e-12)

"""All that a forest may ask about one canvas."""

from collections.abc import Sequence

import numpy as np

from varseg._backend.jit import kernel
from varseg._backend.scalar import f32
from varseg._core import filters
from varseg._core.types import Array, Floats
from varseg._levelset.appearance import image_features
from varseg._levelset.appearance.adaptation import ColourModel, Contrast, EdgeAwareBlur
from varseg._levelset.appearance.forest import Planes
from varseg._levelset.canvas import Canvas
from varseg._levelset.warping import pixel_positions, warp

_MAX_BELIEF_PLANES = 44
_NUM_WIDE = 3
_EDGE_COSTS = 0.15, 0.6
_PROFILE = (1, 2), (1, 5), (2, 10)  # The octave that is read, and how far to either side.


def num_planes(num_channels: int, boxed: bool) -> int:
    """How many planes a `Description` has room for, and so a forest may ask about."""
    return image_features.count(num_channels) + boxed + _MAX_BELIEF_PLANES


class Description:
    """The image's features, made once, and those relative to a belief, made anew at each stage."""

    def __init__(self, canvas: Canvas) -> None:
        self.canvas = canvas
        octaves = [filters.octaves(plane, 5) for plane in canvas.channels]
        self._brightness, self._positions = octaves[0], pixel_positions(canvas.shape)
        colours = [own[1] for own in octaves[: image_features.NUM_COLOURS]]
        self._contrast = Contrast(colours)
        self._blurs = [EdgeAwareBlur(colours, cost) for cost in _EDGE_COSTS]
        if len(colours) == 1:  # In a grey image, texture stands in for hue.
            roughness = image_features.roughness(octaves[0])
            colours = [*colours, np.log(roughness / (roughness.mean() + 1e-6) + 0.1)]
        self._colours = ColourModel(colours)
        fixed = image_features.image_features(octaves)
        if canvas.boxed:
            fixed.append(0.125 * canvas.beyond_bounds())
        self._planes = Planes(fixed, _MAX_BELIEF_PLANES)

    @property
    def wide(self) -> Array:
        """The planes worth reading at a distance."""
        first = self._planes.num_fixed
        return np.array([*range(image_features.NUM_WIDE), *range(first, first + _NUM_WIDE)])

    def given(self, belief: Floats, votes: Sequence[Floats] = ()) -> Planes:
        """The planes for a probability map and a shape prior's votes; they last until the next."""
        around = filters.octaves(belief, 5)
        doubt, far = 1 - belief, np.square(np.square(1 - around[3]))
        likeness = 0.5 * self._colours.log_ratio(belief, doubt)
        core_likeness = 0.5 * self._colours.log_ratio(belief * belief * around[3], far * doubt)
        features = [_even(around[1]), _even(around[3]), filters.smooth(likeness)]
        features += [_even(around[k]) for k in (0, 2, 4, 5)]
        features += [20 * bend for bend in image_features.bends(around[3], 3)]
        features += [likeness, filters.blur(likeness, 3)]
        features += [core_likeness, filters.blur(core_likeness, 2)]
        features += self._contrast.features(around)
        for blur in self._blurs:
            features += [_even(blur(belief)), blur(core_likeness)]
        features += self._profile(filters.blur(votes[0], 4) if votes else around[4])
        for vote in votes:
            _, _, near, wide = filters.octaves(vote, 3)
            features += [_even(plane) for plane in (vote, near, wide, (vote + belief) / 2)]
        self._planes.change(features)
        return self._planes

    def _profile(self, belief: Floats) -> list[Floats]:
        """The brightness along the believed outline's normal, which is the same at any angle."""
        normal = np.array(filters.slopes(belief))
        normal /= np.sqrt((normal * normal).sum(axis=0)) + 1e-5
        here, features = self._positions, []
        for octave, distance in _PROFILE:
            plane = self._brightness[octave]
            inward, outward = (
                3 * (warp(plane[None], here + step * normal)[0] - plane)
                for step in (distance, -distance)
            )
            features += [inward, outward, inward - outward, inward + outward]
        return features


@kernel
def _even(belief: Floats) -> Floats:
    """Undoes the squashing in `Planes`, so that its levels are even steps of probability."""
    stretched = np.empty_like(belief)
    for row in range(len(belief)):
        for col in range(belief.shape[1]):
            signed = f32(1.98) * (belief[row, col] - f32(0.5))
            stretched[row, col] = signed / (f32(1) - abs(signed))
    return stretched

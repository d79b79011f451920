"""What an object looks like from its outline. Built-in and learned profiles have the same form."""

import functools
from dataclasses import dataclass

import numpy as np

from varseg._backend.scalar import f32
from varseg._core.model import Model
from varseg._core.similarity import Polarity
from varseg._core.types import Array, Doubles, Floats
from varseg._field.direct.edges import respond
from varseg._field.direct.pyramid import Pyramid
from varseg._field.direct.rays import (
    CROSSWISE,
    LEVEL,
    NUM_FEATURES,
    SLOPE,
    Rays,
    View,
    ring_summary,
)

COARSE = Rays(count=48, step=0.07, reach=5, context=4)
FINE = Rays(count=64, step=0.035, reach=4, context=7)
WHOLE = Rays(count=32, step=0.1, reach=0, context=6)


@dataclass(frozen=True, eq=False)
class EdgeFilter(Model):
    """A logistic model of whether the outline crosses a ray at a given place."""

    weights: Floats
    """(kinds, features, 2 * context + 1)"""
    bias: float

    def respond(self, view: View, chosen: Array, kinds: Array) -> Floats:
        return respond(view.features, chosen, self.weights.copy(), f32(self.bias), kinds)


@dataclass(frozen=True, eq=False)
class Profile(Model):
    """One or more kinds of object, which compete in a search."""

    coarse: EdgeFilter
    fine: EdgeFilter
    ring_weights: Floats
    """(kinds, features + planes, rings): a linear score of the whole object's `ring_summary`."""
    ring_bias: Floats
    """(kinds,)"""

    @property
    def num_kinds(self) -> int:
        return len(self.ring_bias)

    @property
    def num_planes(self) -> int:
        return int(self.ring_weights.shape[1]) // (NUM_FEATURES + 1)

    def check(self) -> None:
        self.require_array("ring_bias", f32, None)
        self.require_array("ring_weights", f32, self.num_kinds, None, len(WHOLE.rings))
        kinds, planes = self.num_kinds, self.num_planes
        self.require(
            kinds > 0 and self.ring_weights.shape[1] == planes * (NUM_FEATURES + 1), "size"
        )
        for edge, rays in (self.coarse, COARSE), (self.fine, FINE):
            edge.require_array("weights", f32, kinds, planes * NUM_FEATURES, 2 * rays.context + 1)

    def judge_whole(self, pyramid: Pyramid, poses: Doubles, kinds: Array) -> tuple[Floats, Floats]:
        """Each pose's ring score, and the contrast about it in the image's units."""
        view = WHOLE.describe(pyramid, poses)
        summary = ring_summary(view.features, view.seen)
        scores = np.einsum("pfr,pfr->p", summary, self.ring_weights[kinds]) + self.ring_bias[kinds]
        return scores, view.spread[:, 0]


KINDS = {"auto": [0, 1, 2, 3], "bright": [0], "dark": [1], "ring": [2, 3]}
"""The built-in kinds: a bright disc, a dark disc, a bright ring and a dark ring."""

_EDGE_BIAS = -3.0
_KIND_BIAS = np.array([0, 0, -0.3, -0.4], f32)  # Lines are common about objects that are discs.


@functools.cache
def built_in(polarity: Polarity) -> Profile:
    """The built-in kinds that fit `polarity`."""
    wanted = KINDS[polarity]
    coarse, fine = (
        EdgeFilter(_with_negatives(_edge_weights(rays, step_weight))[wanted], _EDGE_BIAS)
        for rays, step_weight in ((COARSE, 0.5), (FINE, 1.0))
    )
    return Profile(coarse, fine, _with_negatives(_ring_weights())[wanted], _KIND_BIAS[wanted])


def _edge_weights(rays: Rays, step_weight: float) -> Doubles:
    """A disc falls off at its outline; a ring rises just inside it and falls just outside.

    Neither changes along the outline.
    """
    middle, offsets = rays.context, rays.step * np.arange(-rays.context, rays.context + 1)
    disc, ring = weights = np.zeros((2, NUM_FEATURES, len(offsets)))
    disc[SLOPE, middle], disc[CROSSWISE, middle] = -5, -2
    side = -np.sign(offsets) * np.exp(-0.5 * (offsets / 0.2) ** 2)
    disc[LEVEL] = step_weight * side / side[:middle].sum()
    half = round(COARSE.step / rays.step)
    flanks, surround = [middle - half, middle + half], [middle - 3 * half, middle + 3 * half]
    ring[SLOPE, flanks], ring[CROSSWISE, flanks] = (3.5, -3.5), -1
    ring[LEVEL, middle], ring[LEVEL, surround] = 1, -0.5
    return weights


def _ring_weights() -> Doubles:
    """A disc stands out from an even surround; a ring stands out from both its sides.

    Only the surround must be even, since an occluder may hide any part of the inside.
    """
    steps = np.arange(-WHOLE.middle, WHOLE.middle + 1)
    regions = WHOLE.rings * (steps < 0), np.isin(steps, (1, 2, 3)), np.isin(abs(steps), (2, 3))
    inside, outside, sides = (region / region.sum() for region in regions)
    disc, ring = weights = np.zeros((2, NUM_FEATURES + 1, len(steps)))
    disc[LEVEL], disc[NUM_FEATURES] = 0.2 * (inside - outside), -0.4 * outside
    ring[LEVEL] = 0.3 * ((steps == 0) - sides)
    return weights


def _with_negatives(weights: Doubles) -> Floats:
    both = np.repeat(weights, 2, axis=0).astype(f32)
    both[1::2, [LEVEL, SLOPE]] *= -1
    return both

"""Beliefs: maps of the probability that each pixel belongs to the object."""

import numpy as np

from varseg._core import filters
from varseg._core.feature_maps import probability
from varseg._core.types import Array, Floats, Mask


def belief_from(log_odds: Floats) -> Floats:
    return probability(filters.smooth(log_odds))


def surroundings(region: Mask, octave: int) -> Mask:
    """The region, grown by about 2 ** octave pixels."""
    return filters.blur(region.astype(np.float32), octave) > 0.02


def agreement(first: Array, second: Array) -> float:
    """The Dice coefficient of two masks; for a mask and a belief, the Dice to expect."""
    return float(2 * (first * second).sum() / max(first.sum() + second.sum(), 1e-6))

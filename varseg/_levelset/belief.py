"""Beliefs: maps of the probability that each pixel belongs to the object."""

import numpy as np

from varseg._core import filters
from varseg._core.types import Array, Floats, Mask


def probability(log_odds: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * log_odds))


def belief_from(log_odds: Floats) -> Floats:
    return probability(filters.smooth(log_odds))


def surroundings(region: Mask, octave: int) -> Mask:
    """The region, grown by about 2 ** octave pixels."""
    return filters.blur(region.astype(np.float32), octave) > 0.02


def agreement(first: Array, second: Array) -> float:
    """The Dice coefficient of two masks; for a mask and a belief, the Dice to expect."""
    return float(2 * (first * second).sum() / max(first.sum() + second.sum(), 1e-6))

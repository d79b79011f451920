"""How well an answer agrees with what the caller said."""

import numpy as np

from varseg._core.types import Array

_LEAST_FILL = 0.45  # A box is up to twice its object's size, and an outline may fall a bit short.


def box_agreement(points: Array, box_sides: Array) -> float:
    """1 if an outline's (n, 2) points span as much of the box as they should, falling to 0."""
    return float(np.minimum(np.ptp(points, axis=0) / (_LEAST_FILL * box_sides), 1).prod())

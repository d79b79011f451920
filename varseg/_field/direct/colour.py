"""Mixing channels into the one plane in which an object shows best."""

import numpy as np

from varseg._core.similarity import principal_axis
from varseg._core.types import Doubles, Floats

_SHRINKAGE = 0.03
_APART = 0.5  # In standard deviations. A ring's two sides are closer.


def known_samples(planes: Floats) -> Doubles:
    """(channels, n): the values that are not NaN."""
    samples = planes.reshape(len(planes), -1)
    return samples[:, ~np.isnan(samples[0])].astype(float)


def discriminant(inside: Doubles, outside: Doubles) -> Floats:
    """Fisher's direction between two sets of samples, pointing towards brighter.

    It hides what varies on both sides, such as vessels and shading. If the sets do not differ, the
    principal axis serves instead.
    """
    channels = len(inside)
    if min(inside.shape[1], outside.shape[1]) <= channels:
        return np.full(channels, channels**-0.5, np.float32)
    gap, scatter = inside.mean(axis=1) - outside.mean(axis=1), np.cov(inside) + np.cov(outside)
    floor = _SHRINKAGE * np.trace(scatter) / channels + 1e-9 * gap @ gap + 1e-300
    direction = np.linalg.solve(scatter + floor * np.eye(channels), gap)
    if 2 * direction @ gap < _APART**2:
        direction = principal_axis(np.hstack([inside, outside]))
    direction *= np.copysign(1 / np.linalg.norm(direction), direction.sum() + 1e-3 * direction[0])
    return direction.astype(np.float32)

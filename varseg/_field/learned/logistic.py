"""Logistic regression for a few hundred features."""

import numpy as np

from varseg._core.feature_maps import probability
from varseg._core.types import Array, Floats

_NEWTON_STEPS = 5
_POSITIVE = 0.3


def fit_logistic(
    samples: Floats, targets: Array, ridge: float, positive_share: float
) -> tuple[Floats, float]:
    """Weights and bias for soft targets in [0, 1], the high ones counting for `positive_share`."""
    positive = targets > _POSITIVE
    shares = np.array([1 - positive_share, positive_share]) / np.bincount(
        positive, minlength=2
    ).clip(1)
    importance, targets = (
        shares.astype(np.float32)[positive.astype(int)],
        targets.astype(np.float32),
    )
    mean = importance @ samples
    design = np.column_stack([samples - mean, np.ones(len(samples), np.float32)])
    penalty = np.append(np.full(len(mean), ridge), 1e-6)
    weights = np.zeros(len(penalty))
    for _ in range(_NEWTON_STEPS):
        predicted = probability(design @ weights.astype(np.float32))
        scaled = design * np.sqrt(importance * predicted * (1 - predicted))[:, None]
        gradient = (importance * (predicted - targets)) @ design + penalty * weights
        weights -= np.linalg.solve(scaled.T @ scaled + np.diag(penalty), gradient)
    return weights[:-1].astype(np.float32), float(weights[-1] - mean @ weights[:-1])

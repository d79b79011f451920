"""Scores of one label image against another. Objects match if they share over half their union."""

import numpy as np

from varseg._core.types import Array, Doubles


def instance_f1(found: Array, truth: Array) -> float:
    """The number of matches over the mean number of objects."""
    overlaps, mean_count = _matches(found, truth)
    return len(overlaps) / mean_count if mean_count else 1.0


def panoptic_quality(found: Array, truth: Array) -> float:
    """As `instance_f1`, but each match counts as its intersection over union."""
    overlaps, mean_count = _matches(found, truth)
    return float(overlaps.sum()) / mean_count if mean_count else 1.0


def _matches(found: Array, truth: Array) -> tuple[Doubles, float]:
    found_areas, true_areas = np.bincount(found.ravel()), np.bincount(truth.ravel())
    both, base = (found > 0) & (truth > 0), len(true_areas)
    pairs, shared = np.unique(found[both].astype(np.int64) * base + truth[both], return_counts=True)
    overlaps = shared / (found_areas[pairs // base] + true_areas[pairs % base] - shared)
    count = np.count_nonzero(found_areas[1:]) + np.count_nonzero(true_areas[1:])
    return overlaps[overlaps > 0.5], int(count) / 2

"""Scores of one label image against another. Objects match if they share over half their union."""

import numpy as np
from numpy.typing import ArrayLike

from varseg._core import checks
from varseg._core.types import Array, Doubles, Mask


def checked_mask(value: ArrayLike, name: str) -> Mask:
    """Where a mask or a label image is not zero. Scores of any other kind are refused."""
    array = checks.image(value, None, name)[..., 0]
    whole = array.dtype.kind != "f" or (np.isfinite(array) & (array == np.rint(array))).all()
    if not whole or (array.dtype.kind in "if" and array.min() < 0):
        raise ValueError(
            f"`{name}` holds fractions, negative values or NaN. Threshold it to a mask first."
        )
    return array.astype(bool, copy=False)


def instance_f1(found: ArrayLike, truth: ArrayLike) -> float:
    """The number of matches over the mean number of objects."""
    overlaps, mean_count = _matches(found, truth)
    return len(overlaps) / mean_count if mean_count else 1.0


def panoptic_quality(found: ArrayLike, truth: ArrayLike) -> float:
    """As `instance_f1`, but each match counts as its intersection over union."""
    overlaps, mean_count = _matches(found, truth)
    return float(overlaps.sum()) / mean_count if mean_count else 1.0


def _matches(found: ArrayLike, truth: ArrayLike) -> tuple[Doubles, float]:
    found, truth = _labels(found, "found"), _labels(truth, "truth")
    if found.shape != truth.shape:
        raise ValueError(f"`found` has shape {found.shape}, but `truth` has {truth.shape}.")
    found_areas, true_areas = np.bincount(found.ravel()), np.bincount(truth.ravel())
    both, base = (found > 0) & (truth > 0), len(true_areas)
    pairs, shared = np.unique(found[both].astype(np.int64) * base + truth[both], return_counts=True)
    overlaps = shared / (found_areas[pairs // base] + true_areas[pairs % base] - shared)
    count = np.count_nonzero(found_areas[1:]) + np.count_nonzero(true_areas[1:])
    return overlaps[overlaps > 0.5], int(count) / 2


def _labels(value: ArrayLike, name: str) -> Array:
    labels = checks.numeric(getattr(value, "labels", value), name)
    if labels.size > checks.MAX_PIXELS:
        raise ValueError(
            f"`{name}` holds {labels.size:,} values, over the limit of {checks.MAX_PIXELS:,}."
        )
    if labels.dtype.kind == "f" or labels.min(initial=0) < 0:
        raise ValueError(f"`{name}` must be a label image: integers, with 0 for the background.")
    if int(labels.max(initial=0)) > labels.size:  # Counting takes memory by the largest label.
        return np.asarray(np.searchsorted(np.union1d(labels, labels.dtype.type(0)), labels))
    return labels if np.can_cast(labels.dtype, np.intp) else labels.astype(np.intp)

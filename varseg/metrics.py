"""Scores of a found mask against the true one. Each takes `(found, truth)`: masks or results.

Distances are in pixels, or in the unit of `spacing`. They are NaN if a mask they need is empty.

>>> import numpy as np
>>> truth = np.zeros((8, 8), bool)
>>> truth[2:6, 2:6] = True
>>> dice(np.roll(truth, 1, axis=0), truth)
0.75
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from varseg._backend.threads import interruptible
from varseg._core import checks
from varseg._core.contours import find_outlines
from varseg._core.ellipse import Ellipse
from varseg._core.matching import checked_mask, instance_f1, panoptic_quality
from varseg._core.types import Doubles, Mask, Pair

__all__ = [
    "accuracy",
    "area_overlap",
    "boundary_distance",
    "boundary_distance_sd",
    "dice",
    "hausdorff",
    "instance_f1",
    "max_distance",
    "mean_absolute_distance",
    "mean_distance",
    "mean_squared_error",
    "panoptic_quality",
    "sensitivity",
    "summary",
]

_NUM_RAYS = 360


def dice(found: ArrayLike, truth: ArrayLike) -> float:
    """2 TP / (2 TP + FP + FN); 1 if both masks are empty."""
    hits, extra, missed = _counts(found, truth)
    return 2 * hits / (2 * hits + extra + missed) if hits + extra + missed else 1.0


def area_overlap(found: ArrayLike, truth: ArrayLike) -> float:
    """AO = TP / (TP + FP + FN), the intersection over the union; 1 if both masks are empty."""
    hits, extra, missed = _counts(found, truth)
    return hits / (hits + extra + missed) if hits + extra + missed else 1.0


def sensitivity(found: ArrayLike, truth: ArrayLike) -> float:
    """SEN = TP / (TP + FN)."""
    hits, _, missed = _counts(found, truth)
    return hits / (hits + missed) if hits + missed else math.nan


def accuracy(found: ArrayLike, truth: ArrayLike) -> float:
    """ACC = 1 - (FP + FN) / (TP + FN). It is relative to the object's area, and can be negative."""
    hits, extra, missed = _counts(found, truth)
    return 1 - (extra + missed) / (hits + missed) if hits + missed else math.nan


def mean_squared_error(found: ArrayLike, truth: ArrayLike) -> float:
    """MSE = (FP + FN) / (pixels in the image)."""
    found, truth = _masks(found, truth)
    return float(np.mean(found != truth))


def boundary_distance(
    found: ArrayLike, truth: ArrayLike, spacing: ArrayLike | None = None
) -> float:
    """BD: the mean distance from each edge pixel of `found` to the nearest of `truth`."""
    return float(_edge_distances(found, truth, spacing).mean())


def boundary_distance_sd(
    found: ArrayLike, truth: ArrayLike, spacing: ArrayLike | None = None
) -> float:
    """BDSD: the standard deviation of the distances that `boundary_distance` averages."""
    return float(_edge_distances(found, truth, spacing).std())


def hausdorff(found: ArrayLike, truth: ArrayLike, spacing: ArrayLike | None = None) -> float:
    """The greatest distance from an edge pixel of either mask to the nearest of the other."""
    there, back = _edge_distances(found, truth, spacing), _edge_distances(truth, found, spacing)
    return float(max(there.max(), back.max()))


def mean_distance(found: ArrayLike, truth: ArrayLike, spacing: ArrayLike | None = None) -> float:
    """MD: the true radius less the found one, averaged over 360 rays. Positive means too small.

    The rays leave the centroid of `truth`. A radius is the outermost crossing of the outline, or
    zero for a ray that misses it.
    """
    return float(_radial_gaps(found, truth, spacing).mean())


def mean_absolute_distance(
    found: ArrayLike, truth: ArrayLike, spacing: ArrayLike | None = None
) -> float:
    """MAD: the mean size of the gaps that `mean_distance` averages."""
    return float(np.abs(_radial_gaps(found, truth, spacing)).mean())


def max_distance(found: ArrayLike, truth: ArrayLike, spacing: ArrayLike | None = None) -> float:
    """MAXD: the greatest size of the gaps that `mean_distance` averages."""
    return float(np.abs(_radial_gaps(found, truth, spacing)).max())


def summary(
    found: ArrayLike, truth: ArrayLike, spacing: ArrayLike | None = None
) -> dict[str, float]:
    """Every score, under the abbreviations that the papers use."""
    by_area = {
        "Dice": dice,
        "AO": area_overlap,
        "SEN": sensitivity,
        "ACC": accuracy,
        "MSE": mean_squared_error,
    }
    by_distance = {
        "BD": boundary_distance,
        "BDSD": boundary_distance_sd,
        "Hausdorff": hausdorff,
        "MD": mean_distance,
        "MAD": mean_absolute_distance,
        "MAXD": max_distance,
    }
    return {name: score(found, truth) for name, score in by_area.items()} | {
        name: score(found, truth, spacing) for name, score in by_distance.items()
    }


def _masks(found: ArrayLike, truth: ArrayLike) -> tuple[Mask, Mask]:
    masks = checked_mask(found, "found"), checked_mask(truth, "truth")
    if masks[0].shape != masks[1].shape:
        raise ValueError(f"`found` has shape {masks[0].shape}, but `truth` has {masks[1].shape}.")
    return masks


def _counts(found: ArrayLike, truth: ArrayLike) -> tuple[int, int, int]:
    """TP, FP and FN."""
    found, truth = _masks(found, truth)
    hits = int(np.count_nonzero(found & truth))
    return hits, int(np.count_nonzero(found)) - hits, int(np.count_nonzero(truth)) - hits


def _edge_distances(found: ArrayLike, truth: ArrayLike, spacing: ArrayLike | None) -> Doubles:
    from scipy.spatial import KDTree  # Slow to import, and the solvers need only `dice`.

    sources, targets = (_edge(mask) * checks.spacing(spacing) for mask in _masks(found, truth))
    if not (len(sources) and len(targets)):
        return np.array([np.nan])
    distances: Doubles = KDTree(targets).query(sources)[0]
    return distances


def _edge(mask: Mask) -> Doubles:
    """The object pixels that share a side with the background or the frame."""
    edge = mask.copy()
    edge[1:-1, 1:-1] &= ~(mask[:-2, 1:-1] & mask[2:, 1:-1] & mask[1:-1, :-2] & mask[1:-1, 2:])
    return np.column_stack(np.divmod(np.flatnonzero(edge), mask.shape[1])).astype(float)


def _radial_gaps(found: ArrayLike, truth: ArrayLike, spacing: ArrayLike | None) -> Doubles:
    found, truth = _masks(found, truth)
    if not truth.any():
        return np.array([np.nan])
    center, scale = Ellipse.from_mask(truth).center, checks.spacing(spacing)
    return _ray_lengths(truth, center, scale) - _ray_lengths(found, center, scale)


@interruptible()
def _ray_lengths(mask: Mask, center: Pair, spacing: Pair) -> Doubles:
    lengths, per_radian = np.zeros(_NUM_RAYS), _NUM_RAYS / (2 * np.pi)
    outlines = find_outlines(mask - np.float32(0.5))
    if not outlines:
        return lengths
    as_complex = np.array([spacing[0], 1j * spacing[1]])
    starts = (np.concatenate([outline[:-1] for outline in outlines]) - center) @ as_complex
    ends = (np.concatenate([outline[1:] for outline in outlines]) - center) @ as_complex
    # A ray's outermost crossing is on an edge that turns anticlockwise past it.
    turn = np.angle(ends * starts.conj()) * per_radian
    starts, ends, turn = starts[turn > 1e-9], ends[turn > 1e-9], turn[turn > 1e-9]
    first = np.ceil(np.angle(starts) * per_radian - 1e-9).astype(int)
    counts = np.floor(np.angle(starts) * per_radian + turn + 1e-9).astype(int) + 1 - first
    edges = np.repeat(np.arange(len(starts)), counts)
    rays = first[edges] + np.arange(len(edges)) - (counts.cumsum() - counts)[edges]
    along = (ends - starts)[edges].conj()
    crossings = (starts[edges] * along).imag / (np.exp(1j * rays / per_radian) * along).imag
    np.maximum.at(lengths, rays % _NUM_RAYS, crossings)
    return lengths

"""Class scores from pixel values: the ellipse paper's two similarity terms."""

import math
from typing import Literal, cast

import numpy as np

from varseg._backend.device import beside, full, on_gpu, to_host
from varseg._core import filters
from varseg._core.types import Array, Doubles, Floats, Mask

Polarity = Literal["auto", "bright", "dark", "ring"]
POLARITIES = ("auto", "bright", "dark", "ring")
FilledPolarity = Literal["auto", "bright", "dark"]
FILLED_POLARITIES = POLARITIES[:3]

TYPICAL_LOGIT = 1.5
"""What a typical pixel scores: clear to soft threshold dynamics, yet light for a shape prior."""

_BLURS = 0, 1, 2, 4, 8
_SAMPLES_PER_SIDE = 160
_ROWS_AT_ONCE = 32  # Keeps the temporary arrays small.
_CLEAR = 5.0  # Class means this many standard deviations apart need no more blur.
_SIGNIFICANT = 3.0  # Splitting white noise puts them 1.6 apart.


def squared_distances(planes: Floats, means: Array) -> Floats:
    """-|pixel - mean|^2, for (channels, M, N) planes and (classes, channels) means."""
    return -np.stack([_squared_norm(planes - _column(mean, planes)) for mean in means])


def mahalanobis_distances(planes: Floats, means: Array, covariances: Array) -> Floats:
    """-(pixel - mean)' covariance^-1 (pixel - mean), for each class."""
    whiteners = beside(np.linalg.inv(np.linalg.cholesky(covariances)).astype(np.float32), planes)
    return -np.stack(
        [
            _squared_norm(np.einsum("ij,j...->i...", whitener, planes - _column(mean, planes)))
            for mean, whitener in zip(means, whiteners, strict=True)
        ]
    )


def object_logits(
    planes: Floats,
    known: Mask | None,
    polarity: Polarity,
    point: tuple[int, int] | None = None,
    *,
    mahalanobis: bool,
) -> Floats | None:
    """Split the pixels into object and background, and score each; None if there is no object.

    With "auto" polarity the object is the class at `point`, or else the rarer one on the border.
    """
    known = full(planes.shape[1:], True, planes) if known is None else known
    split = _two_classes(planes, known)
    if split is None:
        return None
    smooth, bright = split
    if polarity != "auto":
        is_bright = polarity == "bright"
    elif point is not None and known[point]:
        is_bright = bool(bright[point])
    else:
        border = known.copy()
        border[1:-1, 1:-1] = False
        is_bright = bool(bright[border if border.any() else known].mean() < 0.5)
    inside = bright == is_bright
    return logits_between(smooth, inside & known, ~inside & known, mahalanobis=mahalanobis) * known


def logits_between(planes: Floats, inside: Mask, outside: Mask, *, mahalanobis: bool) -> Floats:
    """Object score less background score, scaled to +-TYPICAL_LOGIT whatever the intensities."""
    if not (inside.any() and outside.any()):
        return full(planes.shape[1:], np.float32(0), planes)
    samples = [_sample(planes, region) for region in (outside, inside)]
    means = np.array([sample.mean(axis=1) for sample in samples])
    unit = np.float32(np.abs(means[1] - means[0]).max())
    if unit == 0:
        return full(planes.shape[1:], np.float32(0), planes)
    origin, means = means[0], (means - means[0]) / unit
    # The floor keeps flat colours, and grey stored as colour, from being singular.
    floor = 0.01 * np.eye(len(planes))
    covariances = np.array([np.cov(sample / unit, bias=True) + floor for sample in samples])

    def lead(pixels: Floats) -> Floats:
        pixels = np.clip((pixels - _column(origin, pixels)) / unit, -1e6, 1e6)
        if mahalanobis:
            background, foreground = mahalanobis_distances(pixels, means, covariances)
        else:
            background, foreground = squared_distances(pixels, means)
        return cast(Floats, foreground - background)

    low, high = (np.median(np.abs(lead(s[:, None].astype(np.float32)))) + 1e-6 for s in samples)
    logits = np.empty(planes.shape[1:], np.float32, like=planes)
    at_once = len(logits) if on_gpu(planes) else _ROWS_AT_ONCE
    for top in range(0, len(logits), at_once):
        rows = lead(planes[:, top : top + at_once])
        scaled = np.clip(rows / np.where(rows > 0, high, low), -1, 1)
        logits[top : top + at_once] = TYPICAL_LOGIT * scaled
    return logits


def principal_axis(samples: Array) -> Doubles:
    """The direction in which (channels, n) samples vary most, pointing towards brighter."""
    return np.asarray(principal_axes(samples)[1][0])


def principal_axes(samples: Array) -> tuple[Doubles, Doubles]:
    """The variances in falling order, and in rows their directions."""
    variances, axes = np.linalg.eigh(np.atleast_2d(to_host(np.cov(samples, bias=True))))
    return variances[::-1], np.where(axes.sum(axis=0) + 1e-3 * axes[0] > 0, axes, -axes).T[::-1]


def _two_classes(planes: Floats, known: Mask) -> tuple[Floats, Mask] | None:
    """The planes, blurred only as far as their noise needs, and the brighter class of 2-means."""
    if not known.any():
        return None
    low, high = np.percentile(_sample(planes, known), [0.05, 99.95], axis=1)
    if (low == high).all():
        return None
    # The margin tames hot pixels and leaves noise unbiased.
    planes = np.clip((planes - _column(low, planes)) / np.float32((high - low).max()), -0.5, 1.5)
    if not known.all():
        np.copyto(planes, _column(np.median(_sample(planes, known), axis=1), planes), where=~known)
    axis = beside(principal_axis(_sample(planes, known)).astype(np.float32), planes)
    sharp = np.einsum("c,cij->ij", axis, planes)
    noise, best, best_clarity = _noise(sharp, known), None, 0.0
    for blur in _BLURS:
        grey = _blurred(sharp, blur)
        threshold, gap, deviation = _two_means(_sample(grey[None], known)[0])
        left_over = noise / max(1, 2 * np.sqrt(np.pi) * blur)
        clarity = gap / (deviation + 1e-12)
        if gap > _SIGNIFICANT * left_over and clarity > 1.1 * best_clarity:
            best, best_clarity = (blur, grey > threshold), clarity
        if best_clarity > _CLEAR or 16 * blur > min(known.shape):
            break
    return best and (np.stack([_blurred(plane, best[0]) for plane in planes]), best[1])


def _blurred(plane: Floats, sigma: float) -> Floats:
    if sigma == 0:
        return plane
    taps = filters.gaussian_taps(sigma)
    reach = len(taps) // 2
    mirrored = np.pad(plane, reach, "symmetric")  # A repeated edge would keep its noise.
    blurred: Floats = filters.correlate(mirrored, taps, taps)[reach:-reach, reach:-reach]
    return blurred


def _two_means(values: Doubles) -> tuple[float, float, float]:
    """The exact 2-means threshold, the gap between the means, and the deviation about them."""
    values = np.sort(values)
    below = np.arange(1, len(values))
    if not len(below):
        return 0.0, 0.0, 1.0
    sums, above = np.cumsum(values - values.mean())[:-1], len(values) - below
    explained = sums**2 / (below * above)
    cut = explained.argmax()
    low, high = values[: cut + 1].mean(), values[cut + 1 :].mean()
    return (low + high) / 2, high - low, np.sqrt(max(values.var() - explained[cut], 0))


def _noise(grey: Floats, known: Mask) -> float:
    """The standard deviation of white noise, from differences between neighbours."""
    rows = slice(None, None, 1 + len(grey) // _SAMPLES_PER_SIDE)
    steps = np.abs(np.diff(grey[rows]))[known[rows, 1:] & known[rows, :-1]]
    return float(steps.mean() * np.sqrt(np.pi) / 2) if steps.size else 0.0


def _sample(planes: Floats, region: Mask) -> Doubles:
    """(channels, n) values from a region, thinned to a number that suffices for statistics."""
    stride = (int(np.count_nonzero(region)) // _SAMPLES_PER_SIDE**2) | 1
    while math.gcd(stride, region.shape[1]) > 1:  # Or the same columns would come up in every row.
        stride += 2
    thinned = planes.reshape(len(planes), -1)[:, ::stride][:, region.ravel()[::stride]]
    return np.asarray(to_host(thinned), float)


def _column(values: Array, planes: Floats) -> Floats:
    return beside(values.astype(np.float32)[:, None, None], planes)


def _squared_norm(planes: Floats) -> Floats:
    norm: Floats = np.square(planes).sum(axis=0)
    return norm

"""Texture and colour features. Stack them onto an image as channels to learn from them."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations_with_replacement, product

import numpy as np
from numpy.typing import ArrayLike

from varseg._backend.threads import checkpoint, thread_map
from varseg._core import checks, filters
from varseg._core.scene import Scene
from varseg._core.types import Floats

_MIN_VARIANCE = 1e-6  # As a share of the largest.
_MAX_UNBROKEN = 10**9  # Products between returns to Python, where Ctrl-C is heard.
_TILE = 256  # Its planes fit in a core's own cache.
_ONE_TAP = np.ones(1, np.float32)


def multiscale(
    image: ArrayLike, sigmas: Sequence[float] = (1, 2, 4, 8), *, channel_axis: int | None = None
) -> Floats:
    """The blurred image and its gradient magnitude, at several scales.

    Returns
    -------
    (M, N, 2 * len(sigmas) * channels) float32 array
        For each channel and within it each scale: the blur, then sigma times its gradient.

    Examples
    --------
    >>> multiscale(np.eye(16), sigmas=(1, 2)).shape
    (16, 16, 4)
    """
    widths = checks.numeric(sigmas, "sigmas").ravel().tolist()
    if not widths:
        raise ValueError("`sigmas` is empty.")
    planes = _planes(image, channel_axis, centred=False)
    blurs = [_taps(sigma, planes, "sigmas") for sigma in widths]

    def describe(tile: Floats) -> Iterator[Floats]:
        for plane, (sigma, taps) in product(tile, zip(widths, blurs, strict=True)):
            yield (blurred := _blur(plane, taps))
            yield sigma * np.hypot(*filters.slopes(blurred))

    return _by_tiles(describe, planes, 2 * len(planes) * len(widths), max(map(len, blurs)) // 2 + 1)


def laws_texture(image: ArrayLike, sigma: float = 4.0) -> Floats:
    """Laws' nine texture energies of a grey image, averaged over a Gaussian of width `sigma`.

    Returns
    -------
    (M, N, 9) float32 array
        For the pairs LE, LS, LR, EE, ES, ER, SS, SR and RR of the level, edge, spot and ripple
        vectors. Each is averaged with its transpose.

    Examples
    --------
    >>> laws_texture(np.eye(16)).shape
    (16, 16, 9)
    """
    planes = _planes(image, None, centred=True)
    taps = _taps(sigma, planes)
    _, *pairs = map("".join, combinations_with_replacement(filters.LAWS, 2))

    def describe(tile: Floats) -> Iterator[Floats]:
        return (_blur(filters.laws_response(tile[0], pair), taps) for pair in pairs)

    return _by_tiles(describe, planes, len(pairs), len(taps) // 2 + 2)


def local_moments(image: ArrayLike, sigma: float = 4.0) -> Floats:
    """The mean, standard deviation and skewness of a grey image in a Gaussian window.

    Returns
    -------
    (M, N, 3) float32 array

    Examples
    --------
    >>> local_moments(np.full((8, 8), 5))[0, 0].tolist()
    [5.0, 0.0, 0.0]
    """
    planes = _planes(image, None, centred=False)
    taps, offset = _taps(sigma, planes), np.float32(planes.mean(dtype=float))
    planes -= offset
    squares = np.einsum("cij,cij->", planes, planes, dtype=float)
    scale = np.float32(math.sqrt(squares / planes.size) or 1)

    def describe(tile: Floats) -> Iterator[Floats]:
        unit = tile[0] / scale
        square = unit * unit
        first, second, third = (_blur(power, taps) for power in (unit, square, square * unit))
        variance = np.maximum(second - first * first, 0)
        yield offset + scale * first
        yield scale * np.sqrt(variance)
        floored = variance + 1e-3  # Rounding in flat regions would pass for skewness.
        yield (third - first * (3 * variance + first * first)) / (floored * np.sqrt(floored))

    return _by_tiles(describe, planes, 3, len(taps) // 2)


def srad(image: ArrayLike, num_iter: int = 50, *, speckle: float | None = None) -> Floats:
    """Speckle-reducing anisotropic diffusion [1]_: smooths ultrasound and keeps its edges.

    Parameters
    ----------
    image : (M, N) array
        Echo amplitudes, which cannot be negative.
    num_iter : int
        More steps smooth more.
    speckle : float, optional
        The standard deviation over the mean in uniform tissue. The default is the median of that
        ratio over small windows.

    Returns
    -------
    (M, N) float32 array

    References
    ----------
    .. [1] Yu and Acton, "Speckle Reducing Anisotropic Diffusion", IEEE Trans. Image Process., 2002.

    Examples
    --------
    >>> speckled = np.random.default_rng(0).rayleigh(size=(32, 32))
    >>> bool(srad(speckled).std() < speckled.std() / 3)
    True
    """
    (plane,) = _planes(image, None, centred=False)
    num_iter = checks.count(num_iter, "num_iter")
    if plane.min() < 0:
        raise ValueError(
            "`image` has negative values, which speckle has not. Subtract its minimum."
        )
    scale, floor = float(plane.max()) or 1, np.float32(1e-3)
    positive = plane / np.float32(scale) + floor
    if speckle is None:
        mean, spread, _ = np.moveaxis(local_moments(positive, 2), -1, 0)
        lit = mean >= 0.1 * mean.mean()  # Not the black around a scan.
        speckle = max(float(np.median(spread[lit] / mean[lit])), 1e-3)
    smooth = filters.despeckle(positive, num_iter, 0.25, checks.positive(speckle, "speckle"))
    return np.asarray(np.maximum(smooth - floor, 0) * np.float32(scale))


def whiten(features: ArrayLike, *, channel_axis: int = -1) -> Floats:
    """Uncorrelated channels of mean 0 and variance 1, the strongest first, on the same axis.

    `learn_priors` whitens channels itself, with one transform for all images.

    Examples
    --------
    >>> mixed = np.random.default_rng(0).normal(size=(32, 32, 2)) @ [[1, 1], [0, 1]]
    >>> np.allclose(np.cov(whiten(mixed).reshape(-1, 2).T), np.eye(2), atol=0.01)
    True
    """
    planes = _planes(features, channel_axis, centred=True, name="features")
    planes -= planes.mean(axis=(1, 2), keepdims=True, dtype=float)
    matrix = filters.whitening_matrix(planes.reshape(len(planes), -1), _MIN_VARIANCE)
    white: Floats = np.einsum("ij,jmn->imn", matrix, planes)
    return np.moveaxis(white, 0, channel_axis)


def _planes(
    image: ArrayLike, channel_axis: int | None, centred: bool, name: str = "image"
) -> Floats:
    scene = Scene.checked(image, channel_axis=channel_axis, name=name, absolute=True)
    planes, known = scene.read(scene.bounds, centred=centred)
    if known is not None:
        raise ValueError(f"`{name}` holds NaN, infinite or masked values. Fill them first.")
    return planes


def _by_tiles(
    describe: Callable[[Floats], Iterator[Floats]], planes: Floats, count: int, reach: int
) -> Floats:
    """(M, N, count) features, none of which looks further than `reach`, on the pool."""
    _, rows, cols = planes.shape
    features, side = np.empty((rows, cols, count), np.float32), max(_TILE, 12 * reach)

    def fill(corner: tuple[int, int]) -> None:
        (top, left), (above, before) = corner, (min(first, reach) for first in corner)
        tile = planes[:, top - above : top + side + reach, left - before : left + side + reach]
        own = features[top : top + side, left : left + side]
        for index, feature in enumerate(describe(np.ascontiguousarray(tile))):
            own[..., index] = feature[above : above + side, before : before + side]

    thread_map(fill, product(range(0, rows, side), range(0, cols, side)))
    return features


def _taps(sigma: float, planes: Floats, name: str = "sigma") -> Floats:
    if checks.positive(sigma, name) > 10 * max(planes.shape[1:]):
        raise ValueError(f"`{name}` is {sigma}, far wider than the image.")
    return filters.gaussian_taps(sigma)


def _blur(plane: Floats, taps: Floats) -> Floats:
    num_strips = 1 + plane.size * len(taps) // _MAX_UNBROKEN
    if num_strips == 1:
        return filters.correlate(plane, taps, taps)
    for axis, pair in (1, (taps, _ONE_TAP)), (0, (_ONE_TAP, taps)):
        strips = np.array_split(plane, min(num_strips, plane.shape[axis]), axis)
        blurred = []
        for strip in strips:
            checkpoint()
            blurred.append(filters.correlate(strip, *pair))
        plane = np.concatenate(blurred, axis)
    return plane

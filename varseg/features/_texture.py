"""Texture and colour features. Stack them onto an image as channels to learn from them."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import ArrayLike

from varseg._core import checks, filters
from varseg._core.scene import Scene
from varseg._core.types import Floats

_MIN_VARIANCE = 1e-6  # As a share of the largest.
_MAX_UNBROKEN = 10**9  # Products between returns to Python, where Ctrl-C is heard.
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
    features = []
    for plane in _planes(image, channel_axis, centred=False):
        for sigma in widths:
            blurred = _gaussian(plane, sigma, "sigmas")
            features += [blurred, sigma * np.hypot(*filters.slopes(blurred))]
    return np.stack(features, axis=-1)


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
    (plane,) = _planes(image, None, centred=True)
    _, *pairs = map("".join, combinations_with_replacement(filters.LAWS, 2))
    energies = [_gaussian(filters.laws_response(plane, pair), sigma) for pair in pairs]
    return np.stack(energies, axis=-1)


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
    (plane,) = _planes(image, None, centred=False)
    offset, scale = plane.mean(dtype=float), plane.std(dtype=float) or 1
    unit = ((plane - offset) / scale).astype(np.float32)
    first, second, third = (_gaussian(unit**power, sigma) for power in (1, 2, 3))
    variance = np.maximum(second - first**2, 0)
    # The floor hides rounding in flat regions, which would pass for skewness.
    skewness = (third - 3 * first * variance - first**3) / (variance + 1e-3) ** 1.5
    moments = offset + scale * first, scale * np.sqrt(variance), skewness
    return np.stack(moments, axis=-1, dtype=np.float32)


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


def _gaussian(plane: Floats, sigma: float, name: str = "sigma") -> Floats:
    if checks.positive(sigma, name) > 10 * max(plane.shape):
        raise ValueError(f"`{name}` is {sigma}, far wider than the image.")
    taps = filters.gaussian_taps(sigma)
    num_strips = 1 + plane.size * len(taps) // _MAX_UNBROKEN
    if num_strips == 1:
        return filters.correlate(plane, taps, taps)
    for axis, pair in (1, (taps, _ONE_TAP)), (0, (_ONE_TAP, taps)):
        strips = np.array_split(plane, min(num_strips, plane.shape[axis]), axis)
        plane = np.concatenate([filters.correlate(strip, *pair) for strip in strips], axis)
    return plane

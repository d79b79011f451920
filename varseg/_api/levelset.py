"""The level-set functions."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from varseg._api.priors import Priors, checked_priors, in_units_of, required
from varseg._backend.device import beside, on_gpu
from varseg._core import checks
from varseg._core.batch import batched
from varseg._core.results import LevelSetResult
from varseg._core.scene import Scene
from varseg._core.types import Array
from varseg._levelset.reading import Method
from varseg._levelset.segmentation import Options, segment

DataTerm = Literal["learned", "likelihood_ratio", "bhattacharyya"]
ShapeModel = Literal["exemplar", "pca"]
Callback = Callable[[LevelSetResult], bool | None]


@batched
def weak_shape_levelset(
    image: ArrayLike,
    priors: Priors,
    *,
    data_term: DataTerm = "learned",
    box: ArrayLike | None = None,
    point: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    init_level_set: ArrayLike | None = None,
    curvature_weight: float = 4.0,
    max_num_iter: int = 300,
    tol: float = 2e-3,
    iter_callback: Callback | None = None,
    channel_axis: int | None = None,
) -> LevelSetResult:
    """Outline an object by its learned appearance and the curvature of its outline.

    It assumes little about shape, and so suits objects that vary, such as lesions.

    Parameters
    ----------
    image : (M, N) or (M, N, C) array
        With the channels of the examples. NaN and infinite pixels give no evidence.
    priors : Priors
        From `learn_priors`, with the "weak" or the "strong" method.
    data_term : {"learned", "likelihood_ratio", "bhattacharyya"}
        "learned" is a log-likelihood ratio over many features, adapted to the image at hand. The
        others use kernel densities of the pixel values alone, and are faster but less accurate:
        their ratio, or the two-sided form of the matching in [1]_.
    box : (min_row, min_col, max_row, max_col), optional
        Holds the object, anywhere from tightly to twice its size.
    point : (row, col), optional
        Inside the object.
    mask : (M, N) bool array, optional
        Where False, pixels give no evidence either way.
    spacing : float or (float, float), optional
        Pixel size. Shape is judged, and `measurements` are given, in physical units.
    init_level_set : (M, N) array, optional
        Where to start: negative inside, or a boolean mask. The default, which also replaces a
        start that misses the object, is the global minimum without the curvature prior.
    curvature_weight : float
        Of the curvature prior, relative to that of length. Zero turns it off, and it is held
        below the limit of stability.
    max_num_iter : int
        The most steps to take.
    tol : float
        Stop when a step sweeps less than this share of the object's area. Zero never stops.
    iter_callback : callable, optional
        Gets the result after each step, and stops the run by returning True.
    batch_axis : int, optional
        The axis of `image` and `init_level_set` along which independent images are stacked.
        `box`, `point`, `mask` and `spacing` may then be one per image.
    channel_axis : int, optional
        The axis of `image` that holds its channels.

    Returns
    -------
    LevelSetResult, or a list of them with `batch_axis`

    See Also
    --------
    strong_shape_levelset : For objects that resemble the examples in shape.

    References
    ----------
    .. [1] Xu, Michailovich and Salama, "Image Segmentation Using Weak Shape Priors".

    Examples
    --------
    >>> import varseg
    >>> images, masks = zip(*(varseg.synthetic.ellipse_image(rng=seed) for seed in range(4)))
    >>> priors = varseg.learn_priors(images[:3], masks[:3], methods="weak")
    >>> result = varseg.weak_shape_levelset(images[3], priors)
    >>> result.status, varseg.metrics.dice(result.mask, masks[3]) > 0.95
    ('converged', True)
    """
    checks.choice(data_term, "data_term", ("learned", "likelihood_ratio", "bhattacharyya"))
    options = _options(data_term, curvature_weight, max_num_iter, tol, iter_callback)
    prompts = {"box": box, "point": point, "mask": mask, "spacing": spacing}
    return _segment(image, priors, options, init_level_set, channel_axis=channel_axis, **prompts)


@batched
def strong_shape_levelset(
    image: ArrayLike,
    priors: Priors,
    *,
    model: ShapeModel = "exemplar",
    box: ArrayLike | None = None,
    point: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    init_level_set: ArrayLike | None = None,
    curvature_weight: float = 4.0,
    max_num_iter: int = 300,
    tol: float = 2e-3,
    iter_callback: Callback | None = None,
    channel_axis: int | None = None,
) -> LevelSetResult:
    """Outline an object that resembles the examples in shape, at any place, angle and size.

    Parameters
    ----------
    image : (M, N) or (M, N, C) array
        With the channels of the examples. NaN and infinite pixels give no evidence.
    priors : Priors
        From `learn_priors`, with the "strong" method. The examples need not be aligned.
    model : {"exemplar", "pca"}
        "exemplar" poses each example, deforms it to fit the image, and fuses their outlines.
        "pca" fits the examples' mean shape and its principal modes.
    box, point, mask, spacing, init_level_set, curvature_weight : optional
        As for `weak_shape_levelset`. Where `mask` is False, the shape model decides.
    max_num_iter, tol, iter_callback, batch_axis, channel_axis : optional
        As for `weak_shape_levelset`.

    Returns
    -------
    LevelSetResult, or a list of them with `batch_axis`

    Examples
    --------
    >>> import varseg
    >>> images, masks = zip(*(varseg.synthetic.ellipse_image(rng=seed) for seed in range(4)))
    >>> priors = varseg.learn_priors(images[:3], masks[:3], methods="strong")
    >>> result = varseg.strong_shape_levelset(images[3], priors)
    >>> varseg.metrics.dice(result.mask, masks[3]) > 0.95
    True
    """
    checks.choice(model, "model", ("exemplar", "pca"))
    options = _options(model, curvature_weight, max_num_iter, tol, iter_callback)
    prompts = {"box": box, "point": point, "mask": mask, "spacing": spacing}
    return _segment(image, priors, options, init_level_set, channel_axis=channel_axis, **prompts)


def _options(
    method: Method,
    curvature_weight: float,
    max_num_iter: int,
    tol: float,
    callback: Callback | None,
) -> Options:
    if callback is not None and not callable(callback):
        raise TypeError(f"`iter_callback` must be callable, not {callback!r}.")
    return Options(
        method,
        checks.positive(curvature_weight, "curvature_weight", or_zero=True),
        checks.count(max_num_iter, "max_num_iter"),
        checks.positive(tol, "tol", or_zero=True),
        callback,
    )


def _segment(
    image: ArrayLike,
    priors: Priors,
    options: Options,
    init_level_set: ArrayLike | None,
    **keywords: Any,
) -> LevelSetResult:
    strong = options.method in ("exemplar", "pca")
    model = required(
        checked_priors(priors).levelset, 'methods="strong"' if strong else 'methods="weak"'
    )
    if strong:
        required(model.anywhere.shapes, 'methods="strong"')
    given = Scene.checked(image, gpu=True, **keywords)
    scene = in_units_of(priors, given, keywords["spacing"] is not None)
    start = None if init_level_set is None else _start(init_level_set, scene)
    return segment(scene, model, options, start, given.spacing)


def _start(value: ArrayLike, scene: Scene) -> Array:
    """A level set within +-1."""
    array, shape = checks.numeric(value, "init_level_set", gpu=on_gpu(scene.pixels)), scene.shape
    if array.shape != shape:
        raise ValueError(
            f"`init_level_set` has shape {array.shape}, but the image has shape {shape}."
        )
    level_set = 0.5 - array if array.dtype == bool else array.astype(float)
    if np.isnan(level_set).any() or not level_set.min() < 0 < level_set.max():
        raise ValueError(
            "`init_level_set` must be negative inside and positive outside, without NaN, or be a "
            "boolean mask that is neither empty nor full."
        )
    return beside(level_set.clip(-1, 1).astype(np.float32), scene.pixels)

"""The ellipse paper's similarity terms, as class scores to pass as `features`."""

import numpy as np
from numpy.typing import ArrayLike

from varseg._core import checks, similarity
from varseg._core.scene import Scene
from varseg._core.similarity import FILLED_POLARITIES, FilledPolarity
from varseg._core.types import Doubles, Floats


def squared_distance(
    image: ArrayLike,
    means: ArrayLike | None = None,
    *,
    polarity: FilledPolarity = "auto",
    channel_axis: int | None = None,
) -> Floats:
    """Score each pixel by ``-|pixel - class mean|^2``.

    Parameters
    ----------
    image : (M, N[, C]) array
    means : (I,) or (I, C) array, optional
        The mean of each class. By default two classes, background and object, are estimated, and
        their scores are scaled to suit the solvers' defaults at any intensity range.
    polarity : {"auto", "bright", "dark"}
        Which estimated class is the object; "auto" takes the rarer one on the frame's edge.
    channel_axis : int, optional

    Returns
    -------
    (I, M, N) float32 array
        Zero at NaN pixels, and everywhere if no two classes can be told apart.

    Examples
    --------
    >>> squared_distance(np.eye(4), means=[0, 1])[:, 0, 0]
    array([-1., -0.], dtype=float32)
    """
    scene = Scene.checked(image, channel_axis=channel_axis, absolute=means is not None)
    if means is None:
        return _estimated(scene, polarity, mahalanobis=False)
    planes, known = scene.read(scene.window(), centred=False)
    scores = similarity.squared_distances(planes, _checked_means(means, scene))
    return scores if known is None else scores * known


def mahalanobis(
    image: ArrayLike,
    means: ArrayLike | None = None,
    covariances: ArrayLike | None = None,
    *,
    polarity: FilledPolarity = "auto",
    channel_axis: int | None = None,
) -> Floats:
    """Score each pixel by minus its squared Mahalanobis distance to each class.

    As `squared_distance`, with `covariances` an (I, C, C) array that is given with `means`.
    """
    scene = Scene.checked(image, channel_axis=channel_axis, absolute=means is not None)
    if means is None and covariances is None:
        return _estimated(scene, polarity, mahalanobis=True)
    if means is None or covariances is None:
        raise ValueError("Give both `means` and `covariances`, or neither.")
    centers, spreads = _checked_means(means, scene), checks.numeric(covariances, "covariances")
    shape = (*centers.shape, scene.num_channels)
    if spreads.size != np.prod(shape) or not np.isfinite(spreads).all():
        raise ValueError(f"`covariances` must be finite, of shape {shape}, not {spreads.shape}.")
    if np.linalg.eigvalsh(spreads.reshape(shape)).min() <= 0:
        raise ValueError("`covariances` must be positive definite.")
    planes, known = scene.read(scene.window(), centred=False)
    scores = similarity.mahalanobis_distances(planes, centers, spreads.reshape(shape))
    return scores if known is None else scores * known


def _checked_means(means: ArrayLike, scene: Scene) -> Doubles:
    given = checks.numeric(means, "means").astype(float)
    table = given[:, None] if given.ndim == 1 else given
    if table.shape[1:] != (scene.num_channels,) or not table.size or not np.isfinite(table).all():
        raise ValueError(
            f"`means` must be finite, of shape (classes, {scene.num_channels}), not {given.shape}."
        )
    return table


def _estimated(scene: Scene, polarity: FilledPolarity, *, mahalanobis: bool) -> Floats:
    checks.choice(polarity, "polarity", FILLED_POLARITIES)
    logits = similarity.object_logits(
        *scene.read(scene.window()), polarity, mahalanobis=mahalanobis
    )
    if logits is None:
        return np.zeros((2, *scene.shape), np.float32)
    return np.stack([np.minimum(-logits, 0), np.minimum(logits, 0)])

"""Soft threshold dynamics with no shape prior, and with a star-shape prior."""

from typing import Any, Literal

from numpy.typing import ArrayLike

from varseg._api.iteration import Callback, Iteration
from varseg._api.priors import Priors
from varseg._api.subject import checked_subject, warn_about_features
from varseg._core import checks
from varseg._core.batch import batched
from varseg._core.feature_maps import Classes, Kind
from varseg._core.results import EllipseResult
from varseg._core.similarity import FILLED_POLARITIES, FilledPolarity


@batched
def std_segment(
    image: ArrayLike | None,
    features: ArrayLike | None = None,
    *,
    polarity: FilledPolarity = "auto",
    kind: Kind = "auto",
    ellipse_class: Classes = None,
    box: ArrayLike | None = None,
    point: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
    eps: float = 1.0,
    smoothing: float = 1.0,
    max_num_iter: int = 1000,
    tol: float = 1e-3,
    iter_callback: Callback | None = None,
) -> EllipseResult:
    """Segment by soft threshold dynamics: smooth outlines, of any shape.

    This is ``ellipse_prior_segment(method="dual")`` without the constraint, and the keywords are
    described there. `ellipse_class` names the class that becomes the mask.

    Examples
    --------
    >>> import varseg
    >>> cross = varseg.synthetic.cross()
    >>> varseg.metrics.dice(varseg.std_segment(100.0 * cross), cross) > 0.99
    True
    """
    warn_about_features(std_segment, features, polarity, kind, ellipse_class)
    iteration = Iteration(
        eps=eps,
        smoothing=smoothing,
        max_num_iter=max_num_iter,
        tol=tol,
        iter_callback=iter_callback,
    )
    prompts = {"box": box, "point": point, "mask": mask, "spacing": spacing}
    return _segment(
        iteration,
        None,
        image,
        features,
        polarity,
        kind,
        ellipse_class,
        channel_axis=channel_axis,
        **prompts,
    )


@batched
def star_prior_segment(
    image: ArrayLike | None,
    features: ArrayLike | None = None,
    *,
    polarity: FilledPolarity = "auto",
    kind: Kind = "auto",
    ellipse_class: Classes = None,
    box: ArrayLike | None = None,
    point: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
    eps: float = 1.0,
    smoothing: float = 1.0,
    step_size: float | None = None,
    max_num_iter: int = 1000,
    tol: float = 1e-3,
    iter_callback: Callback | None = None,
) -> EllipseResult:
    """Segment a star-shaped object: one whose whole outline can be seen from its centre.

    The centre is `point`, or else the object's centroid. This is
    ``ellipse_prior_segment(method="dual")`` with a radial field, along which the probability may
    only fall; the keywords are described there.

    Examples
    --------
    >>> import varseg
    >>> holed = varseg.synthetic.cross()
    >>> holed[60:68, 85:93] = False
    >>> bool(varseg.star_prior_segment(None, holed).mask[64, 89])
    True
    """
    warn_about_features(star_prior_segment, features, polarity, kind, ellipse_class)
    iteration = Iteration(
        eps=eps,
        smoothing=smoothing,
        step_size=step_size,
        max_num_iter=max_num_iter,
        tol=tol,
        iter_callback=iter_callback,
    )
    prompts = {"box": box, "point": point, "mask": mask, "spacing": spacing}
    return _segment(
        iteration,
        "star",
        image,
        features,
        polarity,
        kind,
        ellipse_class,
        channel_axis=channel_axis,
        **prompts,
    )


def _segment(
    iteration: Iteration,
    shape: Literal["star"] | None,
    image: ArrayLike | None,
    features: ArrayLike | None,
    polarity: FilledPolarity,
    kind: Kind,
    ellipse_class: Classes,
    **prompts: Any,
) -> EllipseResult:
    if isinstance(features, Priors):
        raise TypeError(
            "`features` cannot be priors here. Use `weak_shape_levelset` for any shape."
        )
    checks.choice(polarity, "polarity", FILLED_POLARITIES)
    subject = checked_subject(image, features, polarity, kind, ellipse_class, **prompts)
    return iteration.run(subject, shape)

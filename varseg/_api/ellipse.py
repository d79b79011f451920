"""One elliptical object."""

from dataclasses import replace
from typing import Literal

from numpy.typing import ArrayLike

from varseg._api.iteration import Callback, Iteration
from varseg._api.subject import (
    Features,
    LearnedSubject,
    checked_subject,
    warn_about_features,
)
from varseg._api.unread import warn_of_unread
from varseg._core import checks
from varseg._core.batch import batched
from varseg._core.feature_maps import Classes, Kind
from varseg._core.results import EllipseResult
from varseg._core.similarity import Polarity
from varseg._field.direct.bounds import Limits


@batched
def ellipse_prior_segment(
    image: ArrayLike | None,
    features: Features = None,
    *,
    method: Literal["direct", "dual"] = "direct",
    polarity: Polarity = "auto",
    kind: Kind = "auto",
    ellipse_class: Classes = None,
    box: ArrayLike | None = None,
    point: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
    min_radius: float | None = None,
    max_radius: float | None = None,
    max_elongation: float | None = None,
    init: Literal["auto", "scores", "direct"] = "auto",
    eps: float = 1.0,
    smoothing: float = 1.0,
    step_size: float | None = None,
    moment_floor: float = 0.25,
    max_num_iter: int = 1000,
    tol: float = 1e-3,
    iter_callback: Callback | None = None,
) -> EllipseResult:
    """Outline one elliptical object, hidden parts included.

    Parameters
    ----------
    image : (M, N[, C]) array or None
        NaN and infinite pixels count as masked out. May be None if `features` is an array.
    features : Priors, (M, N) array or (I, M, N) array, optional
        Priors from `learn_priors`, a map of the object, or the scores of I classes. By default
        the image alone is used.
    method : {"direct", "dual"}
        "direct" searches over ellipses and returns an exact one. "dual" is Algorithm 1 of [1]_,
        which draws a region towards an ellipse step by step.
    polarity : {"auto", "bright", "dark", "ring"}
        How the object differs from its surround, when there are no `features`. A ring is a bright
        or dark line around an interior like the background.
    kind : {"auto", "logits", "probability", "mask"}
        What an array of `features` holds. Positive logits mean object.
    ellipse_class : int or tuple of int, optional
        The object's class, needed with over two. "dual" constrains each named class by a field of
        its own, and "direct" takes their union.
    box : (min_row, min_col, max_row, max_col), optional
        Holds the object, from tightly to twice its size. The maxima are exclusive.
    point : (row, col), optional
        Inside the object.
    mask : (M, N) bool array, optional
        Where False, pixels give no evidence either way.
    spacing : float or (float, float), optional
        Pixel size. Shape is judged, and `measurements` are given, in this unit.
    channel_axis : int, optional
        The axis of `image` that holds its channels.
    batch_axis : int, optional
        The axis along which independent images are stacked; a list of results is then returned.
        `box`, `point`, `mask` and `spacing` may be given once per image.
    min_radius, max_radius : float, optional
        Limits on the radius of the circle of equal area, in the unit of `spacing`.
    max_elongation : float, optional
        A limit on major over minor axis; 1 asks for a circle. The default is 10.

    Other Parameters
    ----------------
    init : {"auto", "scores", "direct"}
        Where "dual" starts; it alone reads this keyword and those below. From the "direct"
        solution, it follows an object that is only nearly elliptical. "auto" is "scores", as in
        the paper, unless there are priors, limits or a ring.
    eps : float
        Weight of the entropy. Smaller values give harder probabilities.
    smoothing : float
        Weight of the outline's length, the paper's lambda.
    step_size : float, optional
        Of the dual variable, the paper's tau. The default is `eps`; more than that oscillates.
    moment_floor : float
        Only probability above this shapes the field. The paper has 0, with which the background's
        faint probability drags the ellipse towards the frame's centre.
    max_num_iter : int
    tol : float
        Stop when a step moves the outline by fewer pixels than this. 0 runs all steps.
    iter_callback : callable, optional
        Gets the result after each step, and stops the run by returning True.

    Returns
    -------
    EllipseResult

    References
    ----------
    .. [1] Zhao, Liu, Wang, Cui and Duan, "Contour Field based Elliptical Shape Prior for the
           Segment Anything Model", arXiv:2504.12556.

    Examples
    --------
    >>> import varseg
    >>> image, truth = varseg.synthetic.ellipse_image(damage="bite")
    >>> result = varseg.ellipse_prior_segment(image)
    >>> result.status, varseg.metrics.dice(result, truth) > 0.99
    ('converged', True)
    """
    checks.choice(method, "method", ("direct", "dual"))
    checks.choice(init, "init", ("auto", "scores", "direct"))
    limits = Limits(min_radius, max_radius, max_elongation)
    iteration = Iteration(
        eps=eps,
        smoothing=smoothing,
        step_size=step_size,
        moment_floor=moment_floor,
        max_num_iter=max_num_iter,
        tol=tol,
        iter_callback=iter_callback,
    )
    prompts = {"box": box, "point": point, "mask": mask, "spacing": spacing}
    subject = checked_subject(
        image, features, polarity, kind, ellipse_class, channel_axis=channel_axis, **prompts
    )
    if method == "direct":
        only_dual = {"init": init, **vars(iteration)}
        warn_of_unread(ellipse_prior_segment, 'unless `method` is "dual"', **only_dual)
    warn_about_features(ellipse_prior_segment, features, polarity, kind, ellipse_class)
    if method == "dual":
        needs_search = (
            isinstance(subject, LearnedSubject)
            or (features is None and polarity == "ring")
            or limits != Limits()
        )
        if init == "scores" and needs_search:
            raise ValueError('Priors, limits and `polarity` "ring" need `init` "direct".')
        if init != "direct" and not needs_search:
            return iteration.run(subject, "ellipse")

    finding = subject.find(limits)
    if finding is None:
        return EllipseResult.not_found(subject.scene.shape, like=subject.scene.pixels)
    if method == "direct":
        return finding.result(subject.scene)
    result = iteration.run(subject, "ellipse", finding.ellipse)
    return result if result.ellipse is None else replace(result, confidence=finding.confidence)

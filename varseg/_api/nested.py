"""Ellipses inside one another."""

from dataclasses import replace
from typing import Any, Literal

from numpy.typing import ArrayLike

from varseg._api.iteration import Iteration
from varseg._api.priors import Priors, in_units_of, required
from varseg._api.subject import MapSubject
from varseg._api.unread import warn_of_unread
from varseg._core import checks
from varseg._core.batch import batched
from varseg._core.feature_maps import Kind, checked_maps, read_logits
from varseg._core.results import EllipseResult
from varseg._core.scene import Scene, pasted
from varseg._field.nested_result import NestedResult
from varseg._field.nesting import depth_logits, nested_by_models, nested_in_logits


@batched
def nested_ellipses(
    image: ArrayLike | None,
    features: Priors | ArrayLike,
    *,
    method: Literal["direct", "dual"] = "direct",
    kind: Kind = "auto",
    classes: ArrayLike | None = None,
    box: ArrayLike | None = None,
    point: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
    max_num_iter: int = 1000,
    tol: float = 1e-3,
) -> NestedResult:
    """Outline two or more ellipses, each inside the last: cup in disc, pupil in iris.

    They need not be concentric. Keywords not described here are as in `ellipse_prior_segment`;
    `box` and `point` refer to the outermost ellipse.

    Parameters
    ----------
    image : (M, N[, C]) array or None
    features : Priors or (I, M, N) array
        Priors learned with ``structure="nested"``, or the scores of the background and of each
        layer: for instance background, rim and cup.
    method : {"direct", "dual"}
        "dual" takes class scores, and starts dual ascent from each direct ellipse, with its own
        field. It alone reads `max_num_iter` and `tol`.
    classes : sequence of int, optional
        The planes of `features` in the order background, outermost layer, ..., innermost, if that
        is not their own order.

    Returns
    -------
    NestedResult

    Examples
    --------
    >>> import numpy as np, varseg
    >>> disc = varseg.Ellipse((50, 50), (40, 36)).to_mask((100, 100))
    >>> cup = varseg.Ellipse((55, 45), (20, 18)).to_mask((100, 100))
    >>> result = varseg.nested_ellipses(None, np.stack([~disc, disc & ~cup, cup]))
    >>> round(result.vertical_ratio, 1)
    0.5
    """
    checks.choice(method, "method", ("direct", "dual"))
    iteration = Iteration(
        eps=1, smoothing=1, max_num_iter=max_num_iter, tol=tol, iter_callback=None
    )
    prompts: dict[str, Any] = {"box": box, "point": point, "mask": mask, "spacing": spacing}
    if features is None:
        raise TypeError("`features` is needed: class scores, or priors learned from nested masks.")
    if method == "direct":
        warn_of_unread(
            nested_ellipses, 'unless `method` is "dual"', max_num_iter=max_num_iter, tol=tol
        )
    if isinstance(features, Priors):
        warn_of_unread(nested_ellipses, "with priors", kind=kind, classes=classes)
        if method == "dual":
            raise ValueError('With priors, `method` must be "direct"; "dual" takes class scores.')
        models = required(features.ellipses[1:] and features.ellipses, 'structure="nested"')
        scene = Scene.checked(image, channel_axis=channel_axis, **prompts)
        count = len(models)
        findings = nested_by_models(in_units_of(features, scene, spacing is not None), models)
    else:
        scene, kind = checked_maps(image, features, kind, channel_axis=channel_axis, **prompts)
        window, count = scene.window(0.3), scene.num_channels - 1
        scores, known = read_logits(scene, window, kind)
        logits = depth_logits(scores[_checked_order(classes, len(scores))])
        findings = nested_in_logits(logits, known, window, scene)
    if method == "dual":
        planes = pasted(logits, window, scene.shape)[..., None]
        boxes = [scene.box] + [None] * count  # It holds only the outermost closely.
        levels = [
            iteration.run(
                MapSubject(replace(scene, pixels=plane, point=None, box=own_box), "logits", (0,)),
                "ellipse",
                found.ellipse,
            )
            for plane, found, own_box in zip(planes, findings, boxes, strict=False)
        ]
    else:
        levels = [finding.result(scene) for finding in findings]
    levels += [EllipseResult.not_found(scene.shape) for _ in range(count - len(levels))]
    return NestedResult.of(levels)


def _checked_order(classes: ArrayLike | None, count: int) -> list[int]:
    if count < 3:
        raise ValueError(
            f"`features` holds {count} class(es), but nested ellipses need a background and at "
            "least two layers, as (classes, M, N)."
        )
    order = list(range(count)) if classes is None else checks.numeric(classes, "classes").tolist()
    if not isinstance(order, list) or sorted(order) != list(range(count)):
        raise ValueError(f"`classes` must list each of 0 to {count - 1} once, not {classes!r}.")
    return [int(label) for label in order]

"""One ellipse through a video or a stack of slices."""

from collections.abc import Iterable, Iterator
from typing import Any

from numpy.typing import ArrayLike

from varseg._api.priors import Priors, required
from varseg._api.subject import LearnedSubject, checked_subject
from varseg._api.unread import warn_of_unread
from varseg._backend.threads import interruptible
from varseg._core import checks
from varseg._core.results import EllipseResult
from varseg._core.scene import Scene
from varseg._core.similarity import POLARITIES, Polarity
from varseg._field.direct.bounds import Limits
from varseg._field.tracking import Tracker


def track_ellipse(
    frames: Iterable[ArrayLike],
    features: Priors | None = None,
    *,
    polarity: Polarity = "auto",
    box: ArrayLike | None = None,
    point: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
    min_radius: float | None = None,
    max_radius: float | None = None,
    max_elongation: float | None = None,
) -> Iterator[EllipseResult]:
    """Follow one elliptical object through a video or a stack of slices, lazily.

    Each frame starts from the last result. While the object is hidden, as in a blink, the status
    is "not_found"; it is then sought over the whole frame. Keywords not described here are as in
    `ellipse_prior_segment`.

    Parameters
    ----------
    frames : (T, M, N[, C]) array, or any iterable of frames
        One frame is read per result, and none is kept.
    features : Priors, optional
        To follow a network's output, pass its probabilities as `frames`.
    box, point : optional
        Where the object is when it first shows.
    channel_axis : int, optional
        The axis of each frame that holds its channels.

    Yields
    ------
    EllipseResult

    Examples
    --------
    >>> import varseg
    >>> film = (frame for frame, *_ in varseg.synthetic.eye_film(40, (120, 160)))
    >>> statuses = [result.status for result in varseg.track_ellipse(film)]
    >>> statuses[20], statuses[30], statuses[39]
    ('converged', 'not_found', 'converged')
    """
    if not isinstance(frames, Iterable) or isinstance(frames, str | bytes):
        raise TypeError(f"`frames` must be an iterable of images, not {type(frames).__name__}.")
    if getattr(frames, "ndim", 9) < 3 + (channel_axis is not None):
        raise ValueError("`frames` is a single image. Use `ellipse_prior_segment` for that.")
    if not (features is None or isinstance(features, Priors)):
        raise TypeError("`features` must be priors or None. Pass a network's output as `frames`.")
    checks.choice(polarity, "polarity", POLARITIES)
    if features is not None:
        required(features.ellipses, 'methods=("ellipse",)')
        warn_of_unread(track_ellipse, "with priors", polarity=polarity)
    if channel_axis == 3 and getattr(frames, "ndim", 0) == 4:  # Counted in the whole stack.
        channel_axis = -1
    limits = Limits(min_radius, max_radius, max_elongation)
    prompts = {"box": box, "point": point, "mask": mask, "spacing": spacing}
    return _follow(frames, features, polarity, limits, channel_axis=channel_axis, **prompts)


def _follow(
    frames: Iterable[ArrayLike],
    priors: Priors | None,
    polarity: Polarity,
    limits: Limits,
    **prompts: Any,
) -> Iterator[EllipseResult]:
    tracker, shape = None, None
    for index, frame in enumerate(frames):
        try:
            subject = checked_subject(frame, priors, polarity, "auto", None, **prompts)
        except (TypeError, ValueError) as error:
            raise type(error)(f"Frame {index}: {error}") from None
        scene = subject.learned_scene if isinstance(subject, LearnedSubject) else subject.scene
        if tracker is None:
            unit = scene.spacing[0] / subject.scene.spacing[0]
            tracker, shape = (
                Tracker(
                    scene, priors.ellipses[0] if priors else None, polarity, limits.scaled(unit)
                ),
                scene.pixels.shape,
            )
        if scene.pixels.shape != shape:
            raise ValueError(
                f"Frame {index}: Its size or its channels differ from those of frame 0."
            )
        yield _result(tracker, scene, subject.scene)


@interruptible()
def _result(tracker: Tracker, scene: Scene, in_callers_units: Scene) -> EllipseResult:
    finding = tracker.update(scene)
    if finding is None:
        return EllipseResult.not_found(scene.shape, like=scene.pixels)
    return finding.result(in_callers_units)

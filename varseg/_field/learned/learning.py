"""Learning an `EllipseModel` for each depth of the examples' masks, and scoring it."""

from dataclasses import replace

import numpy as np

from varseg._backend.threads import thread_map
from varseg._core.ellipse import Ellipse
from varseg._core.examples import Example
from varseg._core.types import Mask
from varseg._field.direct import poses as geometry
from varseg._field.direct.bounds import Limits
from varseg._field.learned.finder import find_learned
from varseg._field.learned.model import EllipseModel, Nesting
from varseg._field.learned.training import Lesson, spread_about, train
from varseg.metrics import dice

_MAX_FOLDS = 5
_COVERED = 99.8  # Percent of an outer mask.
_USUAL_LOG_RATIO_SPREAD, _USUAL_OFFSET_SPREAD = 0.15, 0.06


def learn_ellipses(examples: list[Example]) -> tuple[EllipseModel, ...]:
    """One model per nested ellipse, from the outermost inwards."""
    depths = [int(example.labels.max()) for example in examples]
    if min(depths) != max(depths):
        raise ValueError(
            f"Example {np.argmin(depths)}: The mask holds {min(depths)} nested object(s), but "
            f"that of example {np.argmax(depths)} holds {max(depths)}."
        )
    models: list[EllipseModel] = []
    outer: list[Lesson] = []
    for depth in range(1, depths[0] + 1):
        outline = _covering if depth < depths[0] else Ellipse.from_mask
        truths = [example.labels >= depth for example in examples]
        lessons = [
            Lesson.of(example.scene, truth, outline(truth))
            for example, truth in zip(examples, truths, strict=True)
        ]
        model = _cross_validated(lessons)
        models.append(replace(model, nesting=_nesting(lessons, outer)) if outer else model)
        outer = lessons
    return tuple(models)


def _covering(mask: Mask) -> Ellipse:
    """An outer mask may be only what shows of an ellipse, as of an iris between its lids."""
    ellipse = Ellipse.from_mask(mask)
    rows, cols = mask.shape
    reach = np.sqrt(np.percentile(ellipse.squared_radius((0, 0, rows, cols))[mask], _COVERED))
    major, minor = max(reach, 1) * np.array(ellipse.semi_axes)
    return replace(ellipse, semi_axes=(major, minor))


def _cross_validated(lessons: list[Lesson]) -> EllipseModel:
    """Train on all, and score each example, unprompted, by a model that has not seen it."""
    if len(lessons) == 1:
        return train(lessons)
    count = min(len(lessons), _MAX_FOLDS)
    left_out = [[], *(lessons[first::count] for first in range(count))]
    model, *folds = thread_map(
        lambda unseen: train([lesson for lesson in lessons if lesson not in unseen]), left_out
    )
    dices = [
        _dice(lesson, fold)
        for fold, unseen in zip(folds, left_out[1:], strict=True)
        for lesson in unseen
    ]
    return replace(model, score=float(np.mean(dices)))


def _dice(lesson: Lesson, model: EllipseModel) -> float:
    finding = find_learned(lesson.pyramid.scene, model, Limits())
    return dice(finding.ellipse.to_mask(lesson.truth.shape), lesson.truth) if finding else 0.0


def _nesting(inner: list[Lesson], outer: list[Lesson]) -> Nesting:
    inners, outers = (np.array([lesson.pose for lesson in lessons]) for lessons in (inner, outer))
    radii = geometry.radii(outers)[:, None]
    log_ratios = np.log(geometry.radii(inners)[:, None] / radii)
    offsets = (inners[:, :2] - outers[:, :2]) / radii
    return Nesting(
        log_ratio=float(log_ratios.mean()),
        log_ratio_spread=spread_about(log_ratios, log_ratios.mean(axis=0), _USUAL_LOG_RATIO_SPREAD),
        offset_spread=spread_about(offsets, np.zeros(2), _USUAL_OFFSET_SPREAD),
    )

"""Learning a `LevelSetModel`."""

from dataclasses import dataclass, replace

import numpy as np

from varseg._backend.threads import thread_map
from varseg._core.examples import Example
from varseg._levelset.appearance.cascade import Trial
from varseg._levelset.canvas import Framing
from varseg._levelset.expert import Expert, learn_expert, learn_shapes
from varseg._levelset.model import LevelSetModel
from varseg._levelset.outliers import find_outliers
from varseg._levelset.segmentation import displacement
from varseg._levelset.views import Setting, draw_views

_DISPLACEMENT_ALLOWANCE = 1.5
_STRUCTURE_ALLOWANCE = 0.4


@dataclass(frozen=True)
class _Lesson:
    """An expert, with how it did on each example that it was not shown."""

    expert: Expert
    trials: list[Trial]
    weak_dice: list[float]
    strong_dice: list[float]


def learn_levelset(examples: list[Example], *, strong: bool) -> LevelSetModel:
    """Outliers are named in the model, and otherwise left out of it."""
    framing, anywhere, in_place = _learn_frames(examples, strong)
    outliers = find_outliers(
        [trial.view.truth for trial in in_place.trials],
        np.maximum(anywhere.weak_dice, in_place.weak_dice).tolist(),
    )
    if outliers:
        examples = [example for k, example in enumerate(examples) if k not in outliers]
        framing, anywhere, in_place = _learn_frames(examples, strong)

    best = max(anywhere, in_place, key=lambda lesson: np.mean(lesson.weak_dice))
    weak_score = float(np.mean(best.weak_dice))
    framing = framing.for_accuracy(weak_score)
    displacements = [
        displacement(placed.expected, free.stages[0])
        for placed, free in zip(in_place.trials, anywhere.trials, strict=True)
    ]
    usual_displacement = float(np.mean(displacements)) if best is in_place else 0.0
    validated = len(examples) > 1
    return LevelSetModel(
        framing=framing,
        anywhere=anywhere.expert,
        in_place=in_place.expert,
        in_box=_learn("in_box", examples, framing, strong).expert,
        max_displacement=_DISPLACEMENT_ALLOWANCE * usual_displacement,
        min_structure=_STRUCTURE_ALLOWANCE * min(t.view.canvas.structure() for t in best.trials),
        min_share=float(min(example.truth.mean() for example in examples)),
        weak_score=weak_score if validated else None,
        strong_score=float(np.mean(best.strong_dice)) if validated and strong else None,
        outliers=outliers,
    )


def _learn_frames(examples: list[Example], strong: bool) -> tuple[Framing, _Lesson, _Lesson]:
    framing = Framing.learn(examples)
    settings: tuple[Setting, ...] = "anywhere", "in_place"
    anywhere, in_place = thread_map(lambda each: _learn(each, examples, framing, strong), settings)
    return framing, anywhere, in_place


def _learn(setting: Setting, examples: list[Example], framing: Framing, strong: bool) -> _Lesson:
    rng = np.random.default_rng(0)
    expert, trials = learn_expert(setting, draw_views(examples, framing, setting, rng), rng)
    plain = trials[: len(examples)]
    lesson = _Lesson(expert, plain, expert.tuning.dice(plain, expert.photometry), [])
    if not strong:
        return lesson
    shapes = learn_shapes(expert, trials, rng)
    strong_dice = shapes.tuning.dice(plain, expert.photometry)
    return replace(lesson, expert=replace(expert, shapes=shapes), strong_dice=strong_dice)

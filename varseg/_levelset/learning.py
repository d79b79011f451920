"""Learning a `LevelSetModel`."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from varseg._backend.threads import thread_map
from varseg._core.examples import Example
from varseg._levelset.appearance.cascade import Trial
from varseg._levelset.canvas import Framing
from varseg._levelset.expert import Expert, learn_expert, learn_shapes
from varseg._levelset.model import LevelSetModel
from varseg._levelset.outliers import misplaced, misshapen
from varseg._levelset.reading import displacement
from varseg._levelset.validation import unseen_dice
from varseg._levelset.views import Setting, View, draw_views

_MAX_EXAMPLES = 60
_RELIABLE_DICE = 0.88
_MIN_ALLOWANCE, _ALLOWANCE_PER_GAIN = 1.2, 8  # The more position helps, the longer it is trusted.
_STRUCTURE_ALLOWANCE = 0.4  # Of the least among the examples.


@dataclass(frozen=True)
class _Lesson:
    """An expert, with how it did on each example that it was not shown."""

    expert: Expert
    views: list[View]
    trials: list[Trial]
    weak_dice: list[float]
    strong_dice: list[float]


def learn_levelset(examples: list[Example], *, strong: bool) -> LevelSetModel:
    """Misplaced masks are left out. Oddly shaped ones are only named, as they may be right."""
    used = np.linspace(0, len(examples) - 1, min(len(examples), _MAX_EXAMPLES)).round().astype(int)
    examples = [examples[index] for index in used]
    framing, anywhere, in_place = _learn_frames(examples, strong)
    views = [trial.view for trial in in_place.trials]
    wrong = misplaced(views, np.maximum(anywhere.weak_dice, in_place.weak_dice))
    outliers = tuple(used[wrong | misshapen(views)].tolist())
    if wrong.any():
        examples = list(compress(examples, ~wrong))
        framing, anywhere, in_place = _learn_frames(examples, strong)

    best = max(anywhere, in_place, key=lambda lesson: np.mean(lesson.weak_dice))
    framing = framing.for_accuracy(float(np.mean(anywhere.weak_dice)))
    weak_score, strong_score = _scores(best) if len(examples) > 1 else (None, None)
    return LevelSetModel(
        framing=framing,
        anywhere=anywhere.expert,
        in_place=in_place.expert,
        in_box=_learn("in_box", examples, framing, strong).expert,
        max_displacement=_max_displacement(anywhere, in_place),
        min_structure=_STRUCTURE_ALLOWANCE * min(t.view.canvas.structure() for t in best.trials),
        min_share=float(min(example.truth.mean() for example in examples)),
        weak_score=weak_score,
        strong_score=strong_score,
        outliers=outliers,
    )


def _scores(lesson: _Lesson) -> tuple[float, float | None]:
    """The weak prior's Dice on unseen examples, and that plus what the shapes gain over it."""
    score_fold = partial(unseen_dice, lesson.expert, lesson.views, len(lesson.trials))
    folds = sorted({view.fold for view in lesson.views})
    weak = float(np.concatenate(thread_map(score_fold, folds)).mean())
    if not lesson.strong_dice:
        return weak, None
    return weak, float(
        np.clip(weak + np.mean(lesson.strong_dice) - np.mean(lesson.weak_dice), 0, 1)
    )


def _max_displacement(anywhere: _Lesson, in_place: _Lesson) -> float | None:
    """Position never counts if it is no help, always if it is needed, else where it holds."""
    gain = float(np.mean(in_place.weak_dice) - np.mean(anywhere.weak_dice))
    if gain <= 0:
        return None
    if np.mean(anywhere.weak_dice) < _RELIABLE_DICE:
        return 1.0
    usual = np.mean([displacement(trial.expected, trial.stages[-1]) for trial in in_place.trials])
    return float(usual) * (_MIN_ALLOWANCE + _ALLOWANCE_PER_GAIN * gain)


def _learn_frames(examples: list[Example], strong: bool) -> tuple[Framing, _Lesson, _Lesson]:
    framing = Framing.learn(examples)
    settings: tuple[Setting, ...] = "anywhere", "in_place"
    anywhere, in_place = thread_map(lambda each: _learn(each, examples, framing, strong), settings)
    return framing, anywhere, in_place


def _learn(setting: Setting, examples: list[Example], framing: Framing, strong: bool) -> _Lesson:
    rng = np.random.default_rng(0)
    views = draw_views(examples, framing, setting, rng)
    expert, trials = learn_expert(setting, views, rng)
    plain = trials[: len(examples)]
    lesson = _Lesson(expert, views, plain, expert.tuning.dice(plain, expert.photometry), [])
    if not strong:
        return lesson
    trials = [replace(trial, stages=[*trial.stages]) for trial in trials]
    shapes = learn_shapes(expert, trials, rng)
    strong_dice = shapes.tuning.dice(trials[: len(examples)], expert.photometry)
    return replace(lesson, expert=replace(expert, shapes=shapes), strong_dice=strong_dice)

"""A belief about the object, refined by forests that each see the last one's answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from varseg._backend.threads import checkpoint
from varseg._core import filters
from varseg._core.model import Model
from varseg._core.types import Array, Doubles, Floats, Mask
from varseg._levelset.appearance.boosting import boost, draw_probes
from varseg._levelset.appearance.description import Description
from varseg._levelset.appearance.forest import Forest
from varseg._levelset.belief import belief_from
from varseg._levelset.canvas import Canvas
from varseg._levelset.views import View
from varseg._levelset.warping import inverted, moved, pose_between

_NUM_STAGES = 3
_NUM_SAMPLES = 32_000
_MAP_SIDE, _MAP_BOUNDS = 32, 28  # A position map, and the frame or box within it.


@dataclass(frozen=True, eq=False)
class Cascade(Model):
    position: Floats
    """How often the object covers each place in the frame or box: the first belief."""
    forests: tuple[Forest, ...]

    def check(self) -> None:
        self.require_array("position", np.float32, _MAP_SIDE, _MAP_SIDE)
        self.require(((self.position >= 0) & (self.position <= 1)).all(), "position")
        self.require(len(self.forests) == _NUM_STAGES, "number of forests")

    def expected(self, canvas: Canvas) -> Floats:
        return _onto(canvas, self.position)

    def stages(self, description: Description) -> list[Floats]:
        """Each forest's log-odds."""
        stages: list[Floats] = []
        for forest in self.forests:
            belief = belief_from(stages[-1]) if stages else self.expected(description.canvas)
            stages.append(forest.log_odds(description.given(belief)))
        return stages


@dataclass(frozen=True, eq=False)
class Trial:
    """A view, and what was made of it without its example."""

    view: View
    description: Description
    expected: Floats
    stages: list[Floats]

    @property
    def belief(self) -> Floats:
        return belief_from(self.stages[-1]) if self.stages else self.expected


def learn_cascade(
    views: list[View], use_position: bool, rng: np.random.Generator, num_samples: int = _NUM_SAMPLES
) -> tuple[Cascade, list[Trial]]:
    """Each forest learns from held-out beliefs, and so from the mistakes that new images bring."""
    maps = np.array([_position_map(view) for view in views])
    folds = np.array([view.fold for view in views])

    def position(chosen: Mask) -> Floats:
        mean = (maps[chosen] if chosen.any() else maps).mean(axis=0)
        usual = filters.smooth(mean) if use_position else np.full_like(mean, mean.mean())
        return np.asarray(usual.clip(0.02, 0.98))

    trials = [
        Trial(view, Description(view.canvas), _onto(view.canvas, position(folds != view.fold)), [])
        for view in views
    ]
    no_votes = [()] * len(trials)
    forests = tuple(add_stage(trials, no_votes, rng, num_samples) for _ in range(_NUM_STAGES))
    return Cascade(position(folds >= 0), forests), trials


def add_stage(
    trials: list[Trial],
    votes: Sequence[Sequence[Floats]],
    rng: np.random.Generator,
    num_samples: int = _NUM_SAMPLES,
) -> Forest:
    """Fit one more forest, and append its held-out log-odds to each trial's stages."""
    planes, pixels, truths = [], [], []
    for trial, own_votes in zip(trials, votes, strict=True):
        checkpoint()
        belief = trial.belief
        planes.append(trial.description.given(belief, own_votes))
        pixels.append(_draw_pixels(trial.view, belief, num_samples // len(trials) + 1, rng))
        truths.append(trial.view.truth.take(pixels[-1]))
    probes = draw_probes(planes[0].count, trials[0].description.wide, rng)
    samples = np.hstack([own.read(probes, at) for own, at in zip(planes, pixels, strict=True)])
    folds = np.repeat([trial.view.fold for trial in trials], len(pixels[0]))
    forest, held_out = boost(probes, samples, np.hstack(truths), folds, rng)
    for trial, own in zip(trials, planes, strict=True):
        trial.stages.append(held_out[trial.view.fold].log_odds(own))
    return forest


def _draw_pixels(view: View, belief: Floats, count: int, rng: np.random.Generator) -> Array:
    """Mostly near the outline, then in the object or where it is believed to be."""
    near = filters.blur(view.truth, 3)
    chance = 0.15 + 4 * near * (1 - near) + 0.3 * np.maximum(belief, view.truth)
    cumulative = np.cumsum(chance * view.canvas.known, dtype=float)
    shares = (np.arange(count) + rng.random(count)) / count
    return np.asarray(np.searchsorted(cumulative, shares * cumulative[-1]))


def _map_pose(canvas: Canvas) -> Doubles:
    first, last = canvas.bounds
    middle = (_MAP_SIDE - 1) / 2
    return pose_between((first + last) / 2, (middle, middle), np.diag(_MAP_BOUNDS / (last - first)))


def _position_map(view: View) -> Floats:
    return moved(filters.smooth(view.truth), inverted(_map_pose(view.canvas)), (_MAP_SIDE,) * 2)


def _onto(canvas: Canvas, position: Floats) -> Floats:
    return moved(position, _map_pose(canvas), canvas.shape)

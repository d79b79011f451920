"""The weights of the energy, chosen by cross-validation."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from varseg._backend.threads import checkpoint
from varseg._core.model import Model
from varseg._core.types import Floats
from varseg._levelset.appearance.cascade import Trial
from varseg._levelset.appearance.photometry import Photometry
from varseg._levelset.belief import agreement
from varseg._levelset.canvas import Canvas
from varseg._levelset.flow.evolution import MAX_EVIDENCE, Energy

_ALTERNATIVES: tuple[dict[str, Any], ...] = (
    {"num_averaged": 1},
    {"num_averaged": 2},
    {"num_averaged": 4},
    {"length_weight": 0.4},
    {"length_weight": 2.5},
    {"length_weight": 6.0},
    {"edge_share": 0.0},
)
_TRIAL_PIXELS = 10 * 128**2
_MIN_GAIN = 0.001  # Beyond its standard error; less may be chance.


@dataclass(frozen=True)
class Tuning(Model):
    num_averaged: int = 1
    """The evidence is the mean log-odds of at most this many of the last stages."""
    length_weight: float = 1.0
    edge_share: float = 1.0
    """How much of the length's cost follows the learned edge weight."""

    def check(self) -> None:
        self.require(self.num_averaged >= 1 and 1e-3 < self.length_weight < 1e3, "weight")
        self.require(0 <= self.edge_share <= 1, "edge_share")

    def refined(self, trials: list[Trial], photometry: Photometry) -> "Tuning":
        """Try the alternatives for one weight at a time, on held-out evidence."""
        trials = trials[: _TRIAL_PIXELS // trials[0].expected.size + 1]
        best = self
        best_dice = best.dice(trials, photometry)
        for change in _ALTERNATIVES:
            other = replace(best, **change)
            if other == best:
                continue
            dice = other.dice(trials, photometry)
            gains = np.subtract(dice, best_dice)
            if gains.mean() > _MIN_GAIN + gains.std() / np.sqrt(len(gains)):
                best, best_dice = other, dice
        return best

    def dice(self, trials: list[Trial], photometry: Photometry) -> list[float]:
        """For each trial, at the energy's global minimum."""
        scores = []
        for trial in trials:
            checkpoint()
            canvas = trial.view.canvas
            energy = self.energy(self.evidence(trial.stages, canvas), canvas, photometry)
            found = (energy.relaxed() > 0.5) * canvas.known
            scores.append(agreement(found, trial.view.truth > 0.5))
        return scores

    def evidence(self, stages: list[Floats], canvas: Canvas) -> Floats:
        mean = np.mean(stages[-self.num_averaged :], axis=0)
        return np.asarray(mean.clip(-MAX_EVIDENCE, MAX_EVIDENCE) * canvas.known)

    def energy(self, evidence: Floats, canvas: Canvas, photometry: Photometry) -> Energy:
        cost = np.full_like(evidence, self.length_weight)
        if self.edge_share:
            cost *= 1 + self.edge_share * (photometry.edge_weight(canvas) - 1)
        return Energy(canvas.prompted(evidence, MAX_EVIDENCE), cost)

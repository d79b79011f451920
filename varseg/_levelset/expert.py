"""All that is learned for one setting: a frame in which position counts, any frame, or a box."""

from dataclasses import dataclass

import numpy as np

from varseg._backend.threads import thread_map
from varseg._core import filters
from varseg._core.model import Model
from varseg._core.types import Floats
from varseg._levelset.appearance.cascade import Cascade, Trial, add_stage, learn_cascade
from varseg._levelset.appearance.description import num_planes
from varseg._levelset.appearance.forest import Forest
from varseg._levelset.appearance.photometry import Photometry
from varseg._levelset.belief import belief_from, surroundings
from varseg._levelset.canvas import Canvas
from varseg._levelset.flow.curvature import CurvaturePrior
from varseg._levelset.flow.distance import redistance
from varseg._levelset.flow.evolution import MAX_EVIDENCE
from varseg._levelset.flow.topology import Topology
from varseg._levelset.shape.eigenshapes import Eigenshapes
from varseg._levelset.shape.exemplars import Exemplar, vote
from varseg._levelset.shape.pose import Target
from varseg._levelset.tuning import Tuning
from varseg._levelset.views import Setting, View

_MAX_EXEMPLARS = 20
_FUSION_TRIALS = 30
_UPRIGHT_BONUS = {"anywhere": 0.0, "in_box": 0.05, "in_place": 0.1}


@dataclass(frozen=True, eq=False)
class Shapes(Model):
    """The strong priors. Only these hold pixels of the examples."""

    exemplars: tuple[Exemplar, ...]
    fusion: Forest
    """The cascade's last stage, which also sees the exemplars' votes."""
    tuning: Tuning
    eigenshapes: Eigenshapes

    def check(self) -> None:
        self.require(0 < len(self.exemplars) <= _MAX_EXEMPLARS, "number of exemplars")


@dataclass(frozen=True, eq=False)
class Expert(Model):
    setting: Setting
    cascade: Cascade
    photometry: Photometry
    curvature: CurvaturePrior
    topology: Topology
    tuning: Tuning
    shapes: Shapes | None = None

    def check(self) -> None:
        room = num_planes(len(self.photometry.inside) // 2, self.setting == "in_box")
        forests = self.cascade.forests + ((self.shapes.fusion,) if self.shapes else ())
        self.require(all((each.questions[..., 0] < room).all() for each in forests), "question")

    def target(self, log_odds: Floats, canvas: Canvas) -> Target:
        """What shapes are fitted to: the belief, without the parts that the object cannot have."""
        belief = belief_from(canvas.prompted(log_odds, MAX_EVIDENCE))
        kept = self.topology.impose(belief > 0.5, log_odds, canvas.point)
        if kept.any():
            belief *= surroundings(kept, 3)
        return Target(belief, canvas.known, _UPRIGHT_BONUS[self.setting])


def learn_expert(
    setting: Setting, views: list[View], rng: np.random.Generator
) -> tuple[Expert, list[Trial]]:
    plain = _plain(views)
    cascade, trials = learn_cascade(views, setting != "anywhere", rng)
    photometry = Photometry.learn(plain)
    curvature = CurvaturePrior.learn([redistance(0.5 - filters.smooth(v.truth)) for v in plain])
    topology = Topology.learn([view.truth > 0.5 for view in plain])
    tuning = Tuning().refined(trials, photometry)
    return Expert(setting, cascade, photometry, curvature, topology, tuning), trials


def learn_shapes(expert: Expert, trials: list[Trial], rng: np.random.Generator) -> Shapes:
    """The first trials gain the fusion's held-out stage."""
    plain = _plain([trial.view for trial in trials])
    exemplars = tuple(map(Exemplar.of, plain[:_MAX_EXEMPLARS]))

    def votes(trial: Trial) -> list[Floats]:
        canvas = trial.view.canvas
        others = [each for k, each in enumerate(exemplars) if k != trial.view.example]
        return vote(others or exemplars, expert.target(trial.stages[-1], canvas), canvas)

    trials = trials[: max(_FUSION_TRIALS, len(plain))]
    fusion = add_stage(trials, thread_map(votes, trials), rng)
    tuning = expert.tuning.refined(trials, expert.photometry)
    masks = [exemplar.planes[0] for exemplar in exemplars]
    eigenshapes = Eigenshapes.learn(masks, _UPRIGHT_BONUS[expert.setting])
    return Shapes(exemplars, fusion, tuning, eigenshapes)


def _plain(views: list[View]) -> list[View]:
    return views[: max(view.example for view in views) + 1]

"""From a canvas to the energy that the level set descends."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from varseg._core.feature_maps import probability
from varseg._core.prompts import box_agreement
from varseg._core.types import Floats, Mask
from varseg._levelset.appearance.description import Description
from varseg._levelset.appearance.photometry import photometric_features
from varseg._levelset.belief import agreement, belief_from, surroundings
from varseg._levelset.canvas import Canvas
from varseg._levelset.expert import Expert
from varseg._levelset.flow.evolution import MAX_EVIDENCE, Energy
from varseg._levelset.model import LevelSetModel
from varseg._levelset.shape.exemplars import vote
from varseg._levelset.tuning import Tuning

Method = Literal["learned", "likelihood_ratio", "bhattacharyya", "exemplar", "pca"]

_DENSITY_TUNING = Tuning(length_weight=3.0)


@dataclass(frozen=True, eq=False)
class Reading:
    """What an expert makes of a canvas."""

    canvas: Canvas
    expert: Expert
    energy: Energy
    opinions: list[Floats]
    """The log-odds from every stage and shape prior."""

    def confidence(self, region: Mask) -> float:
        """The Dice to expect if the truth, in and near the region, were drawn from the opinions."""
        near = surroundings(region, 4)
        beliefs = (probability(opinion) * near for opinion in self.opinions)
        seen = float(self.canvas.known[region].mean())
        dice = min(seen, 1) * float(np.mean([agreement(region, belief) for belief in beliefs]))
        if not self.canvas.boxed:
            return dice
        return dice * box_agreement(np.argwhere(region), np.ptp(self.canvas.bounds, axis=0))


def read(canvas: Canvas, model: LevelSetModel, method: Method) -> Reading:
    if method in ("likelihood_ratio", "bhattacharyya"):
        expert = model.in_box if canvas.boxed else model.in_place
        return _by_densities(canvas, expert, match=method == "bhattacharyya")
    description = Description(canvas)
    expert, stages = _consult(model, description)
    tuning, shapes = expert.tuning, expert.shapes
    if shapes and method == "exemplar":
        deformed, posed = vote(shapes.exemplars, expert.target(stages[-1], canvas), canvas)
        planes = description.given(belief_from(stages[-1]), (deformed, posed))
        stages.append(shapes.fusion.log_odds(planes))
        tuning, shape = shapes.tuning, MAX_EVIDENCE * (2 * posed - 1)
        evidence = tuning.evidence(stages, canvas) + shape * (1 - canvas.known)
        stages.append(shape)
    elif shapes and method == "pca":
        depth = -shapes.eigenshapes.fit(expert.target(stages[-1], canvas))
        evidence = tuning.evidence(stages, canvas) + depth
        stages.append(depth)
    else:
        evidence = tuning.evidence(stages, canvas)
    return Reading(canvas, expert, tuning.energy(evidence, canvas, expert.photometry), stages)


def displacement(expected: Floats, log_odds: Floats) -> float:
    """How far the object found is from where the examples have it, from 0 to 1."""
    return 1 - agreement(expected > expected.max() / 2, log_odds > 0)


def _consult(model: LevelSetModel, description: Description) -> tuple[Expert, list[Floats]]:
    """Position counts only if the object that it finds lies about where the examples have it."""
    canvas = description.canvas
    if canvas.boxed:
        return model.in_box, model.in_box.cascade.stages(description)
    if model.max_displacement is not None:
        cascade = model.in_place.cascade
        stages = cascade.stages(description)
        if displacement(cascade.expected(canvas), stages[-1]) <= model.max_displacement:
            return model.in_place, stages
    return model.anywhere, model.anywhere.cascade.stages(description)


def _by_densities(canvas: Canvas, expert: Expert, match: bool) -> Reading:
    features, photometry = photometric_features(canvas), expert.photometry
    log_ratio = photometry.log_ratio(features)
    energy = _DENSITY_TUNING.energy(log_ratio * canvas.known, canvas, photometry)

    def matching(level_set: Floats) -> Floats:
        force = photometry.matching_force(features, canvas.known, level_set)
        return canvas.prompted(force, MAX_EVIDENCE)

    return Reading(
        canvas, expert, replace(energy, matching=matching if match else None), [log_ratio]
    )

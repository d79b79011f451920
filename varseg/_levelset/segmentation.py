"""One image, from its pixels to a result."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from varseg._core.contours import find_outlines
from varseg._core.results import LevelSetResult, Measurements
from varseg._core.scene import Scene, pasted, slices
from varseg._core.types import Array, Box, Floats, Pair, Status
from varseg._levelset.appearance.description import Description
from varseg._levelset.appearance.photometry import photometric_features
from varseg._levelset.belief import agreement, belief_from, probability
from varseg._levelset.canvas import Canvas
from varseg._levelset.expert import Expert
from varseg._levelset.flow import evolution
from varseg._levelset.flow.distance import BAND, redistance
from varseg._levelset.flow.evolution import MAX_EVIDENCE, Energy
from varseg._levelset.model import LevelSetModel
from varseg._levelset.shape.exemplars import vote

Method = Literal["learned", "likelihood_ratio", "bhattacharyya", "exemplar", "pca"]

_DENSITY_LENGTH_WEIGHT = 3.0
_PCA_WEIGHT = 2.0
_TOO_SMALL = 1 / 3


@dataclass(frozen=True)
class Options:
    method: Method
    curvature_weight: float
    """Relative to the weight of length."""
    max_num_iter: int
    tol: float
    iter_callback: Callable[[LevelSetResult], bool | None] | None = None


@dataclass(frozen=True, eq=False)
class Reading:
    """What an expert makes of a canvas."""

    canvas: Canvas
    expert: Expert
    energy: Energy
    opinions: list[Floats]
    """The log-odds of every stage and prior, whose concord gives the confidence."""


def segment(
    scene: Scene, model: LevelSetModel, options: Options, start: Array | None, units: Pair
) -> LevelSetResult:
    """`start` is a level set of the image's shape, or None for the automatic one.

    `units` is the spacing in which to measure.
    """
    reading = read(scene, model, options.method)
    if reading is None:
        return _not_found(scene, 0)
    canvas, expert = reading.canvas, reading.expert
    given = None if start is None else redistance(canvas.place(start))
    energy, level_set = evolution.begin(reading.energy, expert.topology, canvas.point, given)
    if start is None and (closer := _closer_look(scene, canvas, level_set, model)):
        return segment(replace(scene, box=closer), model, options, None, units)

    scene = replace(scene, spacing=units)
    steps = evolution.evolve(level_set, energy, expert.curvature, options.curvature_weight)
    num_iter = 0
    status: Status = "max_num_iter"
    while status == "max_num_iter" and num_iter < options.max_num_iter and level_set.min() < 0:
        before, level_set, num_iter = level_set, next(steps), num_iter + 1
        if evolution.change(before, level_set) < options.tol:
            status = "converged"
        report = options.iter_callback
        if report and report(_result(scene, reading, level_set, status, num_iter)):
            status = "stopped"
    return _result(scene, reading, level_set, status, num_iter)


def read(scene: Scene, model: LevelSetModel, method: Method) -> Reading | None:
    """None if the image is blank or mere noise."""
    canvas = model.framing.canvas(scene)
    if canvas.structure() <= model.min_structure:
        return None
    if method in ("likelihood_ratio", "bhattacharyya"):
        return _read_densities(canvas, model.in_box if canvas.boxed else model.in_place, method)
    description = Description(canvas)
    expert, stages = _consult(model, description)
    tuning, evidence = expert.tuning, expert.tuning.evidence(stages) * canvas.known
    if method == "exemplar" and expert.shapes:
        votes = vote(expert.shapes.exemplars, expert.target(stages[-1], canvas), canvas)
        planes = description.given(belief_from(stages[-1]), votes)
        stages.append(expert.shapes.fusion.log_odds(planes))
        tuning, shape = expert.shapes.tuning, MAX_EVIDENCE * (2 * votes[1] - 1)
        evidence = tuning.evidence(stages) * canvas.known + shape * (1 - canvas.known)
        stages.append(shape)
    elif method == "pca" and expert.shapes:
        distance = expert.shapes.eigenshapes.fit(expert.target(stages[-1], canvas))
        stages.append(-_PCA_WEIGHT * distance.clip(-BAND, BAND) / 2)
        evidence = evidence.clip(-MAX_EVIDENCE, MAX_EVIDENCE) + stages[-1]
    return Reading(canvas, expert, tuning.energy(evidence, canvas, expert.photometry), stages)


def displacement(expected: Floats, log_odds: Floats) -> float:
    """How far what looks like the object is from where the examples have it, from 0 to 1."""
    return 1 - agreement(expected > expected.max() / 2, log_odds > 0)


def _consult(model: LevelSetModel, description: Description) -> tuple[Expert, list[Floats]]:
    """Position counts only if a first look, which ignores it, finds the object in its usual place."""
    canvas, expert = description.canvas, model.in_box
    if not canvas.boxed:
        stages = model.anywhere.cascade.stages(description)
        first = next(stages)
        expert = model.in_place
        if displacement(expert.cascade.expected(canvas), first) >= model.max_displacement:
            return model.anywhere, [first, *stages]
    return expert, list(expert.cascade.stages(description))


def _read_densities(canvas: Canvas, expert: Expert, method: Method) -> Reading:
    features, photometry = photometric_features(canvas), expert.photometry
    log_ratio = photometry.log_ratio(features)
    tuning = replace(expert.tuning, length_weight=_DENSITY_LENGTH_WEIGHT)
    energy = tuning.energy(log_ratio * canvas.known, canvas, photometry)

    def matching(level_set: Floats) -> Floats:
        force = photometry.matching_force(features, canvas.known, level_set)
        return canvas.prompted(force, MAX_EVIDENCE)

    if method == "bhattacharyya":
        energy = replace(energy, matching=matching)
    return Reading(canvas, expert, energy, [log_ratio])


def _closer_look(
    scene: Scene, canvas: Canvas, level_set: Floats, model: LevelSetModel
) -> Box | None:
    """A box around an object that is far smaller in its frame than the examples were."""
    inside = level_set < 0
    if canvas.boxed or not 0 < inside.mean() < _TOO_SMALL * model.min_share:
        return None
    pixels = np.argwhere(inside)
    first, last = canvas.grid.to_image(np.array([pixels.min(0) - 0.5, pixels.max(0) + 0.5]))
    slack = (last - first) / 3 + 2
    top, left, bottom, right = np.rint([*(first - slack), *(last + slack)]).astype(int).tolist()
    return top, left, bottom, right


def _result(
    scene: Scene, reading: Reading, level_set: Floats, status: Status, num_iter: int
) -> LevelSetResult:
    grid, window = reading.canvas.grid, reading.canvas.window
    pixel = math.sqrt(math.prod(grid.step))
    patch = grid.restore(level_set * pixel, window)
    mask = patch < 0
    if not mask.any():
        return _not_found(scene, num_iter)
    restored = patch
    if patch.shape != scene.shape:
        restored = np.full(scene.shape, BAND * pixel, np.float32)
        restored[slices(window)] = patch
    corners = np.reshape(window, (2, 2)) - 0.5
    contours = [grid.to_image(outline).clip(*corners) for outline in find_outlines(-level_set)]
    return LevelSetResult(
        mask=pasted(mask, window, scene.shape),
        status=status,
        confidence=_confidence(level_set, reading),
        num_iter=num_iter,
        measurements=Measurements.of_contours(contours, scene.spacing),
        level_set=restored,
        contours=contours,
    )


def _confidence(level_set: Floats, reading: Reading) -> float:
    """The Dice to expect if the truth were drawn from the opinions."""
    return float(np.mean([agreement(level_set < 0, probability(o)) for o in reading.opinions]))


def _not_found(scene: Scene, num_iter: int) -> LevelSetResult:
    return LevelSetResult(
        mask=np.zeros(scene.shape, bool),
        status="not_found",
        confidence=0.0,
        num_iter=num_iter,
        measurements=Measurements(),
        level_set=np.full(scene.shape, BAND, np.float32),
        contours=[],
    )

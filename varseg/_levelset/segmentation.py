"""One image, from its pixels to a result."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from varseg._backend.device import full, to_host
from varseg._backend.threads import checkpoint
from varseg._core.contours import find_outlines
from varseg._core.results import LevelSetResult, Measurements
from varseg._core.scene import Scene, pasted, slices
from varseg._core.types import Array, Box, Floats, Mask, Pair, Status
from varseg._levelset.canvas import Canvas
from varseg._levelset.flow import evolution
from varseg._levelset.flow.distance import BAND, redistance
from varseg._levelset.model import LevelSetModel
from varseg._levelset.reading import Method, Reading, read

_SMALL, _TOO_SMALL = 0.75, 1 / 3  # Of the smallest example's share of its frame.
_MOSTLY = 0.75  # Of an outline, which should lie inside the frame.


@dataclass(frozen=True)
class Options:
    method: Method
    curvature_weight: float
    """Relative to the weight of length."""
    max_num_iter: int
    tol: float
    iter_callback: Callable[[LevelSetResult], bool | None] | None = None


def segment(
    scene: Scene, model: LevelSetModel, options: Options, start: Array | None, units: Pair
) -> LevelSetResult:
    """`start` is a level set of the image's shape, or None for the automatic one.

    `units` is the spacing in which to measure.
    """
    result = _outline(scene, model, options, start, units)
    if scene.box is not None or result.status == "not_found":
        return result
    return replace(result, confidence=result.confidence * _plausibility(result, model, units))


def _plausibility(result: LevelSetResult, model: LevelSetModel, units: Pair) -> float:
    """Below 1 for a scrap of an object, and for a region that the frame does much to outline.

    Either can have sharp edges, so the evidence cannot tell.
    """
    rows, cols = result.mask.shape
    share = result.measurements.area / (rows * cols * math.prod(units))
    size = share / (_SMALL * model.min_share + 1e-12)
    points = np.concatenate(result.contours)
    inside = ((points > 0) & (points < (rows - 1, cols - 1))).all(axis=1).mean()
    return float(np.fmin(math.sqrt(size), 1) * min(inside / _MOSTLY, 1))


def _outline(
    scene: Scene, model: LevelSetModel, options: Options, start: Array | None, units: Pair
) -> LevelSetResult:
    readings = [
        read(canvas, model, options.method)
        for canvas in model.framing.canvases(scene)
        if canvas.structure() > min(model.min_structure, canvas.noise_structure)
    ]
    if not readings:
        return _not_found(scene, 0)
    reading = max(readings, key=_promise) if len(readings) > 1 else readings[0]
    canvas, expert = reading.canvas, reading.expert
    given = None if start is None else redistance(canvas.place(start))
    energy, level_set = evolution.begin(
        reading.energy.beside(scene.pixels), expert.topology, canvas.point, given
    )
    region = level_set < 0
    if start is None and not canvas.boxed and 0 < region.mean() < _TOO_SMALL * model.min_share:
        closer = replace(scene, box=_box_around(to_host(region), canvas))
        return _outline(closer, model, options, None, units)

    scene = replace(scene, spacing=units)
    steps = evolution.evolve(level_set, energy, expert.curvature, options.curvature_weight)
    num_iter = 0
    status: Status = "max_num_iter"
    while status == "max_num_iter" and num_iter < options.max_num_iter and level_set.min() < 0:
        checkpoint()
        before, level_set, num_iter = level_set, next(steps), num_iter + 1
        if evolution.change(before, level_set) < options.tol:
            status = "converged"
        report = options.iter_callback
        if report and report(_result(scene, reading, level_set, status, num_iter)):
            status = "stopped"
    return _result(scene, reading, level_set, status, num_iter)


def _promise(reading: Reading) -> float:
    region = reading.energy.evidence > 0
    return reading.confidence(region) if region.any() else 0.0


def _box_around(region: Mask, canvas: Canvas) -> Box:
    """For a closer look at an object that the whole frame's canvas shows too small."""
    pixels = np.argwhere(region)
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
        restored = full(scene.shape, np.float32(BAND * pixel), patch)
        restored[slices(window)] = patch
    corners = np.reshape(window, (2, 2)) - 0.5
    contours = [grid.to_image(outline).clip(*corners) for outline in find_outlines(-level_set)]
    return LevelSetResult(
        mask=pasted(mask, window, scene.shape),
        status=status,
        confidence=reading.confidence(to_host(level_set < 0)),
        num_iter=num_iter,
        measurements=Measurements.of_contours(contours, scene.spacing),
        level_set=restored,
        contours=contours,
    )


def _not_found(scene: Scene, num_iter: int) -> LevelSetResult:
    return LevelSetResult(
        mask=np.zeros(scene.shape, bool, like=scene.pixels),
        status="not_found",
        confidence=0.0,
        num_iter=num_iter,
        measurements=Measurements(),
        level_set=full(scene.shape, np.float32(BAND), scene.pixels),
        contours=[],
    )

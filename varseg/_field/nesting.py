"""Ellipses inside one another."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from varseg._core.scene import Scene
from varseg._core.types import Box, Doubles, Floats, Mask
from varseg._field.direct import poses as geometry
from varseg._field.direct.bounds import Bounds, Limits
from varseg._field.direct.finding import Finding
from varseg._field.direct.from_logits import find_in_logits
from varseg._field.direct.profile import FINE
from varseg._field.direct.pyramid import Pyramid
from varseg._field.direct.rays import directions
from varseg._field.direct.search import Search
from varseg._field.learned.finder import concluded, find_learned
from varseg._field.learned.model import EllipseModel, Nesting

_DIRECTIONS = directions(128)
_ONE = np.ones(1)
_USUAL_SPREADS, _COST_PER_SPREAD = 3, 0.2


def depth_logits(scores: Floats) -> Floats:
    """From scores of the background and of each layer inwards, the logits of each whole ellipse."""
    within = np.logaddexp.accumulate(scores[:0:-1])[::-1]
    logits: Floats = within - np.logaddexp.accumulate(scores[:-1])
    return logits


def nested_in_logits(
    logits: Floats, known: Mask | None, window: Box, scene: Scene
) -> list[Finding]:
    """Each ellipse is sought only inside the last. The list ends at the first that is missing."""
    findings: list[Finding] = []
    for plane in logits:
        if findings:
            beyond = findings[-1].ellipse.squared_radius(window) > 1
            plane = np.where(beyond, -np.abs(plane), plane)
            scene = replace(scene, box=None, point=None)
        finding = find_in_logits(plane, known, window, scene, Limits())
        if finding is None:
            break
        findings.append(finding)
    return _contained(findings)


def nested_by_models(scene: Scene, models: tuple[EllipseModel, ...]) -> list[Finding]:
    """Each level that can be found alone proposes the others, and the most confident set wins."""
    best, best_confidence = [], -math.inf
    for anchor, model in enumerate(models if scene.box is None else models[:1]):
        finding = find_learned(
            scene if anchor == 0 else replace(scene, point=None), model, Limits()
        )
        if finding is None:
            continue
        chain = [finding]
        for depth in range(anchor - 1, -1, -1):
            chain[:0] = _beside(scene, chain[0], models[depth], models[depth + 1].nesting, -1)
        if len(chain) <= anchor:
            continue
        for inner in models[anchor + 1 :]:
            found_inside = _beside(replace(scene, point=None), chain[-1], inner, inner.nesting, 1)
            if not found_inside:
                break
            chain += found_inside
        confidence = sum(found.confidence for found in chain) - _oddness(chain, models)
        if confidence > best_confidence:
            best, best_confidence = chain, confidence
    return _contained(best)


def _oddness(chain: list[Finding], models: tuple[EllipseModel, ...]) -> float:
    """A cost for sizes far out of proportion, as when two levels cling to one clear edge."""
    excess = 0.0
    for (outer, inner), model in zip(pairwise(chain), models[1:], strict=False):
        assert model.nesting is not None
        gap = math.log(inner.ellipse.area / outer.ellipse.area) / 2 - model.nesting.log_ratio
        excess += max(abs(gap) / model.nesting.log_ratio_spread - _USUAL_SPREADS, 0)
    return _COST_PER_SPREAD * excess


def _beside(
    scene: Scene, known: Finding, model: EllipseModel, nesting: Nesting | None, inwards: int
) -> list[Finding]:
    """Search for the next ellipse in (+1) or out (-1), where a known one leads to expect it."""
    assert nesting is not None
    pose = geometry.from_ellipse(known.ellipse, scene.spacing)
    radius = float(geometry.radii(pose))
    expected = radius * math.exp(inwards * nesting.log_ratio)
    limits = Limits(max_radius=0.95 * radius) if inwards > 0 else Limits(min_radius=1.05 * radius)
    bounds = Bounds.of(replace(scene, box=None), limits)
    sides, offset = bounds.frame[1] - bounds.frame[0], nesting.offset_spread * max(radius, expected)
    expectation = replace(
        model.expectation,
        log_radius=math.log(expected),
        log_radius_spread=nesting.log_ratio_spread,
        place=tuple(((pose[:2] - bounds.frame[0]) / sides).tolist()),
        place_spread=offset / bounds.frame_size,
    )
    shifts = offset * np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])
    circles = np.column_stack([pose[:2] + shifts, np.tile([expected, 0, expected], (5, 1))])
    starts = geometry.resized(
        circles, np.exp(nesting.log_ratio_spread * np.array([-1.2, 0, 1.2])).tolist()
    )
    pyramid = Pyramid(scene, scene.window(), model.projection).around(starts, 2.2)
    pyramid.prepare(FINE.step * geometry.radii(starts).min())
    found, _ = Search(model.profile, expectation, bounds).run(pyramid, starts)
    return [concluded(found, pyramid, model, bounds)] if len(found.poses) else []


def _contained(findings: list[Finding]) -> list[Finding]:
    """Shrink each ellipse that pokes out of its outer one, keeping its far side in place."""
    for depth in range(1, len(findings)):
        outer, inner = (
            geometry.from_ellipse(f.ellipse, (1, 1)) for f in findings[depth - 1 : depth + 1]
        )
        if (tucked := _tucked_in(inner, outer)) is not inner:
            findings[depth] = replace(findings[depth], ellipse=geometry.to_ellipse(tucked, (1, 1)))
    return findings


def _tucked_in(inner: Doubles, outer: Doubles) -> Doubles:
    for _ in range(100):
        reach = geometry.radii_in(outer, inner[None], _ONE, _DIRECTIONS).ravel()
        if reach.max() < 0.999:
            break
        point = inner[:2] + inner[[[2, 3], [3, 4]]] @ _DIRECTIONS[:, reach.argmax()]
        step = min((reach.max() - 0.995) / 2, 0.2)
        shift = step * (outer[:2] - point)
        shrink = max(1 - np.hypot(*shift) / geometry.radii(inner), 0.8)
        inner = np.concatenate([inner[:2] + shift, shrink * inner[2:]])
    return inner

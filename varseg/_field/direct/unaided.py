"""Finding an ellipse with no examples."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from varseg._core.scene import Scene, clipped
from varseg._core.similarity import Polarity, principal_axes
from varseg._core.types import Box, Doubles, Floats
from varseg._field.direct import poses as geometry
from varseg._field.direct import scan
from varseg._field.direct.bounds import Bounds, Limits
from varseg._field.direct.colour import discriminant, known_samples
from varseg._field.direct.confidence import BUILT_IN, conclude, stands_out
from varseg._field.direct.expectation import Expectation
from varseg._field.direct.finding import Finding
from varseg._field.direct.polish import polish
from varseg._field.direct.profile import COARSE, KINDS, built_in
from varseg._field.direct.pyramid import Pyramid
from varseg._field.direct.search import PRIOR_WEIGHT, Candidates, Search, box_starts

_CONTRAST_REWARD = 0.05
EXPECTATION = Expectation(stretch_spread=0.09)

_CERTAIN = 0.8
_LEAST_EVIDENCE_IN_BOX = 0.15
_FIRST_BAND = 24  # The first scan takes radii down to the frame's side over this.
_SCAN_ELONGATIONS = 1.8, 4.5
_DISC = ((1, -1),)


class Style(NamedTuple):
    """How to choose among the objects of a frame."""

    size_reward: float
    """The score per unit of log radius."""
    prefer_inner: bool
    num_starts: int
    refits: int
    least_evidence: float
    """Less than this, with no box to vouch for it, is no object."""


_FOR_IMAGES = Style(
    size_reward=0.05, prefer_inner=True, num_starts=20, refits=2, least_evidence=0.45
)


def find_unaided(
    scene: Scene, polarity: Polarity, limits: Limits, style: Style = _FOR_IMAGES
) -> Finding | None:
    """Look in the box; or else from large objects to small, until one is certain."""
    bounds, boxed = Bounds.of(scene, limits), scene.box is not None
    prompted = boxed or scene.point is not None
    salience = 0.0 if prompted else style.size_reward, _CONTRAST_REWARD
    search = Search(built_in(polarity), EXPECTATION, bounds, salience)
    best: tuple[Candidates, Pyramid] | None = None
    attempts = _in_box(scene, bounds) if boxed else _in_frame(scene, bounds, style.num_starts)
    least_evidence = _LEAST_EVIDENCE_IN_BOX if boxed else style.least_evidence
    for pyramid, starts in attempts:
        found, pyramid = search.run(pyramid, starts)
        if not len(found.poses) or found.evidence[0] < least_evidence:
            continue
        leads = best is None or found.scores[0] > best[0].scores[0]
        if leads and stands_out(pyramid, found, BUILT_IN):
            best = found, pyramid
        if best and best[0].evidence[0] > _CERTAIN and scene.point is None:
            break
    if best is None:
        return None
    found, pyramid = best
    if not boxed and style.prefer_inner:
        found = _innermost(found)
    kind = KINDS[polarity][found.kinds[0]]
    pose = bounds.confine(polish(pyramid, found.consensus(), kind, style.refits)[None])[0]
    return conclude(found, pose, pyramid, BUILT_IN, kind)


def _innermost(found: Candidates) -> Candidates:
    """Of two certain discs, one in the other, the outer is the inner's setting: iris to pupil."""
    outer = geometry.radii(found.poses[0])
    radii = geometry.radii(found.poses) / outer
    offsets = np.hypot(*(found.poses[:, :2] - found.poses[0, :2]).T) / outer
    within = (radii > 0.15) & (radii + offsets < 0.85) & (found.kinds == found.kinds[0])
    inner = found.take(np.flatnonzero(within))
    return inner if len(inner.poses) and inner.evidence[0] > _CERTAIN else found


def _in_box(scene: Scene, bounds: Bounds) -> Iterator[tuple[Pyramid, Doubles]]:
    pyramid, starts = box_starts(scene, bounds)
    if scene.num_channels > 1:
        radii = np.linspace(0.1, 1.4, 14, dtype=np.float32)
        samples = pyramid.unwrap(starts[:1], radii, COARSE.directions, COARSE.step)[0][0]
        middle, rim = (
            known_samples(samples[:, radii < 0.75]),
            known_samples(samples[:, radii > 1.05]),
        )
        pyramid = pyramid.projected(discriminant(middle, rim)[None])
    yield pyramid, starts


def _in_frame(scene: Scene, bounds: Bounds, num_starts: int) -> Iterator[tuple[Pyramid, Doubles]]:
    """Bands of sizes from large to small, for round and then long shapes, in each colour axis."""
    smallest, largest = bounds.radii
    side = bounds.frame_size
    largest = max(min(largest, side / 2), smallest)
    low = min(side / _FIRST_BAND, largest / 4)
    while True:
        low = max(low, smallest)
        pyramid = Pyramid(scene, _window(scene, 4 * largest))
        pyramid.prepare(COARSE.step * low)
        projections = list(_colour_axes(pyramid, low))
        for elongation in _SCAN_ELONGATIONS:
            for projection in projections:
                projected = pyramid.projected(projection)
                poses, scores = scan.propose(
                    projected, (low, largest), _DISC, elongation, signed=False
                )
                scores += 0.1 * np.log(geometry.radii(poses))
                scores += PRIOR_WEIGHT * bounds.log_likelihood(geometry.resized(poses, [1.3]))
                yield projected, scan.best_distinct(poses, scores, num_starts)
        if low <= max(smallest, scan.RADIUS * min(scene.spacing)):
            return
        low, largest = low / 4, low


def _window(scene: Scene, reach: float) -> Box:
    if scene.point is None:
        return scene.window()
    row, col = map(round, scene.point)
    down, across = (math.ceil(reach / step) + 2 for step in scene.spacing)
    return clipped((row - down, col - across, row + down + 1, col + across + 1), scene.shape)


def _colour_axes(pyramid: Pyramid, radius: float) -> Iterator[Floats | None]:
    """The first principal axis, then the second: lighting can outweigh an object's hue."""
    if pyramid.scene.num_channels == 1:
        yield None
        return
    samples = known_samples(pyramid.level(pyramid.index(radius / scan.RADIUS)).planes)
    if samples.size:
        variances, axes = principal_axes(samples)
        count = 2 if variances[1:].sum() > 1e-6 * variances.sum() else 1
        yield from axes[:count, None].astype(np.float32)

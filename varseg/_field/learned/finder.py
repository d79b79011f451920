"""Finding an ellipse with a learned model."""

import math
from dataclasses import replace

import numpy as np

from varseg._core.scene import Scene
from varseg._core.types import Doubles
from varseg._field.direct import poses as geometry
from varseg._field.direct import scan
from varseg._field.direct.bounds import Bounds, Limits
from varseg._field.direct.confidence import LEARNED, conclude, stands_out
from varseg._field.direct.finding import Finding
from varseg._field.direct.polish import polish
from varseg._field.direct.profile import COARSE
from varseg._field.direct.pyramid import Pyramid
from varseg._field.direct.search import PRIOR_WEIGHT, Candidates, Search, box_starts
from varseg._field.learned.model import Detector, EllipseModel

_NUM_STARTS = 24
_SIZE_RANGE = 2.2  # In spreads either side of the typical size.
_RING_SHARE = 0.4  # The ring score judges the outline more than the object's presence.
_PRESENT, _PRESENT_IN_BOX, _PRESENT_RESCALED = 0.1, 0.03, 0.35
_ODDEST = 0.3  # An odd size or place never counts for more than this against a clear object.
_RESCALED = 1.4


def find_learned(
    scene: Scene, model: EllipseModel, limits: Limits, pixel_ratio: float = 1.0
) -> Finding | None:
    """Look in the box, or where the examples suggest; in a rescaled frame, at its scale too.

    `pixel_ratio` is the size of the scene's pixels over that of the examples'.
    """
    bounds, expectation = Bounds.of(scene, limits), model.expectation
    if scene.box is not None:
        pyramid, starts = box_starts(scene, bounds)
        pyramid = pyramid.projected(model.projection)
        found, pyramid = Search(model.profile, expectation.anywhere(), bounds).run(pyramid, starts)
        present = len(found.poses) and _presence(found) > _PRESENT_IN_BOX
        return _finish(found, pyramid, model, bounds) if present else None

    attempts = [(expectation if scene.point is None else expectation.anywhere(), _PRESENT)]
    zoom = math.log(bounds.frame_size / model.detector.frame_size)
    if abs(zoom) > math.log(_RESCALED):
        rescaled = replace(expectation, log_radius=expectation.log_radius + zoom)
        # A frame of other pixels, not a crop, was most likely zoomed to suit its object.
        zoomed = abs(zoom - math.log(pixel_ratio)) < math.log(_RESCALED)
        attempts.append((rescaled, _PRESENT if zoomed else _PRESENT_RESCALED))
    pyramid = Pyramid(scene, scene.window(), model.projection)
    best, best_margin = None, 0.0
    for expectation, needed in attempts:
        search = Search(model.profile, expectation, bounds)
        found, nearby = search.run(
            pyramid, scan_frame(pyramid, model.detector, search, _NUM_STARTS)
        )
        if len(found.poses):
            likelihood = expectation.log_density(found.poses[:1], bounds.frame)[0]
            presence = _presence(found)
            margin = presence + max(PRIOR_WEIGHT * likelihood, -_ODDEST) - needed
            if margin > best_margin:
                best, best_margin = (found, nearby), margin
    return None if best is None else _finish(*best, model, bounds)


def _finish(
    found: Candidates, pyramid: Pyramid, model: EllipseModel, bounds: Bounds
) -> Finding | None:
    if not stands_out(pyramid, found, LEARNED):
        return None
    return concluded(found, pyramid, model, bounds)


def concluded(found: Candidates, pyramid: Pyramid, model: EllipseModel, bounds: Bounds) -> Finding:
    pose = found.consensus()
    if model.sharp_kind is not None:
        pose = bounds.confine(polish(pyramid, pose, model.sharp_kind)[None])[0]
    return conclude(found, pose, pyramid, LEARNED)


def scan_frame(pyramid: Pyramid, detector: Detector, search: Search, count: int) -> Doubles:
    """The most promising starts of a likely size."""
    expectation, bounds = search.expectation, search.bounds
    reach = min(_SIZE_RANGE * expectation.log_radius_spread, 2) * np.array([-1, 1])
    low, high = np.exp(expectation.log_radius + reach).clip(*bounds.radii).tolist()
    pyramid.prepare(COARSE.step * low)
    poses, scores = scan.propose(
        pyramid, (low, high), detector.rings, detector.elongation, signed=True
    )
    prior = expectation.log_density(poses, bounds.frame)
    prior += bounds.log_likelihood(geometry.resized(poses, [1.3]))
    return scan.best_distinct(poses, scores + PRIOR_WEIGHT * prior, count)


def _presence(found: Candidates) -> float:
    return float(found.support[0] + _RING_SHARE * (found.evidence[0] - found.support[0]))

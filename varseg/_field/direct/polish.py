"""The last step: zoom in on the outline, down to the image's own pixels, while it stays sharp."""

import math
from dataclasses import replace

import numpy as np

from varseg._backend.scalar import f32
from varseg._core.types import Doubles
from varseg._field.direct import poses as geometry
from varseg._field.direct.edges import edge_points
from varseg._field.direct.fit import fit_ellipses
from varseg._field.direct.profile import FINE, built_in
from varseg._field.direct.pyramid import Pyramid

_MIN_SUPPORT = 0.45
_KEPT_SUPPORT = 0.8  # Of the last zoom's.
_FINEST_STEP = 0.7  # Pixels.
_FIRST_RAYS = replace(FINE, count=2 * FINE.count)
_NO_PULL = 0.0, 0.0, 0.0


def polish(pyramid: Pyramid, pose: Doubles, kind: int, refits: int = 2) -> Doubles:
    """Refit a pose to the edge of a built-in `kind`, in a band that halves at each zoom.

    A blurred or ragged outline fades as the band narrows, and keeps the last pose that fitted.
    """
    if pyramid.projection is not None and len(pyramid.projection) > 1:
        pyramid = pyramid.projected(pyramid.projection[:1])
    pixel = max(pyramid.scene.spacing) / float(geometry.radii(pose))
    edge, only, kinds = built_in("auto").fine, np.zeros(1, int), np.array([kind])
    rays, needed, poses = _FIRST_RAYS, _MIN_SUPPORT, pose[None]
    while True:
        step = max(rays.step, pixel / 4)
        for _ in range(refits):
            view = rays.describe(pyramid, poses)
            points = edge_points(edge.respond(view, only, kinds), rays.directions, f32(rays.step))
            fitted, held = fit_ellipses(points, poses, 3 * step, 1.5 * step, 0, _NO_PULL)
            support = held[0] / (rays.count * max(view.seen[0, rays.middle], 0.3))
            if support < needed:
                return pose
            poses, pose = fitted, fitted[0]
        if rays.step < _FINEST_STEP * math.sqrt(2) * pixel:
            return pose
        if rays is _FIRST_RAYS:
            pyramid = pyramid.around(poses, 1.3)
        rays = replace(rays, count=2 * rays.count, step=max(rays.step / 2, _FINEST_STEP * pixel))
        needed = max(needed, _KEPT_SUPPORT * support)

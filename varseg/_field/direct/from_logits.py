"""Finding an ellipse in a network's output."""

from dataclasses import replace

import numpy as np

from varseg._core.scene import Scene
from varseg._core.types import Box, Floats, Mask
from varseg._field.direct import poses as geometry
from varseg._field.direct.bounds import Limits
from varseg._field.direct.finding import RINGS, Finding
from varseg._field.direct.pyramid import Pyramid
from varseg._field.direct.rays import directions
from varseg._field.direct.unaided import find_unaided

_SIZE_REWARD = 0.25  # Scores have already said what is object, so more of it is better.
_DIRECTIONS = directions(64)


def find_in_logits(
    logits: Floats, known: Mask | None, window: Box, scene: Scene, limits: Limits
) -> Finding | None:
    """`logits` and `known` cover a `window` of the scene."""
    highest, lowest = logits.max(), logits.min()
    if not lowest < 0 < highest:
        return None
    # Clipped alike on both sides, the scores have their edge where they cross zero.
    sample = logits[::3, ::3]
    sides = np.append(sample[sample > 0], highest), np.append(-sample[sample < 0], -lowest)
    limit = min(side.mean() for side in sides)
    corner = np.array(window[:2])
    cropped = Scene(
        np.clip(logits, -limit, limit)[..., None],
        known,
        scene.spacing,
        scene.box and tuple((scene.box - np.tile(corner, 2)).tolist()),
        scene.point and tuple((scene.point - corner).tolist()),
    )
    finding = find_unaided(cropped, "bright", limits, _SIZE_REWARD)
    if finding is None:
        return None
    pose = geometry.from_ellipse(finding.ellipse, scene.spacing)[None]
    pyramid = Pyramid(replace(cropped, pixels=logits[..., None]), cropped.window(), centred=False)
    rings = pyramid.around(pose, 1.5).unwrap(pose, RINGS, _DIRECTIONS, 0.015)[0][0, 0]
    means = np.nansum(rings, axis=1) / np.maximum(np.isfinite(rings).sum(axis=1), 1)
    if means[RINGS < 1].mean() <= 0:
        return None
    ellipse = finding.ellipse.transformed((1.0, 1.0), window[:2])
    return replace(finding, ellipse=ellipse, ring_logits=_falling(means))


def _falling(means: Floats) -> Floats:
    """Force ring means to fall with radius, and to pass through zero at the outline."""
    middle = len(means) // 2
    inside = np.maximum.accumulate(np.maximum(means[:middle][::-1], 0))[::-1]
    outside = np.minimum.accumulate(np.minimum(means[middle + 1 :], 0))
    return np.concatenate([inside, [0], outside], dtype=np.float32)

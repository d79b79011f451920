"""Finding an ellipse in a network's output."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from varseg._backend.device import to_host
from varseg._core.ellipse import Ellipse
from varseg._core.scene import Scene
from varseg._core.types import Box, Floats, Mask
from varseg._field.direct.bounds import Limits
from varseg._field.direct.finding import RINGS, Finding
from varseg._field.direct.unaided import Style, find_unaided

_SATURATION = 0.4  # Of the typical logit.
_MAIN_SHARE = 0.3
# Scores have already said what is object, so more of it is better, and there is little clutter.
_STYLE = Style(size_reward=0.3, prefer_inner=False, num_starts=4, refits=1, least_evidence=0.1)
_NUM_DIRECTIONS = 64


def find_in_logits(
    logits: Floats, known: Mask | None, window: Box, scene: Scene, limits: Limits
) -> Finding | None:
    """`logits` and `known` cover a `window` of the scene."""
    lowest, highest = logits.min(), logits.max()
    if not lowest < 0 < highest:
        return None
    corner = np.array(window[:2])
    cropped = Scene(
        logits[..., None],
        known,
        scene.spacing,
        scene.box and tuple((scene.box - np.tile(corner, 2)).tolist()),
        scene.point and tuple((scene.point - corner).tolist()),
    )
    # Clipped alike on both sides, the scores have their edge where they cross zero.
    sample = logits[::5, ::5]
    sides = (
        np.append(sample[sample > 0], highest),
        np.append(-sample[sample < 0], -lowest),
    )
    limit = _SATURATION * min(float(side.mean()) for side in sides)
    levels = np.clip(cropped.pixels, -limit, limit)
    levels *= 127 / limit
    levels += 127.5
    saturated = replace(cropped, pixels=levels.astype(np.uint8))  # Bytes are quicker to read.
    for attempt in _main_object_first(limits, int(np.count_nonzero(logits > 0)), scene):
        finding = find_unaided(saturated, "bright", attempt, _STYLE)
        if finding is None:
            continue
        rings = _rings(logits, known, finding.ellipse)
        inside, counts = rings[RINGS < 1], np.isfinite(rings).sum(axis=1, dtype=np.float32)
        if (inside > 0).sum() > (inside < 0).sum():
            means = np.nansum(rings, axis=1) / np.maximum(counts, 1)
            ellipse = finding.ellipse.transformed((1.0, 1.0), window[:2])
            return replace(finding, ellipse=ellipse, ring_logits=_falling(means))
    return None


def _main_object_first(limits: Limits, num_positive: int, scene: Scene) -> Iterator[Limits]:
    """A flawless speck must not beat a damaged object that holds most of the positive scores."""
    radius = math.sqrt(_MAIN_SHARE * num_positive * math.prod(scene.spacing) / math.pi)
    if scene.point is None and (limits.min_radius or 0) < radius < (limits.max_radius or math.inf):
        yield replace(limits, min_radius=radius)
    yield limits


def _rings(logits: Floats, known: Mask | None, ellipse: Ellipse) -> Floats:
    """(rings, directions): the nearest pixel's logit, or NaN where it is unknown."""
    spokes = ellipse.outline(_NUM_DIRECTIONS + 1)[1:] - ellipse.center
    places = np.rint(ellipse.center + RINGS[:, None, None] * spokes).astype(int)
    rows, cols = (places[..., axis].clip(0, logits.shape[axis] - 1) for axis in (0, 1))
    seen = (rows == places[..., 0]) & (cols == places[..., 1])
    seen = seen if known is None else seen & to_host(known[rows, cols])
    return np.where(seen, to_host(logits[rows, cols]), np.float32(np.nan))


def _falling(means: Floats) -> Floats:
    """Force ring means to fall with radius, and to pass through zero at the outline."""
    middle = len(means) // 2
    inside = np.maximum.accumulate(np.maximum(means[:middle][::-1], 0))[::-1]
    outside = np.minimum.accumulate(np.minimum(means[middle + 1 :], 0))
    return np.concatenate([inside, [0], outside], dtype=np.float32)

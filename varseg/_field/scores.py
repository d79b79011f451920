"""The class scores that dual ascent starts from."""

from typing import cast

import numpy as np

from varseg._backend.device import full, ndimage_for
from varseg._core import similarity
from varseg._core.ellipse import Ellipse
from varseg._core.scene import Scene
from varseg._core.similarity import TYPICAL_LOGIT, Polarity
from varseg._core.types import Box, Floats, Mask

_FREE_BAND = 0.2  # How many radii either side of a guiding ellipse the image can overrule it.


def from_image(scene: Scene, window: Box, polarity: Polarity) -> Floats | None:
    """(1, m, n) logits by the paper's similarity terms, or None if the image shows no object."""
    planes, known = scene.read(window)
    point = _pixel_at(scene, window)
    colour = scene.num_channels > 1
    logits = similarity.object_logits(planes, known, polarity, point, mahalanobis=colour)
    return None if logits is None else logits[None]


def about_ellipse(scene: Scene, window: Box, ellipse: Ellipse) -> Floats:
    """(1, m, n) logits from how the image differs on the two sides of a known ellipse.

    Where the sides look alike, as about a ring, the logits fade to zero.
    """
    planes, known = scene.read(window)
    radius = np.sqrt(ellipse.squared_radius(window, like=planes))
    near = np.abs(radius - 1) < 2 * _FREE_BAND
    near = near if known is None else near & known
    inside, outside = near & (radius < 1), near & (radius > 1)
    if near.any():  # The margin tames hot pixels and leaves the rest as they are.
        low, high = np.percentile(planes[:, near], [1, 99], axis=1)[..., None, None]
        np.clip(planes, 2 * low - high, 2 * high - low, out=planes)
    logits = similarity.logits_between(planes, inside, outside, mahalanobis=len(planes) > 1)
    if not (inside.any() and outside.any()):
        return logits[None]
    reliability = (logits[inside].mean() - logits[outside].mean()) / (2 * TYPICAL_LOGIT)
    logits *= np.clip(2 * float(reliability), 0, 1) ** 2
    return (logits if known is None else logits * known)[None]


def guided(scores: Floats, window: Box, ellipse: Ellipse, classes: tuple[int, ...]) -> Floats:
    """Leave the outline to the scores near an ellipse, and let the ellipse decide further off."""
    depth = (1 - np.sqrt(ellipse.squared_radius(window, like=scores))) / _FREE_BAND
    if len(scores) > 1:
        scores = scores - scores.max(axis=0)
    limited = np.clip(scores, -TYPICAL_LOGIT, TYPICAL_LOGIT)
    for label in classes:
        limited[label] += TYPICAL_LOGIT * np.clip(depth, -4, 4)
    return limited


def margin(planes: Floats, classes: tuple[int, ...]) -> Floats:
    """By how much the best of `classes` beats the best of the other planes, or else zero."""
    if len(planes) == 1:
        return cast(Floats, planes[0])
    others = [label for label in range(len(planes)) if label not in classes]
    lead: Floats = planes[list(classes)].max(axis=0) - planes[others].max(axis=0)
    return lead


def apply_prompts(scores: Floats, scene: Scene, window: Box, classes: tuple[int, ...]) -> None:
    """In place: the object reaches neither past the box, nor to parts away from the point."""
    if (point := _pixel_at(scene, window)) is not None:
        lead = margin(scores, classes)
        drop = lead - _around_point(lead, point)
        for label in classes:
            scores[label] -= drop
    if scene.box is not None:
        top, left, bottom, right = np.maximum(np.subtract(scene.box, window[:2] * 2), 0)
        beyond = full(scores.shape[1:], True, scores)
        beyond[top:bottom, left:right] = False
        rival = scores[:, beyond].min(axis=0) if len(scores) > 1 else 0
        for label in classes:
            scores[label][beyond] = np.minimum(scores[label][beyond], rival - TYPICAL_LOGIT)


def _around_point(logits: Floats, point: tuple[int, int]) -> Floats:
    """Turn every part of the object that does not reach the point into background."""
    ndi = ndimage_for(logits)
    parts, _ = ndi.label(ndi.uniform_filter(logits, 5) > 0)
    if parts[point] == 0:
        return logits
    others: Mask = (parts != parts[point]) & (parts > 0)
    return np.where(ndi.maximum_filter(others, 5), -np.abs(logits), logits)


def _pixel_at(scene: Scene, window: Box) -> tuple[int, int] | None:
    if scene.point is None:
        return None
    row, col = np.clip(np.rint(scene.point), window[:2], np.subtract(window[2:], 1)) - window[:2]
    return int(row), int(col)

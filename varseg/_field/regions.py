"""From the class probabilities of dual ascent to a result."""

import numpy as np

from varseg._backend.device import to_host
from varseg._core.contours import find_outlines
from varseg._core.ellipse import Ellipse
from varseg._core.prompts import box_agreement
from varseg._core.results import EllipseResult, Measurements
from varseg._core.scene import Scene, pasted
from varseg._core.types import Box, Doubles, Floats, Status
from varseg._field.scores import margin

_PROBES = np.array([1.5, 3.0, 4.5])  # Pixels either side of the outline.


def region_result(
    u: Floats,
    scores: Floats,
    classes: tuple[int, ...],
    scene: Scene,
    window: Box,
    status: Status,
    num_iter: int,
) -> EllipseResult:
    """`u` and `scores` cover `window`; the result takes `u` as its own."""
    single = len(u) == 1
    lead = u[0] - np.float32(0.5) if single else margin(u, classes)
    outlines = find_outlines(lead)
    placed = [outline + window[:2] for outline in outlines]
    in_pixels = Measurements.of_contours(placed, (1.0, 1.0))
    if not in_pixels.area > 0:
        return EllipseResult.not_found(scene.shape, num_iter, like=u)
    square = scene.spacing == (1.0, 1.0)
    probability = u[0] if single else np.minimum(u[list(classes)].sum(axis=0), 1)
    confidence = _support(outlines, margin(scores, classes))
    if scene.box is not None:
        sides = np.ptp(np.reshape(scene.window(), (2, 2)), axis=0)
        confidence *= box_agreement(np.concatenate(outlines), sides)
    return EllipseResult(
        mask=pasted(lead > 0, window, scene.shape),
        status=status,
        confidence=confidence,
        num_iter=num_iter,
        measurements=in_pixels if square else Measurements.of_contours(placed, scene.spacing),
        probability=pasted(probability, window, scene.shape),
        ellipse=Ellipse(in_pixels.center, in_pixels.semi_axes, in_pixels.orientation),
        class_probabilities=None if single else pasted(u, window, scene.shape),
    )


def _support(outlines: list[Doubles], logits: Floats) -> float:
    """How often the scores say object just inside the outline and background just outside."""
    starts = np.concatenate([outline[:-1] for outline in outlines])
    ends = np.concatenate([outline[1:] for outline in outlines])
    down, across = (ends - starts).T
    lengths = np.hypot(down, across) + 1e-12
    inward = _PROBES[:, None, None] * (np.stack([-across, down], axis=1) / lengths[:, None])
    probes = np.rint((starts + ends) / 2 + np.stack([inward, -inward])).astype(int)
    rows, cols = (probes[..., axis].clip(0, logits.shape[axis] - 1) for axis in (0, 1))
    inside, outside = np.sign(to_host(logits[rows, cols])).mean(axis=1)
    return float(np.clip((inside - outside) @ lengths / (2 * lengths.sum()), 0, 1))

"""An ellipse that a search has found, and the result that is made of it."""

from dataclasses import dataclass

import numpy as np

from varseg._backend.device import portable
from varseg._backend.jit import kernel
from varseg._backend.scalar import f32, sigmoid
from varseg._backend.warps import threads
from varseg._core.ellipse import Ellipse
from varseg._core.results import EllipseResult, Measurements
from varseg._core.scene import Scene, clipped, pasted
from varseg._core.types import Floats, Mask

RINGS = np.sqrt(np.arange(65, dtype=f32) / 32)
"""Radii that bound rings of equal area. The middle one is the outline."""

_FINEST_DOUBT = 0.25  # Pixels.


@dataclass(frozen=True, eq=False)
class Finding:
    ellipse: Ellipse
    """In pixels."""
    confidence: float
    num_iter: int
    doubt: float
    """By how many radii the outline may be off."""
    kind: int = 0
    projection: Floats | None = None
    """The kind of profile that matched, and the mix of channels in which it did."""
    ring_logits: Floats | None = None
    """The mean class score on each of `RINGS`, if the search was given scores."""

    def result(self, scene: Scene) -> EllipseResult:
        ellipse, logits = self.ellipse, self.ring_logits
        if logits is None:
            logits = (1 - RINGS) / f32(max(self.doubt, _FINEST_DOUBT / ellipse.semi_axes[1]))
        # Past this ring the probability is under 1e-4, and is left at zero.
        last = min(int(np.searchsorted(-logits, 9)), len(RINGS) - 1)
        window = clipped(ellipse.bbox(float(RINGS[last])), scene.shape)
        probability = ellipse.squared_radius(window, like=scene.pixels)
        mask = probability <= 1
        _paint(probability.ravel(), mask.ravel(), logits[: last + 1].copy(), f32(len(RINGS) // 2))
        return EllipseResult(
            mask=pasted(mask, window, scene.shape),
            status="converged",
            confidence=self.confidence,
            num_iter=self.num_iter,
            measurements=Measurements.of_ellipse(ellipse, scene.spacing),
            probability=pasted(probability, window, scene.shape),
            ellipse=ellipse,
        )


@portable
@kernel
def _paint(values: Floats, inside: Mask, logits: Floats, rings_inside: f32) -> None:
    """Replace each squared radius by the sigmoid of its ring's logit; by 0 past the last ring."""
    end = f32(len(logits) - 1)
    for i in threads(len(values)):
        position = values[i] * rings_inside
        if position < end:
            ring = np.uint32(position)
            lower, upper = logits[ring], logits[ring + np.uint32(1)]
            values[i] = lower + (position - f32(ring)) * (upper - lower)
        else:
            values[i] = -np.inf
    for i in threads(len(values)):
        # Rounding must not put a pixel on the other side of one half than the mask does.
        logit = max(values[i], f32(1e-4)) if inside[i] else min(values[i], f32(-1e-4))
        values[i] = sigmoid(logit) if logit > -np.inf else f32(0)

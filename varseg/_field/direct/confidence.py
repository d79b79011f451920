"""Whether an ellipse is there at all, and how far to trust it."""

import math

import numpy as np

from varseg._core.types import Doubles
from varseg._field.direct import poses as geometry
from varseg._field.direct.finding import Finding
from varseg._field.direct.pyramid import Pyramid
from varseg._field.direct.rays import directions
from varseg._field.direct.search import NUM_ROUNDS, Candidates

_BANDS = np.linspace(0.7, 1.3, 13, dtype=np.float32)
_SIDES = np.array([[1, 1, 1, 1, 1, 1, 0, -1, -1, -1, -1, -1, -1]]) / 6
_LINE = np.array([[-3, -3, -3, -3, 0, 8, 8, 8, 0, -3, -3, -3, -3]]) / 24
_CONTRASTS = np.concatenate([_SIDES, _LINE])
_DIRECTIONS = directions(96)
_RESOLUTION = 0.05
_NOISE_PER_STEP = 1.5  # Allows for the smoothing that resampling does.
_NOISE_SIGNIFICANCE = 3.4
_CLEAR_LEAD = 0.35
_ODDS_PER_SCORE = 6.0
_DOUBT = 0.06  # Radii, per share of the outline that lacks support.
_RIVAL = 0.18  # Radii apart, at which two candidates are different answers.


def significance(pyramid: Pyramid, pose: Doubles) -> float:
    """The contrast of an edge or a line on the outline, in standard errors of white noise.

    Edge responses are scaled to the local contrast, so noise alone earns some support. It earns
    no significance: the best ellipse in a frame of noise has about five.
    """
    rings = pyramid.unwrap(pose[None], _BANDS, _DIRECTIONS, _RESOLUTION)[0][0, 0].astype(float)
    radius = float(geometry.radii(pose))
    pixel = max(
        pyramid.pixel_size(int(pyramid.index(_RESOLUTION * radius))), *pyramid.scene.spacing
    )
    # Samples over two pixels apart along a ring share the outline but not the noise.
    lag = min(math.ceil(2.5 * pixel / radius * _DIRECTIONS.shape[1] / (2 * math.pi)), 24)
    steps = np.abs(rings[:, lag:] - rings[:, :-lag])
    contrasts = _CONTRASTS @ rings
    steps, contrasts = steps[~np.isnan(steps)], contrasts[:, ~np.isnan(contrasts[0])]
    if not (steps.size and contrasts.size):
        return 0.0
    noise = _NOISE_PER_STEP * np.minimum(steps, 3 * steps.mean()).mean()
    noise += 1e-6 * np.nanmax(np.abs(rings)) + 1e-300
    ring_pixels = (
        2 * math.pi * _RESOLUTION * (radius / pixel) ** 2 * contrasts.shape[1] / rings.shape[1]
    )
    errors = noise * np.linalg.norm(_CONTRASTS, axis=1) / math.sqrt(ring_pixels)
    return float((np.abs(contrasts.mean(axis=1)) / errors).max())


def stands_out(pyramid: Pyramid, found: Candidates) -> bool:
    """Whether the best candidate is more than noise: the less it looks the part, the more it needs."""
    needed = _NOISE_SIGNIFICANCE / max(found.evidence[0], 0.55)
    return bool(significance(pyramid, found.poses[0]) > needed)


def conclude(
    found: Candidates, pose: Doubles, pyramid: Pyramid, even_evidence: float, kind: int = 0
) -> Finding:
    """Confidence rises with the best candidate's evidence, and with its lead over other answers."""
    rivals = found.scores[geometry.separations(found.poses, found.poses[0]) > _RIVAL]
    lead = min(found.scores[0] - rivals[0], _CLEAR_LEAD) if len(rivals) else _CLEAR_LEAD
    log_odds = _ODDS_PER_SCORE * (found.evidence[0] - even_evidence + lead)
    return Finding(
        geometry.to_ellipse(pose, pyramid.scene.spacing),
        confidence=(1 + math.tanh(log_odds / 2)) / 2,
        num_iter=NUM_ROUNDS,
        doubt=_DOUBT * max(0.8 - float(found.support[0]), 0),
        kind=kind,
        projection=pyramid.projection,
    )

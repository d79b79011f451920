"""Whether an ellipse is there at all, and how far to trust it."""

import math
from typing import NamedTuple

import numpy as np

from varseg._core.types import Doubles
from varseg._field.direct import poses as geometry
from varseg._field.direct.finding import Finding
from varseg._field.direct.pyramid import Pyramid
from varseg._field.direct.rays import directions
from varseg._field.direct.search import NUM_ROUNDS, Candidates

_BANDS = np.linspace(0.7, 1.3, 13, dtype=np.float32)
_STEP = np.array([1, 1, 1, 1, 1, 1, 0, -1, -1, -1, -1, -1, -1]) / 6
_LINE = np.array([-3, -3, -3, -3, 0, 8, 8, 8, 0, -3, -3, -3, -3]) / 24
_CONTRASTS = np.array([_STEP, _LINE])
_DIRECTIONS = directions(96)
_RESOLUTION = 0.05
_NOISE_PER_STEP = 1.5  # Allows for the smoothing that resampling does.
_NOISE_CREDIT = 0.55

_RIVAL = 0.18  # Radii apart, at which two candidates are different answers.
_CLEAR_LEAD = 0.35
_DOUBT = 0.06  # Radii, per share of the outline that lacks support.


class Calibration(NamedTuple):
    """How a profile's scores translate into trust."""

    even_support: float
    """A candidate with this support and no lead is right as often as wrong."""
    log_odds_per_score: float
    noise_significance: float
    """Scales the significance that noise can reach while it passes for the object."""
    noise_evidence: float
    """What the best ellipse in noise typically scores."""


BUILT_IN = Calibration(0.45, 5.0, noise_significance=1.25, noise_evidence=0.55)
LEARNED = Calibration(0.33, 10.0, noise_significance=1.0, noise_evidence=-0.05)


def stands_out(pyramid: Pyramid, found: Candidates, calibration: Calibration) -> bool:
    """Whether the best candidate is more than noise. The weaker its evidence, the more it needs."""
    radius, scene = float(geometry.radii(found.poses[0])), pyramid.scene
    top, left, bottom, right = scene.bounds
    places = (bottom - top) * (right - left) * math.prod(scene.spacing) / radius**2
    # Noise does better the more places, and the more shapes in each, it has to choose from.
    choices = 100 + places * min(radius / max(scene.spacing) / 4, 10) ** 3
    needed = calibration.noise_significance * math.sqrt(math.log(choices))
    credit = _NOISE_CREDIT + max(found.evidence[0] - calibration.noise_evidence, 0)
    return bool(significance(pyramid, found.poses[0]) * credit > needed)


def significance(pyramid: Pyramid, pose: Doubles) -> float:
    """The contrast of a step or a line on the outline, in standard errors of white noise.

    Edge responses are scaled to the local contrast, so noise alone earns some support. It earns
    no significance: the best ellipse in a frame of noise has about four.
    """
    rings = pyramid.unwrap(pose[None], _BANDS, _DIRECTIONS, _RESOLUTION)[0][0, 0].astype(float)
    known = np.sort(rings[~np.isnan(rings)])
    if not known.size:
        return 0.0
    rings = rings.clip(known[len(known) // 12], known[-1 - len(known) // 12])  # Glints.
    radius, rays = float(geometry.radii(pose)), rings.shape[1]
    level = pyramid.index(_RESOLUTION * radius)
    pixels = radius / max(pyramid.pixel_size(level), *pyramid.scene.spacing)
    # Samples over two pixels apart along a ring share the outline but not the noise.
    lag = min(math.ceil(2.5 * rays / (2 * math.pi * pixels)), rays // 4)
    steps, contrasts = np.abs(rings[:, lag:] - rings[:, :-lag]), _CONTRASTS @ rings
    steps, contrasts = steps[~np.isnan(steps)], contrasts[:, ~np.isnan(contrasts[0])]
    if not (steps.size and contrasts.size):
        return 0.0
    noise = _NOISE_PER_STEP * steps.mean() + 1e-6 * max(-known[0], known[-1]) + 1e-300
    per_ring = 2 * math.pi * _RESOLUTION * pixels**2 * contrasts.shape[1] / rays
    errors = noise * np.linalg.norm(_CONTRASTS, axis=1) / math.sqrt(per_ring)
    return float((np.abs(contrasts.mean(axis=1)) / errors).max())


def conclude(
    found: Candidates,
    pose: Doubles,
    pyramid: Pyramid,
    calibration: Calibration,
    kind: int = 0,
    num_iter: int = NUM_ROUNDS,
) -> Finding:
    """Confidence rises with the best candidate's support, and with its lead over other answers."""
    gaps, scores = geometry.separations(found.poses, found.poses[0]).tolist(), found.scores.tolist()
    leads = (scores[0] - score for gap, score in zip(gaps, scores, strict=True) if gap > _RIVAL)
    lead = min(next(leads, _CLEAR_LEAD), _CLEAR_LEAD)
    log_odds = calibration.log_odds_per_score * (found.support[0] - calibration.even_support + lead)
    return Finding(
        geometry.to_ellipse(pose, pyramid.scene.spacing),
        confidence=(1 + math.tanh(log_odds / 2)) / 2,
        num_iter=num_iter,
        doubt=_DOUBT * max(0.8 - float(found.support[0]), 0),
        kind=kind,
        projection=pyramid.projection,
    )

"""Fitting the parts of an `EllipseModel` to outlined examples."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from varseg._backend.threads import checkpoint
from varseg._core.ellipse import Ellipse
from varseg._core.scene import Scene
from varseg._core.types import Doubles, Floats, Mask
from varseg._field.direct import poses as geometry
from varseg._field.direct.bounds import Bounds, Limits
from varseg._field.direct.colour import discriminant, known_samples
from varseg._field.direct.expectation import Expectation
from varseg._field.direct.polish import polish
from varseg._field.direct.profile import COARSE, FINE, KINDS, WHOLE, EdgeFilter, Profile
from varseg._field.direct.pyramid import Pyramid
from varseg._field.direct.rays import NUM_FEATURES, SLOPE, Rays, ring_summary
from varseg._field.direct.search import CAPTURE, FINISH, SETTLE, Search
from varseg._field.learned.finder import scan_frame
from varseg._field.learned.logistic import fit_logistic
from varseg._field.learned.model import Detector, EllipseModel

_NEAR_MISSES, _SURROUNDINGS = 8, 2  # Poses per example, on whose rays edges are learned.
_EDGE_RIDGE, _RING_RIDGE = 0.002, 0.004
_RING_SCORE_WEIGHT = 0.1
_CLOSE = 0.15  # Radii from the truth, over which a candidate's worth falls by a factor of e.
# The spreads to assume before any example is seen.
_USUAL_LOG_RADIUS_SPREAD, _USUAL_STRETCH_SPREAD, _USUAL_PLACE_SPREAD = 0.25, 0.05, 0.1


@dataclass(frozen=True, eq=False)
class Lesson:
    """An example, ready to be learned from."""

    pyramid: Pyramid
    pose: Doubles
    truth: Mask

    @classmethod
    def of(cls, scene: Scene, truth: Mask, ellipse: Ellipse) -> "Lesson":
        pose = geometry.from_ellipse(ellipse, scene.spacing)
        pyramid = Pyramid(scene, scene.window())
        pyramid.prepare(0.7 * FINE.step * float(geometry.radii(pose)))
        return cls(pyramid, pose, truth)

    @property
    def bounds(self) -> Bounds:
        return Bounds.of(self.pyramid.scene, Limits())

    def near_misses(self, spread: float, count: int, rng: np.random.Generator) -> Doubles:
        """Poses about `spread` radii from the true one."""
        steps = spread * rng.normal(size=(count, 5)).clip(-2.5, 2.5) * (1, 1, 0.7, 0.5, 0.7)
        a, b, d = self.pose[2:]
        steps *= math.hypot(a, b), math.hypot(b, d), *[(a + d) / 2 - math.hypot((a - d) / 2, b)] * 3
        poses: Doubles = self.pose + steps
        return poses

    def surroundings(self, count: int, rng: np.random.Generator) -> Doubles:
        """Poses of about the right size in wrong places nearby."""
        poses = geometry.resized(self.pose[None], np.exp(rng.uniform(-0.5, 0.5, count)).tolist())
        poses[:, :2] += rng.normal(0, 1.5, (count, 2)) * geometry.radii(self.pose)
        poses[:, :2] = poses[:, :2].clip(*self.bounds.frame)
        return poses


def train(lessons: list[Lesson]) -> EllipseModel:
    rng = np.random.default_rng(0)
    projection = _projection(lessons)
    lessons = [replace(lesson, pyramid=lesson.pyramid.projected(projection)) for lesson in lessons]
    coarse, fine = _edge_filter(lessons, COARSE, rng), _edge_filter(lessons, FINE, rng)
    planes = coarse.weights.shape[1] // NUM_FEATURES
    no_rings = np.zeros((1, planes * (NUM_FEATURES + 1), len(WHOLE.rings)), np.float32)
    by_edges = EllipseModel(
        num_channels=lessons[0].pyramid.scene.num_channels,
        projection=projection,
        profile=Profile(coarse, fine, no_rings, np.zeros(1, np.float32)),
        expectation=_expectation(lessons),
        detector=_detector(lessons),
    )
    profile = _with_ring_score(by_edges, lessons, rng)
    return replace(by_edges, profile=profile, sharp_kind=_sharp_kind(by_edges, lessons))


def _sharp_kind(model: EllipseModel, lessons: list[Lesson]) -> int | None:
    """The built-in edge that retraces the examples clearly better than the learned one does."""
    errors = np.zeros(len(KINDS["auto"]) + 1)
    for lesson in lessons:
        checkpoint()
        search = Search(model.profile, model.expectation, lesson.bounds)
        fitted = search.fit(lesson.pyramid, FINISH, lesson.pose[None], np.zeros(1, int))[0][0]
        polished = [polish(lesson.pyramid, fitted, kind) for kind in KINDS["auto"]]
        errors += geometry.separations(np.array([*polished, fitted]), lesson.pose)
    best = int(errors.argmin())
    return best if errors[best] < 0.8 * errors[-1] else None


def _projection(lessons: list[Lesson]) -> Floats | None:
    """The mix of channels that best tells the two sides of the outline apart, and their mean."""
    channels = lessons[0].pyramid.scene.num_channels
    if channels == 1:
        return None
    radii = np.array([0.7, 0.8, 0.9, 1.1, 1.2, 1.3], np.float32)
    inner, outer = [], []
    for lesson in lessons:
        rings = lesson.pyramid.unwrap(lesson.pose[None], radii, COARSE.directions, COARSE.step)[0][
            0
        ]
        if (both := known_samples(rings)).size:
            center = both.mean(axis=1, keepdims=True)
            spread = (both - center).std() + 1e-300
            inner.append((known_samples(rings[:, :3]) - center) / spread)
            outer.append((known_samples(rings[:, 3:]) - center) / spread)
    sides = (np.hstack([np.empty((channels, 0)), *side]) for side in (inner, outer))
    return np.array([discriminant(*sides), np.full(channels, 1 / channels)], np.float32)


def _edge_filter(lessons: list[Lesson], rays: Rays, rng: np.random.Generator) -> EdgeFilter:
    """Every place on every ray is a sample, so five examples give thousands."""
    samples, targets = [], []
    length = 2 * rays.context + 1
    for lesson in lessons:
        checkpoint()
        near = lesson.near_misses(0.6 * rays.step, _NEAR_MISSES, rng)
        poses = np.concatenate([near, lesson.surroundings(_SURROUNDINGS, rng)])
        features = rays.describe(lesson.pyramid, poses).features
        radii = rays.rings[rays.context : -rays.context]
        misses = (geometry.radii_in(lesson.pose, poses, radii, rays.directions) - 1) / rays.step
        on_outline = np.exp(-0.5 * misses**2)
        pose, ring, ray = np.nonzero(rng.random(misses.shape) < 0.7 * on_outline + 0.2)
        windows = sliding_window_view(features, length, axis=2)[pose, :, ring, ray]
        samples.append(windows.reshape(len(windows), -1))
        targets.append(on_outline[pose, ring, ray])
    weights, bias = fit_logistic(np.concatenate(samples), np.concatenate(targets), _EDGE_RIDGE, 0.4)
    return EdgeFilter(weights.reshape(1, -1, length), bias)


def _with_ring_score(
    model: EllipseModel, lessons: list[Lesson], rng: np.random.Generator
) -> Profile:
    """Learn to tell the object from near misses, and from what a search by edges takes for it."""
    summaries, targets = [], []
    anywhere = model.expectation.anywhere()
    for lesson in lessons:
        checkpoint()
        search = Search(model.profile, anywhere, lesson.bounds)
        poses = np.concatenate(
            [
                scan_frame(lesson.pyramid, model.detector, search, 48),
                geometry.resized(
                    lesson.near_misses(0.05, 2, rng), (0.5, 0.6, 0.7, 1.3, 1.5, 1.7, 2)
                ),
                *(lesson.near_misses(spread, 8, rng) for spread in (0.03, 0.1, 0.2)),
            ]
        )
        for this_round in CAPTURE, SETTLE:
            poses, _ = search.fit(lesson.pyramid, this_round, poses, np.zeros(len(poses), int))
            view = WHOLE.describe(lesson.pyramid, poses)
            summaries.append(ring_summary(view.features, view.seen).reshape(len(poses), -1))
            targets.append(np.exp(-geometry.separations(poses, lesson.pose) / _CLOSE))
    weights, bias = fit_logistic(
        np.concatenate(summaries), np.concatenate(targets), _RING_RIDGE, 0.3
    )
    return replace(
        model.profile,
        ring_weights=np.float32(_RING_SCORE_WEIGHT)
        * weights.reshape(model.profile.ring_weights.shape),
        ring_bias=np.array([_RING_SCORE_WEIGHT * bias], np.float32),
    )


def _expectation(lessons: list[Lesson]) -> Expectation:
    poses = np.array([lesson.pose for lesson in lessons])
    frames = np.array([lesson.bounds.frame for lesson in lessons])
    log_radii, stretches = np.log(geometry.radii(poses))[:, None], geometry.stretches(poses)
    places = (poses[:, :2] - frames[:, 0]) / (frames[:, 1] - frames[:, 0])
    # A mean stretch counts only as far as it stands out from chance orientations.
    mean, count = stretches.mean(axis=0), len(poses)
    chance = stretches.var(axis=0).sum() / (count - 1) if count > 1 else math.inf
    usual = mean * max(0, 1 - chance / (mean @ mean + 1e-12))
    return Expectation(
        log_radius=float(log_radii.mean()),
        log_radius_spread=spread_about(log_radii, log_radii.mean(axis=0), _USUAL_LOG_RADIUS_SPREAD),
        stretch=tuple(usual.tolist()),
        stretch_spread=spread_about(stretches, usual, _USUAL_STRETCH_SPREAD),
        place=tuple(places.mean(axis=0).tolist()),
        place_spread=spread_about(places, places.mean(axis=0), _USUAL_PLACE_SPREAD),
    )


def spread_about(values: Doubles, center: Doubles, usual: float) -> float:
    """The deviation per column, as if two more examples had shown the `usual` one."""
    squares = ((values - center) ** 2).mean(axis=1).sum()
    return math.sqrt((squares + 2 * usual**2) / (len(values) + 1))


def _detector(lessons: list[Lesson]) -> Detector:
    """A matched filter: the examples' mean slope on each ring, at the scan's resolution."""
    rays = Rays(count=32, step=0.2, reach=0, context=3)
    views = [rays.describe(lesson.pyramid, lesson.pose[None]) for lesson in lessons]
    slopes = np.mean([view.features[0, SLOPE, 1:-1] for view in views], axis=(0, 2)) + 1e-9
    strong = np.abs(slopes) > 0.3 * np.abs(slopes).max()
    stretch = np.median(np.hypot(*geometry.stretches(np.array([one.pose for one in lessons])).T))
    elongation = min((1 + stretch) / (1 - stretch), 4)
    return Detector(
        rings=tuple(zip(rays.rings[1:-1][strong].tolist(), slopes[strong].tolist(), strict=True)),
        elongation=float(elongation) if elongation > 1.25 else 1.0,
        frame_size=float(np.median([lesson.bounds.frame_size for lesson in lessons])),
    )

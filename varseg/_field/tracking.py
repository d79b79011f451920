"""Following one ellipse from frame to frame."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from varseg._core.scene import Scene
from varseg._core.similarity import Polarity
from varseg._core.types import Doubles
from varseg._field.direct import poses as geometry
from varseg._field.direct.bounds import Bounds, Limits
from varseg._field.direct.confidence import BUILT_IN, LEARNED, conclude
from varseg._field.direct.finding import Finding
from varseg._field.direct.polish import polish
from varseg._field.direct.profile import FINE, built_in
from varseg._field.direct.pyramid import Pyramid
from varseg._field.direct.rays import directions
from varseg._field.direct.search import BRIDGE, FINISH, Candidates, Search
from varseg._field.direct.unaided import EXPECTATION, find_unaided
from varseg._field.learned.finder import find_learned
from varseg._field.learned.model import EllipseModel

_POLARITY_OF_KIND: tuple[Polarity, ...] = "bright", "dark", "ring", "ring"
_STEADY, _VISIBLE = 0.8, 0.55  # Shares of the usual support.
_SAME_SIZE = 1.5
_SAME_LOOK = 0.4  # Of the contrast.
_SLIGHT_CHANGE = 0.1  # Radii.
_RECALL = 0.97  # Per frame, of the usual support. A closing lid must not become the norm.
_PATIENCE = 50  # Frames without the object, after which another is accepted.
_RINGS = np.array([0.4, 0.75, 1.0, 1.25], np.float32)
_DIRECTIONS = directions(24)


class _Sighting(NamedTuple):
    finding: Finding
    pose: Doubles
    support: float
    look: Doubles
    """The median intensity on each of `_RINGS`."""

    def resembles(self, other: "_Sighting") -> bool:
        """In size, and in the intensity inside; what lies outside changes as lids close."""
        growth = geometry.radii(self.pose) / geometry.radii(other.pose)
        change = np.abs(self.look - other.look)[:2].min()
        return bool(
            1 / _SAME_SIZE < growth < _SAME_SIZE and change < _SAME_LOOK * np.ptp(other.look)
        )

    def is_shaped_like(self, other: "_Sighting") -> bool:
        moved = np.concatenate([other.pose[:2], self.pose[2:]])
        return bool(geometry.separations(moved[None], other.pose)[0] < _SLIGHT_CHANGE)


class Tracker:
    """Refits the last ellipse, and searches the frame only when that fails."""

    def __init__(self, model: EllipseModel | None, polarity: Polarity, limits: Limits) -> None:
        self._model, self._polarity, self._limits = model, polarity, limits
        self._reference: _Sighting | None = None  # The last clear view.
        self._pose = np.empty(5)
        self._frames_missed = 0

    def update(self, scene: Scene) -> Finding | None:
        """The scene's box and point apply only while no object is being followed."""
        reference = self._reference
        seen = self._start(scene) if reference is None else self._follow(scene, reference)
        if seen is None:
            self._frames_missed += 1
            if self._frames_missed > _PATIENCE:
                self._reference = None
            return None
        if reference is None:
            self._reference = seen
        else:
            usual = max(seen.support, _RECALL * reference.support)
            clear = seen.support >= _STEADY * reference.support
            self._reference = (seen if clear else reference)._replace(support=usual)
        self._pose, self._frames_missed = seen.pose, 0
        return seen.finding

    def _start(self, scene: Scene) -> _Sighting | None:
        finding = self._detect(scene, self._polarity, self._limits)
        if finding is None:
            return None
        pose = geometry.from_ellipse(finding.ellipse, scene.spacing)
        return self._refit(scene, finding, pose)._replace(finding=finding, pose=pose)

    def _follow(self, scene: Scene, reference: _Sighting) -> _Sighting | None:
        like, usual = reference.finding, reference.support
        near = self._refit(scene, like, self._pose)
        # Either test will do: lighting changes the look, and a new slice the shape.
        if near.support >= _STEADY * usual and (
            near.resembles(reference) or near.is_shaped_like(reference)
        ):
            return near
        radius = float(geometry.radii(reference.pose))
        high = min(radius * _SAME_SIZE, self._limits.max_radius or math.inf)
        low = min(max(radius / _SAME_SIZE, self._limits.min_radius or 0), high)
        anywhere = replace(scene, box=None, point=None)
        limits = replace(self._limits, min_radius=low, max_radius=high)
        sightings = [near]
        if finding := self._detect(anywhere, _POLARITY_OF_KIND[like.kind], limits):
            start = geometry.from_ellipse(finding.ellipse, scene.spacing)
            sightings.append(self._refit(scene, like, start))
        same = (s for s in sightings if s.support >= _VISIBLE * usual and s.resembles(reference))
        # Of two objects alike, the one that was being followed is the nearer.
        return max(same, key=lambda seen: seen.support * (1.2 if seen is near else 1), default=None)

    def _detect(self, scene: Scene, polarity: Polarity, limits: Limits) -> Finding | None:
        if self._model is None:
            return find_unaided(scene, polarity, limits)
        return find_learned(scene, self._model, limits)

    def _refit(self, scene: Scene, like: Finding, start: Doubles) -> _Sighting:
        """Fit the same kind of object as `like`, from one starting pose."""
        scene = Scene(scene.pixels, scene.mask, scene.spacing)
        model, bounds, kinds = self._model, Bounds.of(scene, self._limits), np.array([like.kind])
        if model is None:
            search = Search(built_in("auto"), EXPECTATION, bounds)
        else:
            search = Search(model.profile, model.expectation, bounds)
        poses = start[None]
        pyramid = Pyramid(scene, scene.window(), like.projection, centred=False).around(poses, 1.7)
        pyramid.prepare(FINE.step * float(geometry.radii(start)))
        for this_round in BRIDGE, FINISH, FINISH:
            poses, support = search.fit(pyramid, this_round, poses, kinds)
        rings = pyramid.unwrap(poses, _RINGS, _DIRECTIONS, FINE.step)[0][0, 0]
        look = np.sort(rings)[np.arange(len(rings)), np.isfinite(rings).sum(axis=1) // 2]
        pose, sharp_kind = poses[0], like.kind if model is None else model.sharp_kind
        if sharp_kind is not None:
            pose = bounds.confine(polish(pyramid, pose, sharp_kind)[None])[0]
        found = Candidates(poses, kinds, support, support, support)
        finding = conclude(found, pose, pyramid, BUILT_IN if model is None else LEARNED, like.kind)
        in_frame = np.isfinite(bounds.log_likelihood(poses)[0])
        return _Sighting(replace(finding, num_iter=3), pose, support[0] * in_frame, look)

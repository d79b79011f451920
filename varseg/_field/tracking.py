"""Following one ellipse from frame to frame."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from varseg._core.scene import Scene
from varseg._core.similarity import Polarity
from varseg._core.types import Doubles, Floats, Mask
from varseg._field.direct import poses as geometry
from varseg._field.direct import scan
from varseg._field.direct.bounds import Bounds, Limits
from varseg._field.direct.confidence import BUILT_IN, LEARNED, conclude
from varseg._field.direct.finding import Finding
from varseg._field.direct.polish import polish
from varseg._field.direct.profile import FINE, built_in
from varseg._field.direct.pyramid import Pyramid
from varseg._field.direct.rays import directions
from varseg._field.direct.search import BRIDGE, CAPTURE, FINISH, Candidates, Round, Search
from varseg._field.direct.unaided import EXPECTATION, find_unaided
from varseg._field.learned.finder import find_learned
from varseg._field.learned.model import EllipseModel

_STEADY, _VISIBLE = 0.8, 0.55  # Shares of the usual support.
_SAME_SIZE = 1.5
_SAME_LOOK = 0.4  # Of the contrast.
_AT_REST, _SLIGHT_CHANGE = 0.05, 0.1  # Radii.
_RECALL = 0.97  # Per frame, of the usual support. A closing lid must not become the norm.
_PATIENCE = 50  # Frames without the object, after which another is accepted.
_NUM_PROPOSALS = 4
_LARGE_OFFSET = 1e3  # Times the range of the values.
_RINGS = np.array([0.4, 0.75, 1.0, 1.25], np.float32)
_DIRECTIONS = directions(16)
_SLOPES_OF_KIND: tuple[scan.Rings, ...] = (
    ((1, -1),),
    ((1, 1),),
    ((0.8, 1), (1.2, -1)),
    ((0.8, -1), (1.2, 1)),
)


class _Sighting(NamedTuple):
    finding: Finding
    pose: Doubles
    support: float
    look: Floats

    def looks_like(self, looks: Floats) -> Mask:
        """In the intensity inside; what lies outside changes as lids close."""
        values = self.look.tolist()
        change = np.abs(looks[..., :2] - self.look[:2]).min(axis=-1)
        return np.asarray(change < _SAME_LOOK * (max(values) - min(values)))

    def resembles(self, other: "_Sighting") -> bool:
        growth = other.finding.ellipse.area / self.finding.ellipse.area
        return _SAME_SIZE**-2 < growth < _SAME_SIZE**2 and bool(self.looks_like(other.look))

    def is_shaped_like(self, other: "_Sighting") -> bool:
        moved = np.concatenate([self.pose[:2], other.pose[2:]])
        return bool(geometry.separations(moved[None], self.pose)[0] < _SLIGHT_CHANGE)


class Tracker:
    """Refits the last ellipse, and scans the frame only when that fails."""

    def __init__(
        self, like: Scene, model: EllipseModel | None, polarity: Polarity, limits: Limits
    ) -> None:
        """`like` gives the frames' shape and spacing."""
        self._model, self._polarity, self._limits = model, polarity, limits
        bounds = Bounds.of(replace(like, box=None, point=None), limits)
        if model is None:
            self._search = Search(built_in("auto"), EXPECTATION, bounds)
        else:
            self._search = Search(model.profile, model.expectation, bounds)
        self._reference: _Sighting | None = None  # The last clear view.
        self._pose = np.empty(5)
        self._frames_missed, self._has_seen = 0, False
        self._offset: Doubles | None = None

    def update(self, scene: Scene) -> Finding | None:
        """The scene's box and point apply only until the object is first seen."""
        reference = self._reference
        if self._has_seen:
            scene = replace(scene, box=None, point=None)
        if reference is None:
            self._offset = _large_offset(scene)
        if self._offset is not None:
            scene = replace(scene, pixels=scene.pixels - self._offset)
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
        self._pose, self._frames_missed, self._has_seen = seen.pose, 0, True
        return seen.finding

    def _start(self, scene: Scene) -> _Sighting | None:
        if self._model is None:
            finding = find_unaided(scene, self._polarity, self._limits)
        else:
            finding = find_learned(scene, self._model, self._limits)
        if finding is None:
            return None
        pose = geometry.from_ellipse(finding.ellipse, scene.spacing)
        seen = self._refit(_whole(scene, finding), finding.kind, pose, needed=0)
        return seen and seen._replace(finding=finding, pose=pose)

    def _follow(self, scene: Scene, reference: _Sighting) -> _Sighting | None:
        pyramid, kind = _whole(scene, reference.finding), reference.finding.kind
        needed, steady = _VISIBLE * reference.support, _STEADY * reference.support
        near = (
            None if self._frames_missed else self._refit(pyramid, kind, self._pose, needed, steady)
        )
        # Either test will do: lighting changes the look, and a new slice the shape.
        if (
            near
            and near.support >= steady
            and (reference.resembles(near) or reference.is_shaped_like(near))
        ):
            return near
        start = self._best_proposal(pyramid, reference)
        far = None if start is None else self._refit(pyramid, kind, start, needed)
        same = (seen for seen in (near, far) if seen and reference.resembles(seen))
        # Of two objects alike, the one that was being followed is the nearer.
        return max(same, key=lambda seen: seen.support * (1.2 if seen is near else 1), default=None)

    def _best_proposal(self, pyramid: Pyramid, reference: _Sighting) -> Doubles | None:
        """The best place in the whole frame that has the object's size and look."""
        kind, radius = reference.finding.kind, float(geometry.radii(reference.pose))
        rings = _SLOPES_OF_KIND[kind] if self._model is None else self._model.detector.rings
        poses, scores = scan.propose(pyramid, (radius, radius), rings, 1, signed=True)
        poses = poses[: 4 * _NUM_PROPOSALS]
        poses[:, 2:] = reference.pose[2:]
        alike = reference.looks_like(_looks(pyramid, poses, 1 / scan.RADIUS))
        poses = poses[alike & (scores[: len(poses)] > 0)][:_NUM_PROPOSALS]
        if not len(poses):
            return None
        nearby = pyramid.around(poses, 1.7)
        poses, support = self._search.fit(nearby, CAPTURE, poses, np.full(len(poses), kind))
        best: Doubles = poses[support.argmax()]
        return best

    def _refit(
        self, frame: Pyramid, kind: int, start: Doubles, needed: float, steady: float = np.inf
    ) -> _Sighting | None:
        """Fit one kind of object from one pose. An object at rest and `steady` needs one round."""
        model, bounds, kinds = self._model, self._search.bounds, np.array([kind])
        pyramid = frame.around(start[None], 1.7)

        def fit(rounds: tuple[Round, ...]) -> tuple[Doubles, Doubles]:
            poses = start[None]
            for this_round in rounds:
                poses, support = self._search.fit(pyramid, this_round, poses, kinds)
            return poses, support

        rounds: tuple[Round, ...] = (FINISH,)
        poses, support = fit(rounds)
        if support[0] < steady or geometry.separations(poses, start)[0] > _AT_REST:
            rounds = BRIDGE, FINISH, FINISH
            poses, support = fit(rounds)
        if support[0] < needed or not np.isfinite(bounds.log_likelihood(poses)[0]):
            return None
        pose, sharp_kind = poses[0], kind if model is None else model.sharp_kind
        if sharp_kind is not None:
            pose = bounds.confine(polish(pyramid, pose, sharp_kind, refits=1)[None])[0]
        found = Candidates(poses, kinds, support, support, support)
        finding = conclude(found, pose, pyramid, LEARNED if model else BUILT_IN, kind, len(rounds))
        return _Sighting(finding, pose, support[0], _looks(pyramid, poses, FINE.step)[0])


def _large_offset(scene: Scene) -> Doubles | None:
    """A level to take off every frame alike, if float32 would lose the contrast on top of it."""
    if scene.pixels.itemsize <= 2:
        return None
    rows, cols = scene.shape
    sample = scene.pixels[:: 1 + rows // 32, :: 1 + cols // 32].astype(float)
    sample = sample[np.isfinite(sample).all(axis=-1)]
    if not len(sample):
        return None
    low, middle, high = np.quantile(sample, [0.1, 0.5, 0.9], axis=0, method="nearest")
    return middle if np.abs(middle).max() / _LARGE_OFFSET > (high - low).max() else None


def _whole(scene: Scene, like: Finding) -> Pyramid:
    """Intensities are left as they are, to be compared from frame to frame."""
    return Pyramid(scene, (0, 0, *scene.shape), like.projection, centred=False)


def _looks(pyramid: Pyramid, poses: Doubles, resolution: float) -> Floats:
    """(poses, rings): about the median on each of `_RINGS`. Unknown samples sort last."""
    rings = pyramid.unwrap(poses, _RINGS, _DIRECTIONS, resolution)[0][:, 0]
    rings.sort()
    return rings[..., _DIRECTIONS.shape[1] // 2 - 1]

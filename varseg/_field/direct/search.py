"""From rough starting poses to the few ellipses that best explain the image."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from varseg._backend.device import to_host
from varseg._backend.jit import kernel
from varseg._backend.scalar import f32
from varseg._core.scene import Scene
from varseg._core.types import Array, Doubles, Floats
from varseg._field.direct import poses as geometry
from varseg._field.direct.bounds import Bounds
from varseg._field.direct.edges import edge_points
from varseg._field.direct.expectation import Expectation
from varseg._field.direct.fit import fit_ellipses
from varseg._field.direct.poses import radius_of
from varseg._field.direct.profile import COARSE, FINE, Profile
from varseg._field.direct.pyramid import Pyramid
from varseg._field.direct.rays import MOST_SEEN, Rays

PRIOR_WEIGHT = 0.03
"""The score of one nat: rays are far from independent, so a whole outline is worth only some 30."""

_TEMPERATURE = 0.05
_NEAR = 0.35  # Radii apart, within which candidates are versions of one answer.
_EXACT = 0.6
_SHAPE_PULL = 0.0025
_CONFINEMENT_COST = 3.0
_OTHER_SIZES = 0.7, 1.4, 1.9
_NUM_RESIZED = 3


class Round(NamedTuple):
    """One refit of every candidate."""

    rays: Rays
    wide: float
    narrow: float
    """The fit's first and last tolerance, in radii."""
    num_gaps: int
    settled: float
    """How far support is read on the outline itself. That needs poses that hardly move."""
    survivors: int


CAPTURE = Round(COARSE, wide=0.4, narrow=0.16, num_gaps=0, settled=0.0, survivors=16)
BRIDGE = Round(COARSE, wide=0.3, narrow=0.12, num_gaps=8, settled=0.0, survivors=12)
SETTLE = Round(COARSE, wide=0.2, narrow=0.12, num_gaps=0, settled=0.5, survivors=8)
SHARPEN = Round(FINE, wide=0.15, narrow=0.12, num_gaps=8, settled=0.0, survivors=6)
FINISH = Round(FINE, wide=0.12, narrow=0.08, num_gaps=0, settled=0.5, survivors=6)
NUM_ROUNDS = 5


class Candidates(NamedTuple):
    """In falling order of score."""

    poses: Doubles
    kinds: Array
    support: Doubles
    """The share of the outline that lies on an edge of the right kind."""
    evidence: Doubles
    """What the image alone says: support, and the ring score."""
    scores: Doubles
    """Evidence, prompts and expectation together."""

    def take(self, indices: Array) -> "Candidates":
        return Candidates(*(field[indices] for field in self))

    def consensus(self) -> Doubles:
        """The best pose, averaged with near rivals as far as their scores leave doubt."""
        near = geometry.separations(self.poses, self.poses[0]) < _NEAR
        weights = near * np.exp((self.scores - self.scores[0]) / _TEMPERATURE)
        mean: Doubles = weights @ self.poses / weights.sum()
        return mean


def box_starts(scene: Scene, bounds: Bounds) -> tuple[Pyramid, Doubles]:
    """The box's neighbourhood, and starting poses that cover the box."""
    pyramid, starts = Pyramid(scene, scene.window(0.3)), bounds.lattice()
    pyramid.prepare(FINE.step * geometry.radii(starts).min())
    return pyramid, starts


@dataclass(frozen=True, eq=False)
class Search:
    profile: Profile
    expectation: Expectation
    bounds: Bounds
    salience: tuple[float, float] = (0.0, 0.0)
    """The reward for the logarithms of radius and contrast, where nothing else picks the object."""

    def run(self, pyramid: Pyramid, starts: Doubles) -> tuple[Candidates, Pyramid]:
        """Try each kind of object from each start. No candidate may be left.

        Also returns a pyramid that covers the candidates.
        """
        num_kinds, starts = self.profile.num_kinds, self.bounds.confine(starts)
        chosen, kinds = np.divmod(np.arange(len(starts) * num_kinds), num_kinds)
        best = self.refit(pyramid, CAPTURE, starts, kinds, chosen)
        # What was found may be a part of the object, or the object and its surround.
        others = self.bounds.confine(geometry.resized(best.poses[:_NUM_RESIZED], _OTHER_SIZES))
        poses = np.concatenate([best.poses, others])
        kinds = np.concatenate([best.kinds, np.tile(best.kinds[:_NUM_RESIZED], len(_OTHER_SIZES))])
        best = self.refit(pyramid, BRIDGE, poses, kinds)
        best = self.refit(pyramid, SETTLE, best.poses, best.kinds)
        if len(best.poses) and not len(self.bounds.box):
            pyramid = pyramid.around(best.poses, 1.7)
        best = self.refit(pyramid, SHARPEN, best.poses, best.kinds)
        return self.refit(pyramid, FINISH, best.poses, best.kinds), pyramid

    def refit(
        self,
        pyramid: Pyramid,
        this_round: Round,
        poses: Doubles,
        kinds: Array,
        chosen: Array | None = None,
    ) -> Candidates:
        """`fit`, and keep the best candidates that differ."""
        poses, support = self.fit(pyramid, this_round, poses, kinds, chosen)
        whole, contrast = self.profile.judge_whole(pyramid, poses, kinds)
        prior = self.bounds.log_likelihood(poses)
        prior += self.expectation.log_density(poses, self.bounds.frame)
        # Arcs that fit exactly outweigh a rough fit all round.
        scores = support + np.maximum(support - _EXACT, 0) + whole + PRIOR_WEIGHT * prior
        if any(self.salience):
            scores += np.dot(self.salience, np.log([geometry.radii(poses), contrast + 1e-35]))
        order = np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]
        kept = geometry.distinct(
            poses, kinds, order, this_round.rays.step / 2, this_round.survivors
        )
        return Candidates(poses, kinds, support, support + whole, scores).take(kept)

    def fit(
        self,
        pyramid: Pyramid,
        this_round: Round,
        poses: Doubles,
        kinds: Array,
        chosen: Array | None = None,
    ) -> tuple[Doubles, Doubles]:
        """Move `poses[chosen]` to the edges along their rays; return them and their support."""
        rays = this_round.rays
        chosen = np.arange(len(poses)) if chosen is None else chosen
        view = rays.describe(pyramid, poses)
        edge = self.profile.coarse if rays is COARSE else self.profile.fine
        responses = edge.respond(view, chosen, kinds)
        pull = _SHAPE_PULL * rays.count * (this_round.narrow / self.expectation.stretch_spread) ** 2
        free, held = fit_ellipses(
            edge_points(responses, rays.directions, f32(rays.step)),
            poses[chosen],
            this_round.wide,
            this_round.narrow,
            this_round.num_gaps,
            (*self.expectation.stretch, pull),
        )
        poses = self.bounds.confine(free)
        on_outline, weights = to_host(responses[:, rays.reach]), (this_round.settled, rays.middle)
        return poses, _support(held, free, poses, on_outline, view.seen, chosen, *weights)


@kernel
def _support(
    held: Doubles,
    free: Doubles,
    confined: Doubles,
    responses: Floats,
    seen: Floats,
    chosen: Array,
    settled: float,
    middle: int,
) -> Doubles:
    """The weight that each fit holds, mixed with the response on its outline, per visible ray."""
    support, rays = np.empty(len(held)), responses.shape[1]
    for index in range(len(held)):
        moved = on_outline = 0.0
        for k in range(5):
            moved += (confined[index, k] - free[index, k]) ** 2
        for t in range(rays):
            on_outline += responses[index, t]
        # A pose that had to be forced into bounds has left its edges.
        kept = held[index] * (1 - _CONFINEMENT_COST * math.sqrt(moved) / radius_of(confined[index]))
        visible = rays * max(seen[chosen[index], middle], MOST_SEEN)
        support[index] = (kept + settled * (on_outline - kept)) / visible
    return support

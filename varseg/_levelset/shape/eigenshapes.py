"""The PCA prior: a mean distance function and its principal modes."""

from dataclasses import dataclass

import numpy as np

from varseg._core import filters
from varseg._core.feature_maps import probability
from varseg._core.model import Model
from varseg._core.types import Doubles, Floats
from varseg._levelset.flow.distance import redistance
from varseg._levelset.shape.pose import Target
from varseg._levelset.warping import inverted, moved, pose_between, positions, warp

_MAX_MODES = 8
_REACH = 12  # Of the distance functions.
_RADIUS = 40  # A typical lever, so that all six pose parameters are about pixels.
_NUM_STEPS = 8
_POSE_DAMPING = 0.1
_SOFTNESS = 1.5  # The width, in pixels, over which a shape's probability falls.


@dataclass(frozen=True, eq=False)
class Eigenshapes(Model):
    planes: Floats
    """The mean, then each mode times its standard deviation."""

    def check(self) -> None:
        self.require_array("planes", np.float32, None, None, None)
        self.require(1 <= len(self.planes) <= 1 + _MAX_MODES, "number of modes")
        self.require(min(self.planes.shape[1:]) >= 2, "planes")

    @classmethod
    def learn(cls, masks: list[Floats], upright_bonus: float) -> "Eigenshapes":
        """Align the masks to the one of median area, and decompose their distance functions."""
        typical = np.pad(sorted(masks, key=np.sum)[len(masks) // 2], _REACH)
        target = Target(typical, np.ones_like(typical), upright_bonus)
        distances = []
        for mask in masks:
            framed = np.pad(mask, 1)
            aligned = moved(framed, inverted(target.fit(framed)[0]), typical.shape)
            distances.append(redistance(0.5 - aligned, _REACH))
        mean = np.mean(distances, axis=0)
        deviations = np.array(distances) - mean
        _, mixes = np.linalg.eigh(np.einsum("imn,jmn->ij", deviations, deviations, dtype=float))
        leading = mixes[:, :0:-1][:, :_MAX_MODES] / np.sqrt(len(masks))
        modes = np.einsum("ik,imn->kmn", leading, deviations)
        return cls(np.array([mean, *modes], np.float32))

    def fit(self, target: Target) -> Floats:
        """The level set, of this family, closest to a belief: Gauss-Newton on pose and modes."""
        pose = inverted(target.fit(probability(-self.planes[0]))[0])
        belief, known, center = target.belief, target.known, target.center
        weights = np.zeros(len(self.planes) - 1)
        offsets = positions(pose_between(center, (0, 0), np.eye(2) / _RADIUS), belief.shape)
        stiffness = np.r_[np.ones(len(weights)), np.full(6, _POSE_DAMPING)]
        for _ in range(_NUM_STEPS):
            shape = self._shape(weights)
            where = positions(pose, belief.shape)
            near = np.abs(warp(shape[None], where)[0]) < 3 * _SOFTNESS
            planes = np.array([shape, *filters.slopes(shape), *self.planes[1:]])
            value, down, across, *modes = warp(planes, where[:, near][:, None])[:, 0]
            levers = (*offsets[:, near], 1)
            changes = [*modes, *(slope * lever for slope in (down, across) for lever in levers)]
            inside = probability(-value / _SOFTNESS)
            jacobian = np.array(changes) * (known[near] * inside * (inside - 1) / _SOFTNESS)
            normal = np.einsum("in,jn->ij", jacobian, jacobian) + np.diag(stiffness)
            pull = np.einsum("in,n->i", jacobian, belief[near] - inside).astype(float)
            pull[:-6] -= weights  # Each mode's weight has a unit normal prior.
            step = np.linalg.solve(normal, pull)
            weights += step[:-6]
            move = step[-6:].reshape(2, 3)
            pose += pose_between(center, move[:, 2], move[:, :2] / _RADIUS)
        return moved(self._shape(weights), pose, belief.shape)

    def _shape(self, weights: Doubles) -> Floats:
        factors = np.append(1, weights).astype(np.float32)
        return np.asarray(np.einsum("k,kmn->mn", factors, self.planes))

"""The search for the affine pose at which a shape covers the most evidence."""

import numpy as np

from varseg._backend.jit import kernel
from varseg._backend.scalar import f32
from varseg._core import filters
from varseg._core.types import Array, Doubles, Floats
from varseg._levelset.warping import bilinear, cell, pose_between, rotation

_NUM_POINTS = 300
_TURNS = np.array(
    [rotation(angle) * (1, side) for side in (1, -1) for angle in np.arange(24) * np.pi / 12]
)
_NUM_CLIMBERS = 3
_STEP_SIZES = 0.12, 0.12, 0.08, 0.08, 0.06, 0.04, 0.04, 0.03, 0.02, 0.02, 0.01
_STRAIN_COST = 1.5

# A move is [change of matrix | shift], in the shape's own axes and in units of its radius.
_AXES = np.array(
    [
        [[0, 0, 1], [0, 0, 0]],
        [[0, 0, 0], [0, 0, 1]],
        [[0, -1, 0], [1, 0, 0]],
        [[1, 0, 0], [0, 1, 0]],
        [[1, 0, 0], [0, -1, 0]],
        [[0, 1, 0], [1, 0, 0]],
    ]
)
_MOVES = np.concatenate([np.zeros((1, 2, 3)), _AXES, -_AXES])


def moments(region: Floats) -> tuple[Doubles, float]:
    """The centroid and the area."""
    area = float(region.sum()) + 1e-6
    sums = [(region.sum(axis=1 - axis) * np.arange(region.shape[axis])).sum() for axis in (0, 1)]
    return np.array(sums) / area, area


class Target:
    """A belief to which shapes are fitted. Beyond the frame, nothing counts for or against."""

    def __init__(
        self, belief: Floats, known: Floats, upright_bonus: float, strain_cost: float = _STRAIN_COST
    ) -> None:
        self.belief, self.known = belief, known
        self.center, self.area = moments(belief)
        self.field = np.pad(filters.smooth((2 * belief - 1) * known), 1)
        self.strain_cost = strain_cost
        self.upright_bonus = upright_bonus
        """Added to the score of the pose that starts neither turned nor mirrored."""

    @property
    def best_score(self) -> float:
        """That of a shape which fits exactly."""
        return float(self.field.clip(0).sum() / self.area)

    def fit(self, shape: Floats) -> tuple[Doubles, float]:
        """The pose from the shape's plane to the belief's, and its score."""
        center, area = moments(shape)
        radius, stride = np.sqrt(area / np.pi), max(1, round(np.sqrt(area / _NUM_POINTS)))
        inside = np.argwhere(shape[::stride, ::stride] >= shape.max() / 2) * stride
        points = ((inside - center) / radius).astype(np.float32)
        poses = np.empty((len(_TURNS), 2, 3))
        poses[..., :2], poses[..., 2] = np.sqrt(self.area / np.pi) * _TURNS, self.center + 1
        bonus = self.upright_bonus * (np.arange(len(poses)) == 0)
        scores = self._scores(points, poses) + bonus
        chosen = np.argsort(-scores, kind="stable")[:_NUM_CLIMBERS]
        poses, scores = self._climb(points, poses[chosen])
        best = (scores + bonus[chosen]).argmax()
        return pose_between(center, poses[best, :, 2] - 1, poses[best, :, :2] / radius), float(
            scores[best]
        )

    def _climb(self, points: Floats, poses: Doubles) -> tuple[Doubles, Array]:
        each = np.arange(len(poses))
        for size in _STEP_SIZES:
            trials = poses[:, None] + poses[:, None, :, :2] @ (size * _MOVES)
            scores = self._scores(points, trials.reshape(-1, 2, 3)).reshape(len(poses), -1)
            poses = trials[each, scores.argmax(axis=1)]
        return poses, scores.max(axis=1)

    def _scores(self, points: Floats, poses: Doubles) -> Floats:
        scores = np.empty(len(poses), np.float32)
        _cover(
            self.field,
            points,
            poses.astype(np.float32),
            f32(np.pi / self.area),
            f32(self.strain_cost),
            scores,
        )
        return scores


@kernel
def _cover(
    field: Floats, points: Floats, poses: Floats, scale: f32, cost: f32, scores: Floats
) -> None:
    """score = scale |det A| (mean of the field at A point + shift) - cost strain(A).

    The strain, |A|^2 / (2 |det A|) - 1, is zero for a similarity.
    """
    for k in range(len(poses)):
        a, b, c, d = poses[k, 0, 0], poses[k, 0, 1], poses[k, 1, 0], poses[k, 1, 1]
        total = f32(0)
        for n in range(len(points)):
            row, down = cell(a * points[n, 0] + b * points[n, 1] + poses[k, 0, 2], field.shape[0])
            col, across = cell(c * points[n, 0] + d * points[n, 1] + poses[k, 1, 2], field.shape[1])
            total += bilinear(field, row, down, col, across)
        size = abs(a * d - b * c) + f32(1e-12)
        strain = (a * a + b * b + c * c + d * d) / (size + size) - f32(1)
        scores[k] = scale * size * total / f32(max(len(points), 1)) - cost * strain

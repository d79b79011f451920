"""Where the object may be: the caller's box, point and limits, in physical units."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from varseg._backend.jit import kernel
from varseg._core import checks
from varseg._core.scene import Scene
from varseg._core.types import Doubles, Pair
from varseg._field.direct.poses import matrix_root

_SMALLEST_RADIUS = 1.5  # Pixels.
_TIGHT = 0.03  # A margin that counts as none, as a share of the object's extent.
_LOOSEST = 2.2  # A box is at most twice the object, whose visible part may be a little less.
_EXCESS_COST = 40.0


@dataclass(frozen=True)
class Limits:
    """On the radius of the circle of equal area, and on major over minor axis."""

    min_radius: float | None = None
    max_radius: float | None = None
    max_elongation: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None:
                checks.positive(value, name)
        if (self.min_radius or 0) > (self.max_radius or math.inf):
            raise ValueError("`min_radius` is greater than `max_radius`.")
        if (self.max_elongation or 1) < 1:
            raise ValueError("`max_elongation` is major over minor axis, so it must be at least 1.")

    def scaled(self, factor: float) -> "Limits":
        low, high = (radius and radius * factor for radius in (self.min_radius, self.max_radius))
        return Limits(low, high, self.max_elongation)


@dataclass(frozen=True, eq=False)
class Bounds:
    box: Doubles
    """[[top, left], [bottom, right]], or empty."""
    walls: Doubles
    """As `box`, but infinite where the object may pass: with no box, or on the frame's edge."""
    frame: Doubles
    point: Doubles
    """(row, col), or empty."""
    radii: Pair
    max_elongation: float

    @classmethod
    def of(cls, scene: Scene, limits: Limits) -> "Bounds":
        spacing, whole = np.array(scene.spacing), (0, 0, *scene.shape)
        frame, box = ((np.reshape(b, (2, 2)) - 0.5) * spacing for b in (whole, scene.bounds))
        walls = np.where(box == frame, [[-np.inf], [np.inf]], box)
        smallest = limits.min_radius or min(
            _SMALLEST_RADIUS * spacing.min(), limits.max_radius or np.inf
        )
        largest = limits.max_radius or max(0.6 * (box[1] - box[0]).max(), smallest)
        return cls(
            box=box[:0] if scene.box is None else box,
            walls=walls,
            frame=frame,
            point=np.empty(0) if scene.point is None else spacing * scene.point,
            radii=(float(smallest), float(largest)),
            max_elongation=limits.max_elongation or 10.0,
        )

    @property
    def frame_size(self) -> float:
        return math.sqrt(np.prod(self.frame[1] - self.frame[0]))

    def lattice(self) -> Doubles:
        """Starting poses that cover what the box allows."""
        half = (self.box[1] - self.box[0]) / 2
        return _stretched(_LATTICE, self.box[0] + half, half)

    def confine(self, poses: Doubles) -> Doubles:
        """Move poses the least into the box and the limits."""
        return _confined(poses, self.walls, self.radii, self.max_elongation)

    def log_likelihood(self, poses: Doubles) -> Doubles:
        """How well each pose explains the prompts: minus infinity if it contradicts them."""
        result = _frame_likelihoods(poses, self.frame)
        if len(self.box):
            _add_box_likelihoods(poses, self.box, self.walls, result)
        if len(self.point):
            _add_point_likelihoods(poses, self.point, result)
        return result


def _unit_lattice() -> Doubles:
    """In the box from -1 to 1: (row, col, half height, half width, shear)."""
    starts = [(0.0, 0.0, fill, fill, shear) for fill in (0.95, 0.75, 0.56) for shear in _SHEARS]
    for fill, row, col in product((0.75, 0.56), (-1, 0, 1), (-1, 0, 1)):
        if (row, col) != (0, 0):
            starts.append((0.7 * row * (1 - fill), 0.7 * col * (1 - fill), fill, fill, 0.0))
    starts += [(0.0, 0.0, 0.9, 0.62, 0.0), (0.0, 0.0, 0.62, 0.9, 0.0)]
    return np.array(starts)


_SHEARS = 0.0, -0.5, 0.5, -0.85, 0.85
_LATTICE = _unit_lattice()


@kernel
def _stretched(starts: Doubles, center: Doubles, half: Doubles) -> Doubles:
    poses = np.empty_like(starts)
    for index in range(len(starts)):
        start, pose = starts[index], poses[index]
        down, across = start[2] * half[0], start[3] * half[1]
        pose[0], pose[1] = center[0] + start[0] * half[0], center[1] + start[1] * half[1]
        pose[2], pose[3], pose[4] = matrix_root(down**2, start[4] * down * across, across**2)
    return poses


@kernel
def _confined(poses: Doubles, walls: Doubles, radii: Pair, max_elongation: float) -> Doubles:
    result, squeeze = poses.copy(), np.empty(2)
    for index in range(len(poses)):
        pose = result[index]
        a, b, d = pose[2], pose[3], pose[4]
        for axis in range(2):
            half = math.hypot(pose[2 + 2 * axis], b)
            low = min(max(pose[axis] - half, walls[0, axis]), walls[1, axis] - 0.2 * half)
            high = max(min(pose[axis] + half, walls[1, axis]), low + 0.2 * half)
            pose[axis], squeeze[axis] = (low + high) / 2, (high - low) / (2 * half)
        a, b, d = matrix_root(
            (a * a + b * b) * squeeze[0] ** 2,
            b * (a + d) * squeeze[0] * squeeze[1],
            (b * b + d * d) * squeeze[1] ** 2,
        )
        mean, gap = (a + d) / 2, math.hypot((a - d) / 2, b)
        rounder = min(1.0, mean * (max_elongation - 1) / (max_elongation + 1) / (gap + 1e-300))
        a, b, d = mean + rounder * (a - mean), rounder * b, mean + rounder * (d - mean)
        radius = math.sqrt(a * d - b * b)
        scale = min(max(radius, radii[0]), radii[1]) / radius
        pose[2], pose[3], pose[4] = scale * a, scale * b, scale * d
    return result


@kernel
def _frame_likelihoods(poses: Doubles, frame: Doubles) -> Doubles:
    result = np.empty(len(poses))
    for index in range(len(poses)):
        row, col = poses[index, 0], poses[index, 1]
        within = frame[0, 0] <= row <= frame[1, 0] and frame[0, 1] <= col <= frame[1, 1]
        result[index] = 0 if within else -np.inf
    return result


@kernel
def _add_box_likelihoods(poses: Doubles, box: Doubles, walls: Doubles, result: Doubles) -> None:
    """A user draws margins that are uniform up to a slack of their own.

    Each side that the frame does not cut then has the likelihood 1 / slack, and the likeliest
    slack is the widest margin.
    """
    for index in range(len(poses)):
        pose, widest, sides, excess = poses[index], 0.0, 0, 0.0
        for axis in range(2):
            extent = 2 * math.hypot(pose[2 + 2 * axis], pose[3])
            reach = max(pose[axis] - box[0, axis], box[1, axis] - pose[axis])
            widest = max(widest, reach / extent - 0.5)
            excess = max(excess, math.log((box[1, axis] - box[0, axis]) / (_LOOSEST * extent)))
            sides += math.isfinite(walls[0, axis]) + math.isfinite(walls[1, axis])
        result[index] -= max(sides - 1, 1) * math.log1p(widest / _TIGHT) + _EXCESS_COST * excess


@kernel
def _add_point_likelihoods(poses: Doubles, point: Doubles, result: Doubles) -> None:
    """A user clicks inside the object, more often near its centre."""
    for index in range(len(poses)):
        row, col, a, b, d = poses[index]
        down, across, area = point[0] - row, point[1] - col, a * d - b * b
        radius = math.hypot(d * down - b * across, a * across - b * down) / area
        result[index] -= np.inf if radius > 1.1 else math.log(area) + 2 * radius**2

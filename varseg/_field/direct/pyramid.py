"""A window of the image at whichever resolutions the search asks for."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from varseg._backend.device import beside, portable, to_host
from varseg._backend.jit import helper, kernel
from varseg._backend.scalar import f32
from varseg._backend.warps import lanes
from varseg._core.grid import Grid
from varseg._core.scene import Scene, clipped
from varseg._core.types import Array, Box, Doubles, Floats, Pair
from varseg._field.direct.poses import radius_of

_MIN_KNOWN_SHARE = 0.3


class Level(NamedTuple):
    grid: Grid
    planes: Floats
    """(channels, m, n), NaN where unknown."""
    frame: tuple[float, float, float]
    """The physical position of pixel (0, 0), and the pixel size."""


@dataclass(eq=False)
class Pyramid:
    """Levels half an octave apart, each made on first use. Level 0 has the image's own pixels."""

    scene: Scene
    window: Box
    projection: Floats | None = None
    """(planes, channels): mixes the image's channels into the planes that are searched."""
    centred: bool = True
    """As in `Scene.read`."""
    _sampled: dict[int, tuple[Grid, Floats, Floats | None]] = field(default_factory=dict)
    _levels: dict[int, Level] = field(default_factory=dict)

    def projected(self, projection: Floats | None) -> "Pyramid":
        """The same window through another projection, starting from the pixels already read."""
        return Pyramid(self.scene, self.window, projection, self.centred, dict(self._sampled))

    def around(self, poses: Doubles, reach: float) -> "Pyramid":
        """A pyramid on just the poses, enlarged by `reach`, so that fine levels stay small."""
        window = clipped(_pixels_around(poses, reach, self.scene.spacing), self.scene.shape)
        return Pyramid(self.scene, window, self.projection, self.centred)

    def prepare(self, pixel_size: float) -> None:
        """Read the image once, at the finest size that will be needed."""
        self._sample(self.index(pixel_size))

    def index(self, pixel_size: float) -> int:
        return _level_index(pixel_size / min(self.scene.spacing))

    def pixel_size(self, index: int) -> float:
        return min(self.scene.spacing) * math.sqrt(2.0**index)

    def level(self, index: int) -> Level:
        if index not in self._levels:
            grid, planes, weight = self._sample(index)
            if self.projection is not None:
                planes = np.einsum("pc,cij->pij", beside(self.projection, planes), planes)
            if weight is not None:
                planes = np.where(weight < _MIN_KNOWN_SHARE, np.float32(np.nan), planes)
            (row, col), (down, across) = grid.origin, self.scene.spacing
            frame = row * down, col * across, self.pixel_size(index)
            self._levels[index] = Level(grid, planes, frame)
        return self._levels[index]

    def unwrap(
        self, poses: Doubles, rings: Floats, directions: Floats, resolution: float
    ) -> tuple[Floats, Floats]:
        """Sample (poses, planes, rings, rays) from levels whose pixels span `resolution` radii.

        Also returns, per pose, how many times coarser than asked the image itself is (at least 1).
        """
        samples, blur = self.unwrap_on_device(poses, rings, directions, resolution)
        return to_host(samples), blur

    def unwrap_on_device(
        self, poses: Doubles, rings: Floats, directions: Floats, resolution: float
    ) -> tuple[Floats, Floats]:
        """As `unwrap`, but the samples stay on the image's device."""
        indices, blur = _choose_levels(poses, resolution, self.scene.spacing)
        count = self.scene.num_channels if self.projection is None else len(self.projection)
        shape = len(poses), count, len(rings), directions.shape[1]
        samples = np.empty(shape, np.float32, like=self.scene.pixels)
        for index in sorted(set(indices.tolist())):
            _, planes, frame = self.level(index)
            _unwrap(planes, frame, poses, indices, index, rings, directions, samples)
        return samples, blur

    def _sample(self, index: int) -> tuple[Grid, Floats, Floats | None]:
        if index not in self._sampled:
            grid = Grid.covering(self.window, self.scene.spacing, self.pixel_size(index))
            # A source an octave finer or more adds little blur of its own.
            finer = [other for other in self._sampled if other < index]
            nearest = max((k for k in finer if k <= index - 2), default=min(finer, default=None))
            if nearest is None:
                self._sampled[index] = grid, *self.scene.averaged(grid, centred=self.centred)
            else:
                source, planes, share = self._sampled[nearest]
                reduce = grid.relative_to(source).resample_planes
                reduced_share = None if share is None else reduce(share[None])[0]
                self._sampled[index] = grid, reduce(planes), reduced_share
        return self._sampled[index]


@kernel
def _level_index(pixels: float) -> int:
    return round(2 * math.log2(max(pixels, 1.0)))


@kernel
def _choose_levels(poses: Doubles, resolution: float, spacing: Pair) -> tuple[Array, Floats]:
    indices, blur = np.empty(len(poses), np.int64), np.empty(len(poses), np.float32)
    for index in range(len(poses)):
        wanted = resolution * radius_of(poses[index])
        indices[index] = _level_index(wanted / min(spacing[0], spacing[1]))
        blur[index] = max(max(spacing[0], spacing[1]) / wanted, 1.0)
    return indices, blur


@kernel
def _pixels_around(poses: Doubles, reach: float, spacing: Pair) -> Box:
    top = left = np.inf
    bottom = right = -np.inf
    for index in range(len(poses)):
        row, col, a, b, d = poses[index]
        down, across = reach * math.hypot(a, b), reach * math.hypot(b, d)
        top, bottom = min(top, (row - down) / spacing[0]), max(bottom, (row + down) / spacing[0])
        left, right = (
            min(left, (col - across) / spacing[1]),
            max(right, (col + across) / spacing[1]),
        )
    return math.floor(top) - 1, math.floor(left) - 1, math.ceil(bottom) + 2, math.ceil(right) + 2


@portable
@kernel
def _unwrap(
    planes: Floats,
    frame: tuple[float, float, float],
    poses: Doubles,
    levels: Array,
    level: int,
    rings: Floats,
    directions: Floats,
    samples: Floats,
) -> None:
    """`unwrap_pose` for the poses on this level."""
    channels, rows, cols = planes.shape
    flat, count = planes.reshape(channels, rows * cols), directions.shape[1]
    scratch = np.empty(count, np.uint32), np.empty(count, np.float32), np.empty(count, np.float32)
    for index in range(len(poses)):
        if levels[index] == level:
            pose, out = poses[index], samples[index]
            unwrap_pose(flat, (rows, cols), frame, pose, rings, directions, scratch, out)


@helper
def unwrap_pose(
    flat: Floats,
    shape: tuple[int, int],
    frame: tuple[float, float, float],
    pose: Doubles,
    rings: Floats,
    directions: Floats,
    scratch: tuple[Array, Floats, Floats],
    samples: Floats,
) -> None:
    """samples[c, r, t] = plane c at centre + rings[r] A directions[t]; NaN off the plane."""
    corner, down, across = scratch
    last_row, last_col, size = f32(shape[0] - 1), f32(shape[1] - 1), frame[2]
    row, col = f32((pose[0] - frame[0]) / size), f32((pose[1] - frame[1]) / size)
    width, one = np.uint32(shape[1]), np.uint32(1)
    for ring in range(len(rings)):
        scale = rings[ring] / size
        a, b, d = f32(pose[2] * scale), f32(pose[3] * scale), f32(pose[4] * scale)
        for t in lanes(len(corner)):
            r = row + a * directions[0, t] + b * directions[1, t]
            c = col + b * directions[0, t] + d * directions[1, t]
            near_r, near_c = min(max(r, f32(0)), last_row), min(max(c, f32(0)), last_col)
            top = min(np.floor(near_r), last_row - f32(1))
            left = min(np.floor(near_c), last_col - f32(1))
            within = max(abs(r - near_r), abs(c - near_c)) <= f32(0.5)
            corner[t] = np.uint32(np.int32(top) * np.int32(shape[1]) + np.int32(left))
            down[t], across[t] = near_r - top, near_c - left if within else f32(np.nan)
        for channel in range(len(flat)):
            plane, out = flat[channel], samples[channel, ring]
            for t in lanes(len(corner)):
                at = corner[t]
                upper = plane[at] + across[t] * (plane[at + one] - plane[at])
                at += width
                lower = plane[at] + across[t] * (plane[at + one] - plane[at])
                out[t] = upper + down[t] * (lower - upper)

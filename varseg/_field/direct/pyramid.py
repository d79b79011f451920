"""A window of the image at whichever resolutions the search asks for."""

import math
from dataclasses import dataclass, field

import numpy as np

from varseg._backend.jit import kernel
from varseg._backend.scalar import f32
from varseg._core.grid import Grid
from varseg._core.scene import Scene, clipped
from varseg._core.types import Array, Box, Doubles, Floats
from varseg._field.direct import poses as geometry

_MIN_KNOWN_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Level:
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
    _sampled: dict[int, tuple[Grid, Floats, Floats]] = field(default_factory=dict)
    _levels: dict[int, Level] = field(default_factory=dict)

    def projected(self, projection: Floats | None) -> "Pyramid":
        """The same window through another projection, starting from the pixels already read."""
        return Pyramid(self.scene, self.window, projection, self.centred, dict(self._sampled))

    def around(self, poses: Doubles, reach: float) -> "Pyramid":
        """A pyramid on just the poses, enlarged by `reach`, so that fine levels stay small."""
        centers, half = poses[:, :2], reach * geometry.half_extents(poses)
        top, left = np.floor((centers - half).min(axis=0) / self.scene.spacing - 1).tolist()
        bottom, right = np.ceil((centers + half).max(axis=0) / self.scene.spacing + 2).tolist()
        window = clipped((int(top), int(left), int(bottom), int(right)), self.scene.shape)
        return Pyramid(self.scene, window, self.projection, self.centred)

    def prepare(self, pixel_size: float) -> None:
        """Read the image once, at the finest size that will be needed."""
        self._sample(int(self.index(pixel_size)))

    def index(self, pixel_sizes: Array | float) -> Array:
        ratio = np.maximum(pixel_sizes / min(self.scene.spacing), 1)
        indices: Array = np.rint(2 * np.log2(ratio)).astype(int)
        return indices

    def pixel_size(self, index: int) -> float:
        return min(self.scene.spacing) * math.sqrt(2.0**index)

    def level(self, index: int) -> Level:
        if index not in self._levels:
            grid, planes, weight = self._sample(index)
            if self.projection is not None:
                planes = np.einsum("pc,cij->pij", self.projection, planes)
            if weight.min() < _MIN_KNOWN_SHARE:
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
        wanted = resolution * geometry.radii(poses)
        indices = self.index(wanted)
        count = self.scene.num_channels if self.projection is None else len(self.projection)
        samples = np.empty((len(poses), count, len(rings), directions.shape[1]), np.float32)
        for index in sorted(set(indices.tolist())):
            level, chosen = self.level(index), np.flatnonzero(indices == index)
            _unwrap(level.planes, level.frame, poses, chosen, rings, directions, samples)
        return samples, np.maximum(max(self.scene.spacing) / wanted, 1, dtype=np.float32)

    def _sample(self, index: int) -> tuple[Grid, Floats, Floats]:
        if index not in self._sampled:
            grid = Grid.covering(self.window, self.scene.spacing, self.pixel_size(index))
            finer = [other for other in self._sampled if other < index]
            if finer:
                source, planes, weight = self._sampled[min(finer)]
                both = np.concatenate([planes, weight[None]])
                reduced = grid.relative_to(source).resample_planes(both)
                self._sampled[index] = grid, reduced[:-1], reduced[-1]
            else:
                self._sampled[index] = grid, *self.scene.sample(grid, centred=self.centred)
        return self._sampled[index]


@kernel
def _unwrap(
    planes: Floats,
    frame: tuple[float, float, float],
    poses: Doubles,
    chosen: Array,
    rings: Floats,
    directions: Floats,
    samples: Floats,
) -> None:
    """samples[p, c, r, t] = planes[c] at centre + rings[r] A directions[t]; NaN off the plane."""
    channels, rows, cols = planes.shape
    count = directions.shape[1]
    flat, width = planes.reshape(channels, rows * cols), np.uint32(cols)
    corner = np.empty(count, np.uint32)
    down, across = np.empty(count, np.float32), np.empty(count, np.float32)
    last_row, last_col, half = f32(rows - 1), f32(cols - 1), f32(0.5)
    for index in chosen:
        pose, size = poses[index], frame[2]
        row, col = f32((pose[0] - frame[0]) / size), f32((pose[1] - frame[1]) / size)
        for ring in range(len(rings)):
            scale = rings[ring] / size
            a, b, d = f32(pose[2] * scale), f32(pose[3] * scale), f32(pose[4] * scale)
            for t in range(count):
                r = row + a * directions[0, t] + b * directions[1, t]
                c = col + b * directions[0, t] + d * directions[1, t]
                near_r, near_c = min(max(r, f32(0)), last_row), min(max(c, f32(0)), last_col)
                top = min(np.floor(near_r), last_row - f32(1))
                left = min(np.floor(near_c), last_col - f32(1))
                within = max(abs(r - near_r), abs(c - near_c)) <= half
                corner[t] = np.int32(top) * np.int32(cols) + np.int32(left)
                down[t], across[t] = near_r - top, near_c - left if within else f32(np.nan)
            for channel in range(channels):
                plane, out, one = flat[channel], samples[index, channel, ring], np.uint32(1)
                for t in range(count):
                    at = corner[t]
                    upper = plane[at] + across[t] * (plane[at + one] - plane[at])
                    at += width
                    lower = plane[at] + across[t] * (plane[at + one] - plane[at])
                    out[t] = upper + down[t] * (lower - upper)

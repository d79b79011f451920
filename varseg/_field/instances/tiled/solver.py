"""Solving each tile with the whole image's size, polarity and contrast."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from varseg._core.scene import Scene
from varseg._core.types import Array, Box, Doubles, Pair
from varseg._field.instances.extent import Extent
from varseg._field.instances.levels import Levels
from varseg._field.instances.looks import Look, best_look
from varseg._field.instances.model import InstanceModel
from varseg._field.instances.result import InstancesResult
from varseg._field.instances.solver import described, label_image, partition, touching_border
from varseg._field.instances.tiled.census import Reader, halo_of, measured_levels, surveyed
from varseg._field.instances.tiled.stitching import Piece, packed, seams_of, stitched
from varseg._field.instances.tiled.tiles import Tiling

_REACH = 12.0  # In radii: the background's filters, and an object on the core's edge.
_LARGEST_TILE = 2**26  # In pixels.


def find_tiled_instances(
    tiling: Tiling, read: Reader, model: InstanceModel, points: Doubles | None, spacing: Pair
) -> InstancesResult:
    """Solve in the units of the tiling and the model, and measure in those of `spacing`."""
    points = None if points is None else points - tiling.window[:2]
    survey, noise = surveyed(tiling, read)

    def look(model: InstanceModel, sign: int, radius: float) -> Look:
        halo = object_halo(tiling, radius)
        levels = None if read.is_probability else measured_levels(tiling, read, sign, radius, halo)
        # Only stitching knows an object's whole area. Any `min_area` still waives the relative one.
        lenient = replace(model, min_area=None if model.min_area is None else 0, max_area=None)
        solver = _TileSolver(read, noise, lenient, sign, radius, levels, tiling.window[:2])
        pieces = tiling.run(
            (partial(solver.solve, tiling.blocks(extent.core), *_within(extent, points)), extent)
            for extent in tiling.extents(halo)
        )
        return stitched(pieces, tiling, model, spacing)

    return best_look(look, survey, model)


def object_halo(tiling: Tiling, radius: float) -> tuple[int, int]:
    """How far a tile must see for objects of this physical radius, if it then fits in memory."""
    halo = halo_of(tiling, _REACH * radius)
    if max(_area(extent.window) for extent in tiling.extents(halo)) > _LARGEST_TILE:
        raise ValueError(
            f"Objects with a radius of {radius / math.sqrt(math.prod(tiling.spacing)):.0f} pixels "
            "are too large for tiles. If they are smaller, pass `radius`; else reduce the image."
        )
    return halo


@dataclass(frozen=True, eq=False)
class _TileSolver:
    read: Reader
    noise: Pair
    model: InstanceModel
    sign: int
    radius: float
    levels: Levels | None
    corner: Pair

    def solve(
        self, blocks: list[Box], points: Doubles | None, ranks: Array, scene: Scene, extent: Extent
    ) -> Piece:
        plane = replace(self.read(scene, extent), grain=self.noise[0], noise=self.noise[1])
        found = partition(plane, self.model, self.sign, self.radius, points, self.levels)
        labels, kept, _ = label_image(plane, found, self.model)
        corner = self.corner[0] + extent.window[0], self.corner[1] + extent.window[1]
        ellipses, agreement = described(found, kept, corner)
        areas = np.bincount(extent.own(labels).ravel(), minlength=len(kept) + 1)
        areas[0] = 0
        return Piece(
            blocks=packed(labels, extent, blocks),
            seams=packed(labels, extent, seams_of(extent)),
            areas=areas,
            ellipses={label: ellipses[label - 1] for label in np.flatnonzero(areas).tolist()},
            confidence=np.array([0, *(ellipse.confidence for ellipse in ellipses)]),
            agreement=np.append(0, agreement),
            cut=touching_border(labels, len(areas), extent),
            points=np.append(ranks, -1)[np.append(-1, found.points[kept])],
        )


def _within(extent: Extent, points: Doubles | None) -> tuple[Doubles | None, Array]:
    """The points that a tile sees, from its own corner, and their indices among all."""
    if points is None:
        return None, np.zeros(0, int)
    bounds = np.array(extent.window) - 0.5
    seen = np.flatnonzero(((points >= bounds[:2]) & (points <= bounds[2:])).all(axis=1))
    return points[seen] - extent.window[:2], seen


def _area(box: Box) -> int:
    return (box[2] - box[0]) * (box[3] - box[1])

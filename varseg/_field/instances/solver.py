"""Finding every object: threshold, cut into basins, merge by ellipse fit, and drop the debris."""

import math
from dataclasses import dataclass, replace

import numpy as np

from varseg._core.ellipse import Ellipse
from varseg._core.scene import Scene, pasted
from varseg._core.types import Array, Doubles, Mask, Pair
from varseg._field.instances import basins, outlines
from varseg._field.instances.ellipses import fit_regions
from varseg._field.instances.extent import Extent
from varseg._field.instances.foreground import Foreground, find_foreground
from varseg._field.instances.levels import Levels
from varseg._field.instances.looks import Look, best_look
from varseg._field.instances.merging import merge
from varseg._field.instances.model import InstanceModel
from varseg._field.instances.plane import Plane
from varseg._field.instances.regions import Edges, Members, find_borders
from varseg._field.instances.result import Instance, InstancesResult
from varseg._field.instances.survey import Survey

_SIGNIFICANCE = 10.0  # Standard deviations of the noise, summed over a region.
_FEWEST_PIXELS = 7
_VAST, _SOFT = 0.2, 1.7  # A region this large in the frame, with so soft an edge, is lighting.
_PRIOR_EDGES = 4.0  # A region with few edges is judged by its brightness instead.
_POINT_CONTRAST = 0.6  # Points vouch for dim objects, so `min_contrast` is scaled by this.


@dataclass(frozen=True, eq=False)
class Partition:
    """Objects on the working grid. Arrays by label start with the background."""

    labels: Array
    foreground: Foreground
    strength: Doubles
    """By label: the mean steepness of the edge, which is about 1 or more if it is clear."""
    points: Array
    """By label: the index of the point that chose it, or else -1."""


def partition(
    plane: Plane,
    model: InstanceModel,
    sign: int,
    radius: float,
    points: Doubles | None = None,
    levels: Levels | None = None,
) -> Partition:
    """Part a plane into objects: those that hold `points`, in their order, or else all."""
    if points is not None:
        model = replace(model, min_contrast=_POINT_CONTRAST * model.min_contrast)
    foreground = find_foreground(plane, sign, radius, model, levels)
    depth = basins.depth_map(foreground)
    labels, count = basins.find_basins(foreground, depth)
    homes = np.zeros(0, int)
    if points is not None:
        on_grid = foreground.grid.from_image(points)
        count, homes = basins.plant(labels, count, on_grid, foreground.radius)
    pointed = np.zeros(count + 1, bool)
    pointed[homes] = True

    body, borders = Members.of(labels, count + 1), find_borders(labels, count + 1, foreground)
    names = merge(labels, body, borders, depth, foreground, model.cohesion, pointed)
    body, edges = body.renamed(names), borders[0].renamed(names)
    labels.put(body.pixels, body.owners)
    strength, salient = _judge(body, edges, foreground, model)
    if not plane.is_probability:
        outlines.tighten(labels, body, edges, depth, foreground)

    kept = np.flatnonzero(salient) if points is None else names[homes[homes > 0]]
    labels.put(body.pixels, _numbering(kept, body.count)[labels.take(body.pixels)])
    chosen_by = np.full(len(kept), -1) if points is None else np.flatnonzero(homes)
    return Partition(labels, foreground, np.append(0, strength[kept]), np.append(-1, chosen_by))


def label_image(plane: Plane, found: Partition, model: InstanceModel) -> tuple[Array, Array, Array]:
    """Labels on the plane's pixels within the model's limits, their former numbers and areas."""
    count = len(found.strength)
    labels = outlines.drawn(found.labels, found.foreground, plane.values.shape)
    counts = np.bincount(labels[labels > 0], minlength=count)
    kept = np.flatnonzero(model.allows(counts * math.prod(plane.spacing)))
    if len(kept) < count - 1:
        labels = _numbering(kept, count)[labels]
    return labels, kept, counts[kept]


def find_instances(
    scene: Scene, plane: Plane, model: InstanceModel, points: Doubles | None
) -> InstancesResult:
    """Solve for a plane that covers the scene's window, and measure in the scene's units."""
    points = None if points is None else points - scene.window()[:2]

    def look(model: InstanceModel, sign: int, radius: float) -> Look:
        found = partition(plane, model, sign, radius, points)
        labels, kept, counts = label_image(plane, found, model)
        ellipses, agreement = described(found, kept, scene.window()[:2])
        cut = touching_border(labels, len(kept) + 1, plane.extent)[1:]
        labels = pasted(labels, scene.window(), scene.shape)
        return InstancesResult.of(labels, ellipses, counts, cut, scene.spacing), agreement

    return best_look(look, Survey.of(plane), model)


def described(found: Partition, kept: Array, corner: Pair) -> tuple[list[Instance], Doubles]:
    """The ellipses of the `kept` labels, and the share of each one's edges that lies on it."""
    count, grid = len(found.strength), found.foreground.grid
    edges, _ = find_borders(found.labels, count, found.foreground)
    poses, agreement, shown = fit_regions(Members.of(found.labels, count), edges, grid.shape[1])
    confidences = agreement * np.sqrt(shown) * np.tanh(2 * found.strength.clip(0))

    centers = grid.to_image(poses[kept, :2]) + corner
    (down, across), (a, b, d) = grid.step, poses[kept, 2:].T / 2
    moments = (a * a + b * b) * down**2, b * (a + d) * down * across, (b * b + d * d) * across**2
    shapes = map(Ellipse.from_moments, centers.tolist(), np.transpose(moments).tolist())
    ellipses = [
        Instance(shape.center, shape.semi_axes, shape.orientation, confidence)
        for shape, confidence in zip(shapes, confidences[kept].tolist(), strict=True)
    ]
    return ellipses, agreement[kept]


def _judge(
    body: Members, edges: Edges, foreground: Foreground, model: InstanceModel
) -> tuple[Doubles, Mask]:
    """Each region's edge strength, and whether it is large and clear enough to be an object."""
    known = None if foreground.known is None else foreground.known.take(body.pixels)
    area = body.total(known)
    brightness = body.total(foreground.brightness.take(body.pixels)) / body.total().clip(1)
    steepness = edges.total(foreground.steepness.take(edges.pixels))
    strength = (steepness + _PRIOR_EDGES * brightness) / (edges.total() + _PRIOR_EDGES)
    # The caller's own limit on size replaces the relative one.
    size = np.minimum(area / (np.pi * foreground.radius**2), 1) if model.min_area is None else 1
    significant = brightness * np.sqrt(area) > _SIGNIFICANCE * foreground.noise
    lighting = (area > _VAST * foreground.frame_area) & (strength < _SOFT * brightness)
    salient = (size * strength > model.min_salience) & (area >= _FEWEST_PIXELS)
    return strength, salient & significant & ~lighting


def touching_border(labels: Array, count: int, extent: Extent) -> Mask:
    """By label, whether it reaches the frame of the whole within the core."""
    own, touching = extent.own(labels), np.zeros(count, bool)
    sides = own[0], own[:, 0], own[-1], own[:, -1]
    for side, edge, frame in zip(sides, extent.core, (0, 0, *extent.whole), strict=True):
        touching[side] |= edge == frame
    return touching


def _numbering(kept: Array, count: int) -> Array:
    """A table that takes the `kept` labels to 1, 2, ... and the others to 0."""
    table = np.zeros(count, np.int32)
    table[kept] = np.arange(1, len(kept) + 1)
    return table

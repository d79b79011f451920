"""Finding every object: threshold, cut into basins, merge by ellipse fit, and drop the debris."""

import math
from dataclasses import dataclass, replace

import numpy as np

from varseg._core.ellipse import Ellipse
from varseg._core.scene import Scene, pasted
from varseg._core.types import Array, Doubles, Mask
from varseg._field.instances import basins, outlines
from varseg._field.instances.ellipses import fit_regions
from varseg._field.instances.foreground import Foreground, find_foreground
from varseg._field.instances.merging import merge
from varseg._field.instances.model import InstanceModel
from varseg._field.instances.plane import Plane
from varseg._field.instances.regions import Edges, Members, find_borders
from varseg._field.instances.result import Instance
from varseg._field.instances.survey import survey

_SMALLEST = 0.12  # Of the typical area.
_CUT_ALLOWANCE = 2.0  # An object at the border may be this much larger than what shows.
_SIGNIFICANCE = 8.0  # Standard deviations of the noise, summed over a region.
_PRIOR_EDGES = 4.0  # A region with few edges is judged by its brightness instead.
_POINT_CONTRAST = 0.6  # Points vouch for dim objects, so `min_contrast` is scaled by this.


@dataclass(frozen=True, eq=False)
class Partition:
    """Objects on the working grid. Arrays by label start with the background."""

    labels: Array
    foreground: Foreground
    strength: Doubles
    """By label: the mean steepness of the edge, which is about 1 or more if it is clear."""


def partition(plane: Plane, model: InstanceModel, points: Doubles | None = None) -> Partition:
    """Part a plane into objects: those that hold `points`, in their order, or else all."""
    sign, radius = survey(plane, model.polarity)
    if points is not None:
        model = replace(model, min_contrast=_POINT_CONTRAST * model.min_contrast)
    foreground = find_foreground(plane, sign, model.radius or radius, model)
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
    strength, salient = _judge(body, edges, _touching_border(labels, body.count), foreground, model)
    if plane.noise is not None:
        outlines.tighten(labels, body, edges, depth, foreground)

    kept = np.flatnonzero(salient) if points is None else names[homes[homes > 0]]
    labels.put(body.pixels, _numbering(kept, body.count)[labels.take(body.pixels)])
    return Partition(labels, foreground, np.append(0, strength[kept]))


def label_image(plane: Plane, found: Partition, model: InstanceModel) -> tuple[Array, Array, Array]:
    """Labels on the plane's pixels within the model's limits, their former numbers and areas."""
    count = len(found.strength)
    labels = outlines.drawn(found.labels, found.foreground, plane.values.shape)
    counts = np.bincount(labels[labels > 0], minlength=count)
    areas = counts * math.prod(plane.spacing)
    allowed = (
        (counts > 0) & (areas >= (model.min_area or 0)) & (areas <= (model.max_area or np.inf))
    )
    kept = np.flatnonzero(allowed)
    if len(kept) < count - 1:
        labels = _numbering(kept, count)[labels]
    return labels, kept, counts[kept]


def find_instances(
    scene: Scene, plane: Plane, model: InstanceModel, points: Doubles | None
) -> tuple[Array, list[Instance], Array, Mask]:
    """The labels of the whole frame, and each one's ellipse, pixel count and border contact."""
    window = scene.window()
    found = partition(plane, model, None if points is None else points - window[:2])
    labels, kept, counts = label_image(plane, found, model)

    count, grid = len(found.strength), found.foreground.grid
    edges, _ = find_borders(found.labels, count, found.foreground)
    poses, support = fit_regions(Members.of(found.labels, count), edges, grid.shape[1])
    confidences = support * np.tanh(2 * found.strength.clip(0))
    centers = grid.to_image(poses[kept, :2]) + window[:2]
    (down, across), (a, b, d) = grid.step, poses[kept, 2:].T / 2
    moments = (a * a + b * b) * down**2, b * (a + d) * down * across, (b * b + d * d) * across**2
    shapes = map(Ellipse.from_moments, centers.tolist(), np.transpose(moments).tolist())
    ellipses = [
        Instance(shape.center, shape.semi_axes, shape.orientation, confidence)
        for shape, confidence in zip(shapes, confidences[kept].tolist(), strict=True)
    ]
    cut = _touching_border(labels, len(kept) + 1)[1:]
    return pasted(labels, window, scene.shape), ellipses, counts, cut


def _judge(
    body: Members, edges: Edges, cut: Mask, foreground: Foreground, model: InstanceModel
) -> tuple[Doubles, Mask]:
    """Each region's edge strength, and whether it is large and clear enough to be an object."""
    known = None if foreground.known is None else foreground.known.take(body.pixels)
    area = body.total(known)
    brightness = body.total(foreground.brightness.take(body.pixels)) / body.total().clip(1)
    steepness = edges.total(foreground.steepness.take(edges.pixels))
    strength = (steepness + _PRIOR_EDGES * brightness) / (edges.total() + _PRIOR_EDGES)
    size = area / (np.pi * foreground.radius**2) * np.where(cut, _CUT_ALLOWANCE, 1)
    salient = brightness * np.sqrt(area) > _SIGNIFICANCE * foreground.noise
    if model.min_area is None:
        salient &= (size > _SMALLEST) & (np.minimum(size, 1) * strength > model.min_salience)
    else:
        salient &= strength > model.min_salience
    return strength, salient


def _touching_border(labels: Array, count: int) -> Mask:
    touching = np.zeros(count, bool)
    touching[np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])] = True
    return touching


def _numbering(kept: Array, count: int) -> Array:
    """A table that takes the `kept` labels to 1, 2, ... and the others to 0."""
    table = np.zeros(count, np.int32)
    table[kept] = np.arange(1, len(kept) + 1)
    return table

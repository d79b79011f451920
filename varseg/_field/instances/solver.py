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
from varseg._field.instances.result import Instance, InstancesResult
from varseg._field.instances.survey import survey

_SIGNIFICANCE = 10.0  # Standard deviations of the noise, summed over a region.
_FEWEST_PIXELS = 7
_VAST, _SOFT = 0.2, 1.7  # A region this large in the frame, with so soft an edge, is lighting.
_PRIOR_EDGES = 4.0  # A region with few edges is judged by its brightness instead.
_POINT_CONTRAST = 0.6  # Points vouch for dim objects, so `min_contrast` is scaled by this.

# For second looks.
_DOUBTFUL, _CLEAR_LEAD = 0.48, 1.4  # A confidence, and a ratio of two.
_FEW = 5
_CONVINCING = 0.78
_CLUMP_RATIOS = 1.5, 2.4  # Of a clump's radius to its objects'.
_FINEST_RETRY = 4.0  # In pixels.
_EAGER = 0.7
_LEAST_KEPT = 0.85  # Of the first look's area.


@dataclass(frozen=True, eq=False)
class Partition:
    """Objects on the working grid. Arrays by label start with the background."""

    labels: Array
    foreground: Foreground
    sign: int
    """+1 if the objects are bright, and -1 if dark."""
    radius: float
    """Physical."""
    strength: Doubles
    """By label: the mean steepness of the edge, which is about 1 or more if it is clear."""


def partition(plane: Plane, model: InstanceModel, points: Doubles | None = None) -> Partition:
    """Part a plane into objects: those that hold `points`, in their order, or else all."""
    sign, surveyed = survey(plane, model.polarity)
    radius = model.radius or surveyed
    if points is not None:
        model = replace(model, min_contrast=_POINT_CONTRAST * model.min_contrast)
    foreground = find_foreground(plane, sign, radius, model)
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
    return Partition(labels, foreground, sign, radius, np.append(0, strength[kept]))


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
) -> InstancesResult:
    """Solve for a plane that covers the scene's window, and measure in the scene's units."""
    points = None if points is None else points - scene.window()[:2]
    found = partition(plane, model, points)
    result, agreement = _described(scene, plane, found, model)
    if model.polarity == "auto" and 0 < result.confidence < _DOUBTFUL:
        # In a crowded field the survey may take the gaps for the objects, but they are no ellipses.
        flipped = replace(model, polarity="dark" if found.sign > 0 else "bright")
        other, _ = _described(scene, plane, partition(plane, flipped, points), model)
        if other.confidence > _CLEAR_LEAD * result.confidence and _covers(other, result, 0.5):
            return other
    if model.radius is None and len(result.ellipses) <= _FEW and agreement < _CONVINCING:
        # Where the frame holds only a clump, the survey takes its size for the objects'. So look
        # closer and part more readily, but believe only a result that is all clean ellipses.
        for ratio in _CLUMP_RATIOS:
            radius = max(found.radius / ratio, _FINEST_RETRY * plane.pixel_size)
            eager = replace(model, radius=radius, cohesion=_EAGER * model.cohesion)
            closer, agreement = _described(scene, plane, partition(plane, eager, points), model)
            if agreement > _CONVINCING and _covers(closer, result, _LEAST_KEPT):
                return closer
    return result


def _covers(second: InstancesResult, first: InstancesResult, share: float) -> bool:
    return bool(np.count_nonzero(second.mask) > share * np.count_nonzero(first.mask))


def _described(
    scene: Scene, plane: Plane, found: Partition, model: InstanceModel
) -> tuple[InstancesResult, float]:
    """The result, and the least share of any object's edges that lies on its ellipse."""
    labels, kept, counts = label_image(plane, found, model)
    count, grid, window = len(found.strength), found.foreground.grid, scene.window()
    edges, _ = find_borders(found.labels, count, found.foreground)
    poses, agreement, shown = fit_regions(Members.of(found.labels, count), edges, grid.shape[1])
    confidences = agreement * np.sqrt(shown) * np.tanh(2 * found.strength.clip(0))

    centers = grid.to_image(poses[kept, :2]) + window[:2]
    (down, across), (a, b, d) = grid.step, poses[kept, 2:].T / 2
    moments = (a * a + b * b) * down**2, b * (a + d) * down * across, (b * b + d * d) * across**2
    shapes = map(Ellipse.from_moments, centers.tolist(), np.transpose(moments).tolist())
    ellipses = [
        Instance(shape.center, shape.semi_axes, shape.orientation, confidence)
        for shape, confidence in zip(shapes, confidences[kept].tolist(), strict=True)
    ]
    cut = _touching_border(labels, len(kept) + 1)[1:]
    labels = pasted(labels, window, scene.shape)
    result = InstancesResult.of(labels, ellipses, counts, cut, scene.spacing)
    return result, float(agreement[kept].min(initial=1))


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
    lighting = (area > _VAST * foreground.margin.size) & (strength < _SOFT * brightness)
    salient = (size * strength > model.min_salience) & (area >= _FEWEST_PIXELS)
    return strength, salient & significant & ~lighting


def _touching_border(labels: Array, count: int) -> Mask:
    touching = np.zeros(count, bool)
    touching[np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])] = True
    return touching


def _numbering(kept: Array, count: int) -> Array:
    """A table that takes the `kept` labels to 1, 2, ... and the others to 0."""
    table = np.zeros(count, np.int32)
    table[kept] = np.arange(1, len(kept) + 1)
    return table

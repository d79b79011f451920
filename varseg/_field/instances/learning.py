"""Learning an `InstanceModel`: measure what can be measured, and search for the rest."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import ndimage as ndi
from skimage import measure

from varseg._backend.threads import thread_map
from varseg._core.examples import Example
from varseg._core.matching import panoptic_quality
from varseg._core.types import Array
from varseg._field.instances.model import InstanceModel
from varseg._field.instances.plane import image_plane
from varseg._field.instances.solver import label_image, partition
from varseg._field.instances.survey import Survey

_SHRINKAGE = 0.05  # Of the colour covariance, towards a sphere.
_MAX_COLOR_SAMPLES = 50_000
_LUCK = 0.5  # Over the root of the number of objects: the gain that one of many trials gets free.
_CAUTION = 1.0  # Standard errors that are taken off a mean gain.
_SAME_SIZE = 1.5
_SWEEPS = 2
_CHOICES = {
    "edge_level": (0.3, 0.45, 0.6, 0.75, 0.9, 1.1),
    "min_contrast": (0.06, 0.12, 0.22, 0.35, 0.5),
    "cohesion": (0.7, 1.1, 1.5, 1.9, 2.4, 3.2),
    "min_salience": (0.1, 0.25, 0.45, 0.7),
}


def learn_instances(examples: list[Example]) -> InstanceModel:
    """Change one setting at a time, wherever that clearly helps to reproduce the examples."""
    examples = [replace(example, labels=_objects(example.labels)) for example in examples]
    if all(example.truth.all() for example in examples):
        raise ValueError("Every mask is full, so there is no background to learn from.")
    model = InstanceModel(examples[0].scene.num_channels)
    scores = _scores(model, examples)
    luck = _LUCK / math.sqrt(sum(example.labels.max() for example in examples))
    for change in _SWEEPS * _changes(examples):
        if any(getattr(model, name) != value for name, value in change.items()):
            candidate = replace(model, **change)
            gains = _scores(candidate, examples) - scores
            # Knowing the appearance spares a guess, so it need only do no harm.
            needed = -1e-3 if change.keys() == {"channel_weights", "polarity"} else luck
            if gains.mean() - _CAUTION * gains.std() / math.sqrt(len(gains)) > needed:
                model, scores = candidate, scores + gains
    return model


def _changes(examples: list[Example]) -> list[dict[str, Any]]:
    """The settings to try, in order: first those that the examples suggest."""
    appearance = {"channel_weights": _discriminant(examples), "polarity": "bright"}
    searched = [{name: value} for name, values in _CHOICES.items() for value in values]
    sizes = [_sizes(example) for example in examples]
    typical_radii = [np.median(radii) for _, radii in sizes]
    # Examples of several magnifications say nothing about the size of the next image's objects.
    if max(typical_radii) > _SAME_SIZE * min(typical_radii):
        return [appearance, *searched]
    areas, radii = np.concatenate(sizes, axis=1)
    radius = float(np.median(radii))
    return [
        appearance,
        appearance | {"radius": radius},  # Among other objects, neither may help alone.
        *({"radius": factor * radius} for factor in (1.0, 1.4)),
        *({"min_area": float(area)} for area in np.quantile(areas, [0.02, 0.1]) / 2),
        {"max_area": 2 * float(areas.max())},
        *searched,
    ]


def _objects(labels: Array) -> Array:
    """A binary mask has one label for all its objects, so each connected piece gets its own."""
    return np.asarray(measure.label(labels)) if labels.max() == 1 else labels


def _sizes(example: Example) -> Array:
    """(2, objects): physical areas, and radii of the largest inscribed circles."""
    labels, spacing = example.labels, example.scene.spacing
    inner = (ndi.minimum_filter(labels, 3) == ndi.maximum_filter(labels, 3)) & example.truth
    depth = ndi.distance_transform_edt(inner, spacing) + min(spacing)
    radii = np.zeros(labels.max() + 1)
    np.maximum.at(radii, labels.ravel(), depth.ravel())
    return np.stack([np.bincount(labels.ravel()) * math.prod(spacing), radii])[:, 1:]


def _discriminant(examples: list[Example]) -> tuple[float, ...]:
    """Fisher's mix of the channels, in which objects are bright. Each example counts equally."""
    channels = examples[0].scene.num_channels
    gap, covariance = np.zeros(channels), np.zeros((channels, channels))
    for example in examples:
        planes, known = example.scene.read(example.scene.window())
        sides = (example.truth, ~example.truth)
        colors = [planes[:, side if known is None else side & known] for side in sides]
        if min(side.size for side in colors) == 0:
            continue
        inside, outside = (
            side[:, :: 1 + side.shape[1] // _MAX_COLOR_SAMPLES].astype(float) for side in colors
        )
        difference = inside.mean(axis=1) - outside.mean(axis=1)
        contrast = float(np.linalg.norm(difference)) or 1.0
        gap += difference / contrast
        covariance += (np.cov(inside, bias=True) + np.cov(outside, bias=True)) / contrast**2
    covariance += (_SHRINKAGE * np.trace(covariance) / channels + 1e-9) * np.eye(channels)
    weights = np.linalg.solve(covariance, gap)
    return tuple((weights / (np.abs(weights).sum() or 1)).tolist())


def _scores(model: InstanceModel, examples: list[Example]) -> Array:
    def score_one(example: Example) -> float:
        plane = image_plane(example.scene, model.channel_weights)
        found = partition(plane, model, *Survey.of(plane).objects(model.polarity, model.radius))
        labels, *_ = label_image(plane, found, model)
        return panoptic_quality(labels, example.labels)

    return np.array(thread_map(score_one, examples))

"""A box drawn around one object shows too little background to tell noise or polarity by."""

from dataclasses import replace

import numpy as np

from varseg._core.prompts import box_agreement
from varseg._core.scene import Scene, pasted, slices
from varseg._field.instances.model import InstanceModel
from varseg._field.instances.plane import image_plane
from varseg._field.instances.result import InstancesResult
from varseg._field.instances.solver import find_instances

CONVINCING = 0.8
_MARGIN = 0.5  # Of the box, on each side.
_WITHIN = 0.95  # Of the object's pixels.


def lone_object(scene: Scene, working: Scene, model: InstanceModel) -> InstancesResult | None:
    """The clear object that fills the box, if a wider look shows one.

    `working` is the scene in the model's unit of length.
    """
    window, wider = scene.window(), scene.window(_MARGIN)
    if wider == window:
        return None
    plane = image_plane(replace(working, box=wider), model.channel_weights)
    found = find_instances(replace(scene, box=wider), plane, model, None)
    labels = found.labels[slices(window)]
    if not labels.any():
        return None
    label = int(np.bincount(labels[labels > 0]).argmax())
    region, ellipse = labels == label, found.ellipses[label - 1]
    if (
        ellipse.confidence < CONVINCING
        or region.sum() < _WITHIN * np.count_nonzero(found.labels[slices(wider)] == label)
        or box_agreement(np.argwhere(region), np.array(region.shape)) < 1
    ):
        return None
    alone = pasted(region.astype(np.int32), window, scene.shape)
    cut = found.measurements["touches_border"][[label - 1]]
    return InstancesResult.of(alone, [ellipse], np.array([region.sum()]), cut, scene.spacing)

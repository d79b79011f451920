"""Many elliptical objects in one image."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from varseg._api.lazy import blank_scene, is_lazy, refusing_lazy_batches, unread, unread_maps
from varseg._api.priors import Priors, in_units_of, required
from varseg._core import checks
from varseg._core.batch import batched
from varseg._core.feature_maps import (
    KINDS,
    Classes,
    Kind,
    checked_classes,
    checked_maps,
    read_logits,
)
from varseg._core.scene import Scene
from varseg._core.similarity import FILLED_POLARITIES, FilledPolarity
from varseg._core.types import Doubles, Floats
from varseg._field.instances.lone import CONVINCING, lone_object
from varseg._field.instances.model import InstanceModel
from varseg._field.instances.plane import image_plane, probability_plane
from varseg._field.instances.result import InstancesResult
from varseg._field.instances.solver import find_instances
from varseg._field.scores import margin

_FOR_MAPS = InstanceModel(1, polarity="bright")


@refusing_lazy_batches
@batched
def ellipse_instances(
    image: ArrayLike | None,
    features: Priors | ArrayLike | None = None,
    *,
    polarity: FilledPolarity = "auto",
    radius: float | None = None,
    min_area: float | None = None,
    max_area: float | None = None,
    points: ArrayLike | Sequence[ArrayLike] | None = None,
    kind: Kind = "auto",
    ellipse_class: Classes = None,
    box: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
) -> InstancesResult:
    """Find every roughly elliptical object, and part those that touch or overlap.

    Parameters
    ----------
    image : (M, N) or (M, N, C) array, or None
        It may be None when `features` is an array. If `image`, `features` or `mask` is a Dask or
        Zarr array, it is solved in tiles by the current Dask scheduler, and may exceed memory.
    features : Priors, or (M, N) or (I, M, N) array, optional
        Priors learned with ``structure="instances"``, or a map of the foreground, such as a
        network's output. By default the objects are found in `image`.
    polarity : {"auto", "bright", "dark"}
        How the objects differ from the background of `image`.
    radius : float, optional
        Half the width of a typical object, in the units of `spacing`. By default it is estimated.
    min_area, max_area : float, optional
        Limits on an object's visible area, in the units of `spacing`. By default, objects far
        smaller than the typical one are dropped.
    points : (n, 2) array, optional
        One (row, col) in each wanted object. Only those objects are returned, in this order; a
        point with no object near it is skipped. With `batch_axis`, one such array per image.
    kind : {"auto", "logits", "probability", "mask"}
        What an array of `features` holds.
    ellipse_class : int, optional
        The objects' class, if `features` has several.
    box : (min_row, min_col, max_row, max_col), optional
        The part of the image to search.
    mask : (M, N) bool array, optional
        Where False, pixels give no evidence either way. So do NaN and infinite pixels.
    spacing : float or (float, float), optional
        Pixel size. Shapes are judged, and `measurements` given, in physical space.
    channel_axis : int, optional
        The axis of `image` that holds its channels.
    batch_axis : int, optional
        The axis along which independent images are stacked. A list of results is returned.
        Not for Dask or Zarr arrays.

    Returns
    -------
    InstancesResult
        With `labels`, whole `ellipses` and a table of `measurements`. For Dask or Zarr input,
        `labels` and `mask` are Dask arrays.

    Examples
    --------
    >>> import varseg
    >>> discs = [varseg.Ellipse((30, col), (12, 12)).to_mask((60, 80)) for col in (30, 50)]
    >>> result = varseg.ellipse_instances(discs[0] | discs[1])
    >>> sorted(round(ellipse.center[1]) for ellipse in result.ellipses)
    [30, 50]
    """
    settings = _checked_settings(polarity, radius, min_area, max_area)
    checks.choice(kind, "kind", KINDS)
    if features is None or isinstance(features, Priors):
        if kind != "auto" or ellipse_class is not None:
            raise ValueError("`kind` and `ellipse_class` apply only to an array of `features`.")
    elif polarity != "auto":
        raise ValueError("`polarity` does not apply to an array of `features`; leave it out.")

    prompts: dict[str, Any] = {
        "box": box,
        "mask": mask,
        "spacing": spacing,
        "channel_axis": channel_axis,
    }
    if any(map(is_lazy, (image, features, mask))):
        return _in_tiles(image, features, settings, points, kind, ellipse_class, **prompts)
    if features is None or isinstance(features, Priors):
        scene = Scene.checked(image, **prompts)
        working, model = _for_image(scene, features, settings, spacing is not None)
        plane = image_plane(working, model.channel_weights)
        result = find_instances(scene, plane, model, _checked_points(points, scene))
        doubtful = points is None and result.confidence < CONVINCING
        return (lone_object(scene, working, model) if doubtful else None) or result
    scene, held = checked_maps(image, features, kind, **prompts)
    logits, known = read_logits(scene, scene.window(), held)
    plane = probability_plane(_class_logits(logits, ellipse_class), known, scene.spacing)
    model = replace(_FOR_MAPS, **settings)
    return find_instances(scene, plane, model, _checked_points(points, scene))


def _in_tiles(
    image: Any,
    features: Any,
    settings: dict[str, Any],
    points: Any,
    kind: Kind,
    ellipse_class: Classes,
    *,
    box: ArrayLike | None,
    mask: Any,
    spacing: ArrayLike | None,
    channel_axis: int | None,
) -> InstancesResult:
    is_map = not (features is None or isinstance(features, Priors))
    mask = None if mask is None else unread(mask, "mask")
    if is_map:
        pixels, axis = unread_maps(image, features, channel_axis)
        scene = working = blank_scene(pixels, "features", axis, mask, box, spacing)
        model = replace(_FOR_MAPS, **settings)
    else:
        pixels, axis = unread(image, "image"), channel_axis
        scene = blank_scene(pixels, "image", axis, mask, box, spacing)
        working, model = _for_image(scene, features, settings, spacing is not None)
    seeds = _checked_points(points, scene)

    from varseg._field.instances.tiled import images, maps, solver, tiles

    axis = None if axis is None else axis % 3
    tiling = tiles.Tiling(pixels, axis, mask, scene.shape, scene.window(), working.spacing)
    if model.radius is not None:
        solver.object_halo(tiling, model.radius)  # Fails before any reading.
    read: images.ImageReader | maps.MapReader
    if is_map:
        class_logits = partial(_class_logits, ellipse_class=ellipse_class)
        class_logits(np.zeros((scene.num_channels, 1, 1), np.float32))  # Fails before any reading.
        read = maps.MapReader.of(tiling, kind, class_logits)
    else:
        read = images.ImageReader.of(tiling, model.channel_weights)
    return solver.find_tiled_instances(tiling, read, model, seeds, scene.spacing)


def _for_image(
    scene: Scene, priors: Priors | None, settings: dict[str, Any], spacing_given: bool
) -> tuple[Scene, InstanceModel]:
    """The scene in the unit of the model, and the model."""
    if priors is None:
        return scene, replace(InstanceModel(scene.num_channels), **settings)
    working = in_units_of(priors, scene, spacing_given)
    learned = required(priors.instances, '`structure="instances"`')
    return working, _overridden(learned, settings, working.spacing[0] / scene.spacing[0])


def _checked_settings(
    polarity: FilledPolarity, radius: float | None, min_area: float | None, max_area: float | None
) -> dict[str, Any]:
    """The fields of the model that the caller has set."""
    sizes = {"radius": radius, "min_area": min_area, "max_area": max_area}
    settings: dict[str, Any] = {
        name: checks.positive(size, name, or_zero=name == "min_area")
        for name, size in sizes.items()
        if size is not None
    }
    if settings.get("min_area", 0) > settings.get("max_area", np.inf):
        raise ValueError(f"`min_area` ({min_area}) is larger than `max_area` ({max_area}).")
    if checks.choice(polarity, "polarity", FILLED_POLARITIES) != "auto":
        settings["polarity"] = polarity
    return settings


def _overridden(learned: InstanceModel, settings: dict[str, Any], unit: float) -> InstanceModel:
    """The learned model with the caller's settings, whose unit of length is `unit` of its own."""
    powers = {"radius": 1, "min_area": 2, "max_area": 2}
    sizes = {name: settings[name] * unit**n for name, n in powers.items() if name in settings}
    # The learned mix makes objects bright, whatever they look like in the image.
    mix: dict[str, Any] = {"channel_weights": ()} if "polarity" in settings else {}
    return replace(learned, **(settings | sizes | mix))


def _class_logits(scores: Floats, ellipse_class: Classes) -> Floats:
    """The chosen class's lead over the best of the others."""
    return margin(scores, checked_classes(ellipse_class, len(scores)))


def _checked_points(value: Any, scene: Scene) -> Doubles | None:
    if value is None:
        return None
    points = checks.numeric(value, "points").astype(float)
    if points.size and (points.ndim != 2 or points.shape[1] != 2):
        raise ValueError(
            f"`points` must be an (n, 2) array of (row, col), not of shape {points.shape}. With "
            "`batch_axis`, give one such array for each image."
        )
    points, window = points.reshape(-1, 2), np.array(scene.window()) - 0.5
    inside = ((points >= window[:2]) & (points <= window[2:])).all(axis=1)
    if not inside.all():
        raise ValueError(
            f"`points` holds {points[~inside][0].tolist()}, which lies outside the image or `box`. "
            "Give (row, col)."
        )
    return points

"""How the viewer's units and field of view relate to a layer's."""

import itertools
import math

import numpy as np
from napari import Viewer
from napari.layers import Image, Layer

from varseg._core.types import Array, Doubles

MAX_PLANE = 2**25
"""In pixels. Of a larger plane, only the part on screen is used."""


def unit_lengths(viewer: Viewer, layer: Layer) -> Doubles:
    """By axis, the layer's unit in the viewer's, which is the smallest of any layer's."""
    common = viewer.layers.units
    if common is None:  # The layers' units cannot be compared, so napari ignores them.
        return np.ones(layer.ndim)
    pairs = zip(layer.units, common[-layer.ndim :], strict=True)
    return np.array([(1.0 * own).m_as(shared) for own, shared in pairs])


def readable_part(viewer: Viewer, layer: Image, axes: list[int]) -> tuple[int, Array, Array]:
    """A level, corner and shape: all of the finest level, or else the finest view that fits."""
    shapes = np.array(layer.level_shapes)
    if math.prod(shapes[0, axes].tolist()) <= MAX_PLANE:
        return 0, np.zeros(layer.ndim, int), shapes[0]
    view = _on_screen(viewer, layer) + 0.5
    for level, (shape, factors) in enumerate(zip(shapes, layer.downsample_factors, strict=True)):
        corner, stop = np.zeros_like(shape), shape.copy()
        corner[axes], stop[axes] = np.rint(view / factors).clip(0, shape)[:, axes]
        if 0 < math.prod((stop - corner)[axes].tolist()) <= MAX_PLANE:
            return level, corner, stop - corner
    raise ValueError(f"{layer.name!r} is too large to outline at once. Zoom in on a part of it.")


def _on_screen(viewer: Viewer, layer: Layer) -> Doubles:
    """The least and greatest data coordinates. A layer's `corner_pixels` lag behind a zoom."""
    camera = viewer.scene.camera
    reach = np.divide(viewer.canvas.viewbox_size(viewer.layers), 2 * camera.zoom)
    signs = list(itertools.product((-1, 1), repeat=2))
    world = np.tile(viewer.dims.point, (len(signs), 1))
    world[:, viewer.dims.displayed] = camera.center[-2:] + reach * signs
    world = world[:, -layer.ndim :] / unit_lengths(viewer, layer)
    corners = np.array([layer.world_to_data(corner) for corner in world])
    return np.array([corners.min(axis=0), corners.max(axis=0)])

"""An image layer as a stack of planes, with the place of each pixel in the viewer's world."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image

from varseg._core.types import Array, Doubles, Pair
from varseg._napari.view import readable_part, unit_lengths

Index = tuple[int, ...]
"""A slice's position on the axes that are not displayed."""


@dataclass(frozen=True)
class Stack:
    """A box of one level of a layer. It copies the layer's settings, so any thread may read it."""

    layer: Image
    axes: tuple[int, int]
    """Of the rows and the columns."""
    level: int
    corner: Index
    shape: Index
    to_world: tuple[tuple[float, ...], ...]
    """The affine matrix, without its last row."""
    data: Any = field(compare=False)
    placement: dict[str, Any] = field(compare=False)
    """The keywords that put a new layer on the stack's pixels."""
    name: str = field(compare=False)
    channel_axis: int | None = field(compare=False)
    is_scaled: bool = field(compare=False)

    @classmethod
    def shown(cls, viewer: Viewer, layer: Image) -> "Stack":
        """The planes of a layer that lie parallel to the screen."""
        axes = sorted(axis - viewer.dims.ndim + layer.ndim for axis in viewer.dims.displayed)
        if len(axes) != 2 or axes[0] < 0:
            raise ValueError(f"Show {layer.name!r} in the 2-D view, along two of its own axes.")
        level, corner, shape = readable_part(viewer, layer, axes)
        factors = layer.downsample_factors[level]
        first = (corner + 0.5) * factors - 0.5
        origin = np.array(layer.data_to_world(first))
        steps = [np.array(layer.data_to_world(first + step)) - origin for step in np.diag(factors)]
        placement = {name: getattr(layer, name) for name in ("rotate", "shear", "units")}
        placement |= {
            "affine": layer.affine.affine_matrix.copy(),
            "scale": layer.scale * factors,
            "translate": layer.affine.inverse(origin),
        }
        return cls(
            layer,
            (axes[0], axes[1]),
            level,
            tuple(corner.tolist()),
            tuple(shape.tolist()),
            tuple(map(tuple, np.column_stack([*steps, origin]).tolist())),
            data=layer.data[level] if layer.multiscale else layer.data,
            placement=placement,
            name=layer.name,
            channel_axis=-1 if layer.rgb else None,
            is_scaled=layer.multiscale or not np.allclose(np.linalg.norm(steps, axis=1), 1),
        )

    @property
    def is_whole(self) -> bool:
        return bool(self.shape == tuple(self.layer.level_shapes[0]))

    @property
    def spacing(self) -> Pair:
        down, across = np.linalg.norm(self.to_world, axis=0)[list(self.axes)].tolist()
        return down, across

    @property
    def unit(self) -> str:
        return str(self.placement["units"][self.axes[0]])

    @property
    def line_width(self) -> float:
        """In pixels: about one of the screen's, when the whole plane shows."""
        return max(max(self.shape[axis] for axis in self.axes) / 500, 0.5)

    @property
    def keywords(self) -> dict[str, Any]:
        """For any solver. A layer with no scale has no known spacing, so the priors' is assumed."""
        return {
            "spacing": self.spacing if self.is_scaled else None,
            "channel_axis": self.channel_axis,
        }

    @property
    def hidden_axes(self) -> list[int]:
        return [axis for axis in range(len(self.shape)) if axis not in self.axes]

    @property
    def indices(self) -> list[Index]:
        return list(np.ndindex(*(self.shape[axis] for axis in self.hidden_axes)))

    def key(self, index: Index) -> tuple[int | slice, ...]:
        """What selects a plane from an array of the stack's shape."""
        positions = dict(zip(self.hidden_axes, index, strict=True))
        return tuple(positions.get(axis, slice(None)) for axis in range(len(self.shape)))

    def read(self, index: Index) -> Array:
        key = list(self.key(index))
        for axis in self.axes:
            key[axis] = slice(self.corner[axis], self.corner[axis] + self.shape[axis])
        plane = np.asarray(self.data[tuple(key)])
        return plane if self.channel_axis is None else plane[..., :3]  # Alpha is no colour.

    def locate(self, viewer: Viewer, world: Doubles) -> tuple[Index, Doubles]:
        """The slice that holds some (n, ndim) points of the viewer, and their rows and columns."""
        world = world[:, -len(self.shape) :] / unit_lengths(viewer, self.layer)
        matrix = np.array(self.to_world)
        points = np.linalg.solve(matrix[:, :-1], (world - matrix[:, -1]).T).T
        index = tuple(round(points[0, axis]) for axis in self.hidden_axes)
        if not all(
            0 <= k < self.shape[axis] for k, axis in zip(index, self.hidden_axes, strict=True)
        ):
            raise ValueError(f"{self.name!r} has no slice here. Move the slider onto the image.")
        return index, points[:, self.axes]

    def embedded(self, index: Index, points: Array) -> Doubles:
        """(n, 2) rows and columns of a slice, with all of the stack's axes."""
        full = np.empty((len(points), len(self.shape)))
        full[:, self.axes], full[:, self.hidden_axes] = points, index
        return full

    def in_world(self, index: Index, point: Pair) -> Pair:
        world = np.array(self.to_world) @ np.append(self.embedded(index, np.array([point])), 1)
        return float(world[self.axes[0]]), float(world[self.axes[1]])

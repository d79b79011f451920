"""The layers on which the user draws boxes and clicks."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from napari import Viewer

from varseg._core.types import Doubles
from varseg._napari.stack import Stack
from varseg._napari.view import unit_lengths


class Prompts:
    """Tells `listener` of each new point, or box's corners, with all of the viewer's axes."""

    def __init__(self, viewer: Viewer, listener: Callable[[Doubles], None]) -> None:
        self._viewer, self._listener = viewer, listener
        self._layers: dict[str, tuple[Stack, Any]] = {}
        self._is_click = False

    def ask_for_boxes(self, stack: Stack) -> None:
        layer = self._layer("boxes", stack, self._viewer.add_shapes)
        layer.current_edge_color, layer.current_face_color = "cyan", "transparent"
        layer.current_edge_width = stack.line_width
        layer.mode = "add_rectangle"

    def ask_for_points(self, stack: Stack) -> None:
        layer = self._layer("clicks", stack, self._viewer.add_points)
        layer.current_face_color, layer.current_size = "cyan", 4 * stack.line_width
        layer.mode = "add"

    def _layer(self, name: str, stack: Stack, create: Callable[..., Any]) -> Any:
        """It has the image's own axes, so that a box follows a rotated image's rows."""
        layers = self._viewer.layers
        former, layer = self._layers.get(name, (None, None))
        if former != stack or layer not in layers:
            layer = create(ndim=len(stack.shape), name=f"{stack.name} {name}", **stack.placement)
            layer.events.data.connect(self._on_data)
            layer.mouse_drag_callbacks.append(self._on_mouse)
            self._layers[name] = stack, layer
        layers.selection.active = layer
        return layer

    def _on_mouse(self, layer: Any, event: Any) -> Iterator[None]:
        """The box tool turns a mere click into a tiny box, which stands for its first corner."""
        self._is_click = True
        yield
        self._is_click &= event.type != "mouse_move"

    def _on_data(self, event: Any) -> None:
        layer = event.source
        if event.action == "added":
            vertices = np.atleast_2d(layer.data[-1])[: 1 if self._is_click else None]
            world = np.tile(self._viewer.dims.point, (len(vertices), 1))
            world[:, -layer.ndim :] = [layer.data_to_world(vertex) for vertex in vertices]
            world[:, -layer.ndim :] *= unit_lengths(self._viewer, layer)
            self._is_click = False
            self._listener(world)

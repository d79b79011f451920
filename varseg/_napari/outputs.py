"""The layers that receive results."""

import numpy as np
import pandas as pd
from napari import Viewer

from varseg._napari.solving import Outcome
from varseg._napari.stack import Stack


class Outputs:
    """A new mask layer and a new outline layer on a stack, to which objects are added."""

    def __init__(self, viewer: Viewer, stack: Stack) -> None:
        self.stack, self.count, self._viewer = stack, 0, viewer
        selected = list(viewer.layers.selection)
        blank = np.zeros(stack.shape, np.int32)
        self._mask = viewer.add_labels(
            blank, name=f"{stack.name} mask", opacity=0.35, **stack.placement
        )
        self._outlines = viewer.add_shapes(
            ndim=blank.ndim, name=f"{stack.name} outlines", **stack.placement
        )
        viewer.layers.selection = selected  # The user may be about to draw the next box.

    @property
    def is_shown(self) -> bool:
        return self._mask in self._viewer.layers and self._outlines in self._viewer.layers

    def add(self, outcomes: list[Outcome]) -> None:
        rows, shapes = [], []
        for outcome in outcomes:
            plane, inside = self._mask.data[self.stack.key(outcome.index)], outcome.labels > 0
            self.count = max(self.count, int(plane.max()))  # The user may have painted on it.
            plane[inside] = outcome.labels[inside].astype(np.int32) + self.count
            for found in outcome.objects:
                self.count += 1
                rows.append({"index": self.count, **found.features})
                shapes += [(outline, found.shape_type, rows[-1]) for outline in found.outlines]
        if not rows:
            return
        self._mask.features = _extended(self._mask.features, rows)
        self._mask.refresh()
        outlines, shape_types, features = map(list, zip(*shapes, strict=True))
        table = _extended(self._outlines.features, features)
        self._outlines.add(
            outlines,
            shape_type=shape_types,
            edge_color="yellow",
            face_color="transparent",
            edge_width=self.stack.line_width,
        )
        self._outlines.features = table


def _extended(table: pd.DataFrame, rows: list[dict[str, object]]) -> pd.DataFrame:
    added = pd.DataFrame(rows)
    return pd.concat([table, added], ignore_index=True) if len(table) else added

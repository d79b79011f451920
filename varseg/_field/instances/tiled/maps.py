"""Reading each tile of a foreground map by the rules that the whole map would get."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from varseg._core.feature_maps import Kind, checked_maps, probability, read_logits
from varseg._core.scene import Scene
from varseg._core.types import Array, Floats, Mask
from varseg._field.instances.extent import Extent
from varseg._field.instances.plane import Plane, filled, quantile
from varseg._field.instances.tiled.images import median_stride
from varseg._field.instances.tiled.tiles import Tiling

_PADDING = 4  # Rows and columns: room for the extremes, and the least size of any image.


@dataclass(frozen=True, eq=False)
class MapReader:
    kind: Kind
    class_logits: Callable[[Floats], Floats]
    extremes: Array
    """The whole map's, which decide whether it holds a mask, probabilities or logits."""
    median: float = 0.0
    is_probability = True

    @classmethod
    def of(
        cls, tiling: Tiling, kind: Kind, class_logits: Callable[[Floats], Floats]
    ) -> "MapReader":
        frame = replace(tiling, window=(0, 0, *tiling.shape))
        values = np.concatenate(frame.map(_tile_extremes, (0, 0)))
        extremes = _extremes(values) if values.size else values
        reader = cls(kind, class_logits, extremes)
        sample = partial(reader._known_values, median_stride(tiling))
        return replace(reader, median=quantile(np.concatenate(tiling.map(sample, (0, 0)))))

    def __call__(self, scene: Scene, extent: Extent) -> Plane:
        values, known = self._probability(scene)
        values = filled(values, known, self.median)
        return Plane(values, known, scene.spacing, extent, self.is_probability)

    def _probability(self, scene: Scene) -> tuple[Floats, Mask | None]:
        # A tile alone may look like another kind of map, so the extremes go in a margin beside it.
        maps = np.pad(np.moveaxis(scene.pixels, -1, 0), ((0, 0), *[(0, _PADDING)] * 2), "edge")
        maps[:, -1, : len(self.extremes)] = self.extremes
        margin = np.zeros(maps.shape[1:], bool)
        margin[-1, : len(self.extremes)] = True
        padded, kind = checked_maps(None, maps, self.kind, channel_axis=None, mask=margin)
        logits, known = read_logits(replace(padded, mask=scene.mask), scene.window(), kind)
        return probability(self.class_logits(logits)), known

    def _known_values(self, stride: int, scene: Scene, extent: Extent) -> Floats:
        values, known = self._probability(scene)
        return (values.ravel() if known is None else values[known])[::stride].copy()


def _tile_extremes(scene: Scene, extent: Extent) -> Array:
    shown = scene.pixels if scene.mask is None else scene.pixels[scene.mask]
    return _extremes(shown) if shown.size else shown.ravel()


def _extremes(values: Array) -> Array:
    """The least and the greatest value, and one between them if there is any."""
    low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    return np.array([low, high, *values[(values > low) & (values < high)][:1]], values.dtype)

"""Running a function on overlapping tiles of a Dask or Zarr array."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from operator import getitem
from typing import Any, TypeVar

import numpy as np
from dask.base import compute, get_scheduler, is_dask_collection
from dask.delayed import delayed
from dask.system import CPU_COUNT

from varseg._core.scene import Scene, clipped, slices
from varseg._core.types import Box, Pair
from varseg._field.instances.extent import Extent

Answer = TypeVar("Answer")

SIDE = 1024
"""Of a tile's core. Tiles ignore the array's own chunks, so that the result does too."""

_TILES_PER_THREAD = 8


@dataclass(frozen=True, eq=False)
class Tiling:
    """A scene that is never whole in memory. Extents count from the corner of `window`."""

    pixels: Any
    channel_axis: int | None
    mask: Any
    shape: tuple[int, int]
    window: Box
    spacing: Pair

    @property
    def whole(self) -> tuple[int, int]:
        top, left, bottom, right = self.window
        return bottom - top, right - left

    def extents(self, halo: tuple[int, int]) -> list[Extent]:
        """By rows, the tiles that see `halo` pixels past their cores."""
        # A wide halo gets wide cores, or most of the work would be done many times over.
        cores = self.blocks((0, 0, *self.whole), max(2 * max(halo) // SIDE, 1))
        return [Extent(self.whole, _grown(core, halo, self.whole), core) for core in cores]

    def blocks(self, box: Box, multiple: int = 1) -> list[Box]:
        """By rows, the parts of a box between the frame's multiples of `multiple` times `SIDE`."""
        side = multiple * SIDE
        rows, cols = (
            itertools.pairwise(
                [first, *range(first + side - (corner + first) % side, stop, side), stop]
            )
            for first, stop, corner in zip(box[:2], box[2:], self.window[:2], strict=True)
        )
        return [
            (top, left, bottom, right)
            for (top, bottom), (left, right) in itertools.product(rows, cols)
        ]

    def map(
        self, function: Callable[[Scene, Extent], Answer], halo: tuple[int, int]
    ) -> list[Answer]:
        return self.run((function, extent) for extent in self.extents(halo))

    def run(self, jobs: Iterable[tuple[Callable[[Scene, Extent], Answer], Extent]]) -> list[Answer]:
        """Call each function on its tile, with the current Dask scheduler.

        Dask holds a chunk until every tile that overlaps it is done, which in one large graph can
        be whole rows of chunks. So it gets a few tiles for each thread at a time.
        """
        tasks = itertools.starmap(self._task, jobs)
        answers: list[Answer] = []
        while batch := list(itertools.islice(tasks, _TILES_PER_THREAD * _num_threads())):
            answers += compute(*batch)
        return answers

    def _task(self, function: Callable[[Scene, Extent], Any], extent: Extent) -> Any:
        place = slices(moved(extent.window, *self.window[:2]))
        axis = self.channel_axis
        index = place if axis is None else (*place[:axis], slice(None), *place[axis:])
        call = partial(_on_tile, function, extent, axis, self.spacing)
        return delayed(call)(_part(self.pixels, index), _part(self.mask, place))


def _grown(box: Box, by: tuple[int, int], shape: tuple[int, int]) -> Box:
    return clipped((box[0] - by[0], box[1] - by[1], box[2] + by[0], box[3] + by[1]), shape)


def moved(box: Box, down: int, across: int) -> Box:
    return box[0] + down, box[1] + across, box[2] + down, box[3] + across


def _part(array: Any, index: tuple[slice, ...]) -> Any:
    if array is None:
        return None
    if is_dask_collection(array) or isinstance(array, np.ndarray):
        return array[index]
    return partial(getitem, array, index)  # Indexing a Zarr array reads it: the worker's job.


def _on_tile(
    function: Callable[[Scene, Extent], Answer],
    extent: Extent,
    channel_axis: int | None,
    spacing: Pair,
    *parts: Any,
) -> Answer:
    pixels, mask = (part() if callable(part) else part for part in parts)
    pixels = pixels[..., None] if channel_axis is None else np.moveaxis(pixels, channel_axis, -1)
    known = None if mask is None else np.asarray(mask, bool)
    if np.ma.is_masked(pixels):
        shown: Any = ~np.ma.getmaskarray(pixels).any(axis=-1)
        known = shown if known is None else known & shown
    return function(Scene(np.asarray(pixels), known, spacing), extent)


def _num_threads() -> int:
    client = getattr(get_scheduler(), "__self__", None)  # A cluster's scheduler is `Client.get`.
    return int(max(CPU_COUNT, sum(client.nthreads().values()) if client else 0))

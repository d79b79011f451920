"""Joining the tiles' labels into one numbering, in which an object on a seam counts once."""

import itertools
import math
import uuid
import zlib
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from varseg._core.scene import clipped, slices
from varseg._core.types import Array, Box, Doubles, Mask, Pair
from varseg._field.instances.extent import Extent
from varseg._field.instances.looks import Look
from varseg._field.instances.model import InstanceModel
from varseg._field.instances.result import Instance, InstancesResult
from varseg._field.instances.tiled import tiles
from varseg._field.instances.tiled.tiles import Tiling, moved

_SEAM = 4  # Pixels on either side of a core's edge, on which two tiles' labels are compared.


@dataclass(frozen=True, eq=False)
class Piece:
    """One tile's objects. Arrays are by label, and start with the background."""

    blocks: dict[Box, bytes]
    """The core's labels, `packed`, by the chunk of the result that holds them."""
    seams: dict[Box, bytes]
    areas: Array
    """In the core."""
    ellipses: dict[int, Instance]
    """Of the labels with any such area."""
    confidence: Doubles
    agreement: Doubles
    cut: Mask
    points: Array


def packed(labels: Array, extent: Extent, boxes: list[Box]) -> dict[Box, bytes]:
    """Compressed, the labels take about as much room as their measurements."""
    return {box: zlib.compress(extent.cut(labels, box).tobytes(), 3) for box in boxes}


def seams_of(extent: Extent) -> list[Box]:
    """The strips that a core shares with its neighbours."""
    (top, left, bottom, right), (rows, cols) = extent.core, extent.whole
    strips = [(row - _SEAM, left, row + _SEAM, right) for row in (top, bottom) if 0 < row < rows]
    strips += [(top, col - _SEAM, bottom, col + _SEAM) for col in (left, right) if 0 < col < cols]
    return [clipped(strip, extent.whole) for strip in strips]


def stitched(pieces: list[Piece], tiling: Tiling, model: InstanceModel, spacing: Pair) -> Look:
    """Each pixel keeps its own tile's label, and each object the surest of its ellipses."""
    starts = np.cumsum([0, *(len(piece.areas) for piece in pieces)])
    areas, confidence, agreement, cut, points = (
        np.concatenate([getattr(piece, name) for piece in pieces])
        for name in ("areas", "confidence", "agreement", "cut", "points")
    )
    objects = _objects(pieces, starts)
    totals = np.bincount(objects, areas)
    eligible = np.flatnonzero(
        (areas > 0) & model.allows(totals * math.prod(tiling.spacing))[objects]
    )
    eligible = eligible[np.argsort(-confidence[eligible], kind="stable")]
    best = eligible[np.unique(objects[eligible], return_index=True)[1]]
    best = best[np.argsort(points[best], kind="stable")]

    kept, numbers = objects[best], np.zeros(len(totals), np.int32)
    numbers[kept] = np.arange(1, len(kept) + 1)
    labels = _lazy_labels(pieces, np.split(numbers[objects], starts[1:-1]), tiling)
    homes = np.searchsorted(starts, best, "right") - 1
    ellipses = [
        pieces[k].ellipses[label] for k, label in zip(homes, best - starts[homes], strict=True)
    ]
    touching = np.bincount(objects, cut)[kept] > 0
    return InstancesResult.of(labels, ellipses, totals[kept], touching, spacing), agreement[best]


def _objects(pieces: list[Piece], starts: Array) -> Array:
    """For each label of each piece, its object. Labels that mostly coincide on a seam share one."""
    views = defaultdict(list)
    for piece, start in zip(pieces, starts[:-1], strict=True):
        for box, labels in piece.seams.items():
            views[box].append((start, labels))
    links = [np.zeros((2, 0), int)]
    for sides in views.values():
        for (start, ours), (other_start, theirs) in itertools.combinations(sides, 2):
            both = np.stack([_unpacked(ours), _unpacked(theirs)])
            pairs, shared = np.unique(both[:, both.all(axis=0)], axis=1, return_counts=True)
            smaller = np.minimum(*(np.bincount(both[side])[pairs[side]] for side in (0, 1)))
            links.append(pairs[:, 2 * shared > smaller] + [[start], [other_start]])
    first, second = np.concatenate(links, axis=1)
    graph = coo_array((np.ones(len(first)), (first, second)), (starts[-1], starts[-1]))
    return np.asarray(connected_components(graph, directed=False)[1])


def _lazy_labels(pieces: list[Piece], numbers: list[Array], tiling: Tiling) -> Any:
    """A Dask array that unpacks the pieces, and so needs neither the image nor the cluster."""
    name, side = f"labels-{uuid.uuid4().hex}", tiles.SIDE
    chunks = da.core.normalize_chunks(side, tiling.shape)
    graph: dict[Any, Any] = {
        (name, i, j): (partial(np.zeros, (rows, cols), np.int32),)
        for (i, rows), (j, cols) in itertools.product(*map(enumerate, chunks))
    }
    for piece, table in zip(pieces, numbers, strict=True):
        for box, labels in piece.blocks.items():
            box = moved(box, *tiling.window[:2])
            i, j = box[0] // side, box[1] // side
            place, shape = moved(box, -i * side, -j * side), (chunks[0][i], chunks[1][j])
            graph[name, i, j] = (partial(_chunk, labels, table, place, shape),)
    return da.Array(graph, name, chunks, np.int32)


def _chunk(labels: bytes, numbers: Array, place: Box, shape: tuple[int, int]) -> Array:
    chunk = np.zeros(shape, np.int32)
    part = chunk[slices(place)]
    part[:] = numbers[_unpacked(labels)].reshape(part.shape)
    return chunk


def _unpacked(labels: bytes) -> Array:
    return np.frombuffer(zlib.decompress(labels), np.int32)

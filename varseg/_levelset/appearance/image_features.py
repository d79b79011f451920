"""Features of the pixels alone. Each is scaled so that its useful range is about +-2."""

import numpy as np

from varseg._backend.scalar import f32
from varseg._core import filters
from varseg._core.types import Floats

NUM_WIDE = 5
"""The first few features are also worth reading at a distance."""

NUM_COLOURS = 3
"""Edges and colour models use this many of the whitened channels."""


def count(num_channels: int) -> int:
    """How many planes `image_features` gives."""
    return 35 + 3 * num_channels


def image_features(octaves: list[list[Floats]]) -> list[Floats]:
    """From five `filters.octaves` of each channel, of which the first is the brightness."""
    b = octaves[0]
    edges = [edge_strength([own[k] for own in octaves[:NUM_COLOURS]], k) for k in (1, 2, 3)]
    features = [b[1], b[2], b[3], 3 * (b[1] - b[3]), *(4 * edge for edge in edges), b[0], *b[4:]]
    features += [plane for own in octaves[1:] for plane in own[1:4]]
    features += [2 * (b[fine] - b[coarse]) for fine, coarse in ((1, 2), (2, 4), (1, 5), (3, 5))]
    features += [8 * bend for k in (2, 3) for bend in bends(b[k], k)]
    slopes = [filters.slopes(b[k], k) for k in (1, 2, 3)]
    features += [4 * slope for pair in slopes for slope in pair]
    for k in (1, 2):  # Relative to the edges nearby, so that faint outlines look like strong ones.
        gain = 1 / (filters.blur(edges[k - 1], 3) + 0.01)
        features += [gain * plane for plane in (2 * (b[k] - b[k + 1]), *slopes[k - 1])]
        features.append(gain * edges[k - 1] - 1)
    return features + _textures(b)


def edge_strength(channels: list[Floats], stride: int = 1) -> Floats:
    squares = [slope * slope for plane in channels for slope in filters.slopes(plane, stride)]
    return np.asarray(np.sqrt(sum(squares[1:], squares[0])))


def bends(plane: Floats, stride: int) -> tuple[Floats, Floats]:
    """The eigenvalues of the Hessian, which tell bars from blobs at any angle."""
    down, across = filters.slopes(plane, stride)
    (rr, rc), (_, cc) = filters.slopes(down, stride), filters.slopes(across, stride)
    mean, gap = (rr + cc) / 2, np.sqrt((rr - cc) ** 2 / 4 + rc * rc)
    return mean + gap, mean - gap


def roughness(octaves: list[Floats]) -> Floats:
    return filters.blur(np.abs(octaves[0] - octaves[1]), 2)


def _textures(octaves: list[Floats]) -> list[Floats]:
    """Laws energies, local moments and the despeckled image."""
    plane, deviation = octaves[0], octaves[1] - octaves[3]
    edges, spots = (filters.blur(filters.laws_response(plane, pair), 2) for pair in ("LE", "SS"))
    squared = deviation * deviation
    spread = np.sqrt(filters.blur(squared, 3) + 0.01)
    skewness = filters.blur(squared * deviation, 3) / (spread * spread * spread)
    black = plane.min() - f32(0.5)
    despeckled = filters.despeckle(plane - black, num_iter=6, time_step=1, speckle=0.3) + black
    return [6 * roughness(octaves), 6 * edges, 12 * spots, 3 * spread, skewness, despeckled]

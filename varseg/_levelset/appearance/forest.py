"""Boosted decision tables over planes of features.

A table asks `DEPTH` questions, each "is this plane, this far from the pixel, above this level?",
and looks up a log-odds by the answers. Every pixel is asked the same questions, so rows vectorise.
"""

from dataclasses import dataclass

import numpy as np

from varseg._backend.jit import helper, kernel
from varseg._backend.scalar import f32
from varseg._core.model import Model
from varseg._core.types import Array, Floats

DEPTH = 5
LEVELS = 64
REACH = 16
"""How far from a pixel a question may look."""

_TABLES_AT_ONCE = 4


class Planes:
    """Features in `LEVELS` levels, with a border of `REACH`. The later ones may be replaced."""

    def __init__(self, fixed: list[Floats], num_changing: int) -> None:
        self.shape = rows, cols = fixed[0].shape
        self.num_fixed = len(fixed)
        count = len(fixed) + num_changing
        # A spare row, as `_look_up` reads whole vectors past the end of a row.
        self.levels = np.zeros((count, rows + 2 * REACH + 1, cols + 2 * REACH), np.uint8)
        self._store(fixed, 0)

    def change(self, planes: list[Floats]) -> None:
        self._store(planes, self.num_fixed)

    def _store(self, planes: list[Floats], first: int) -> None:
        self.count = first + len(planes)
        for index, plane in enumerate(planes, first):
            _quantise(plane, self.levels[index])

    def offsets(self, probes: Array) -> Array:
        """For each (plane, down, across), its place in the flat levels, seen from pixel (0, 0).

        This raises on a plane that does not exist, so kernels never read out of bounds.
        """
        plane, down, across = np.moveaxis(probes, -1, 0)[:3]
        return np.asarray(
            np.ravel_multi_index((plane, down + REACH, across + REACH), self.levels.shape)
        )

    def read(self, probes: Array, pixels: Array) -> Array:
        """(probes, pixels) levels, for flat indices of pixels."""
        rows, cols = np.divmod(pixels, self.shape[1])
        places = self.offsets(probes)[:, None] + rows * self.levels.shape[2] + cols
        return np.asarray(self.levels.take(places))


@dataclass(frozen=True, eq=False)
class Forest(Model):
    questions: Array
    """(tables, DEPTH, 4): plane, down, across, level."""
    answers: Floats
    """(tables, 2 ** DEPTH)"""

    def check(self) -> None:
        self.require_array("questions", np.int16, None, DEPTH, 4)
        self.require_array("answers", np.float32, len(self.questions), 2**DEPTH)
        self.require(len(self.questions) % _TABLES_AT_ONCE == 0, "number of tables")
        lowest, highest = (0, -REACH, -REACH, 0), (2**15, REACH, REACH, LEVELS)
        self.require(((lowest <= self.questions) & (self.questions <= highest)).all(), "questions")

    def log_odds(self, planes: Planes) -> Floats:
        total = np.zeros(planes.shape, np.float32)
        _look_up(
            planes.levels.ravel(),
            planes.levels.shape[2],
            planes.offsets(self.questions),
            self.questions[..., 3].astype(np.uint8),
            self.answers,
            np.empty((_TABLES_AT_ONCE, -(-planes.shape[1] // 32) * 32), np.uint8),
            total,
        )
        return total


@kernel
def _quantise(plane: Floats, out: Array) -> None:
    """level = LEVELS (1 + x / (1 + |x|)) / 2, with the edges repeated over the border."""
    rows, cols = plane.shape
    for row in range(rows):
        source, line = plane[row], out[row + REACH]
        middle = line[REACH:]
        for col in range(cols):
            squashed = source[col] / (f32(1) + abs(source[col]))
            middle[col] = np.int32(f32(LEVELS / 2 - 0.01) * (f32(1) + squashed)) & (LEVELS - 1)
        left, right, beyond = middle[0], middle[cols - 1], middle[cols:]
        for col in range(REACH):
            line[col] = left
        for col in range(REACH):
            beyond[col] = right
    for row in range(REACH):
        top, above, bottom, below = (
            out[REACH],
            out[row],
            out[rows + REACH - 1],
            out[rows + REACH + row],
        )
        for col in range(len(top)):
            above[col], below[col] = top[col], bottom[col]


@kernel
def _look_up(
    levels: Array,
    pitch: int,
    offsets: Array,
    thresholds: Array,
    answers: Floats,
    cells: Array,
    total: Floats,
) -> None:
    """total += answers[t, the bits (level at offsets[t, d] > thresholds[t, d])], over tables t."""
    for row in range(total.shape[0]):
        line, start = total[row], row * pitch
        for first in range(0, len(answers), _TABLES_AT_ONCE):
            for k in range(_TABLES_AT_ONCE):
                _ask(levels, start, offsets[first + k], thresholds[first + k], cells[k])
            a, b, c, d = answers[first], answers[first + 1], answers[first + 2], answers[first + 3]
            in_a, in_b, in_c, in_d = cells[0], cells[1], cells[2], cells[3]
            for col in range(len(line)):
                line[col] += a[in_a[col]] + b[in_b[col]] + c[in_c[col]] + d[in_d[col]]


@helper
def _ask(levels: Array, start: int, offsets: Array, thresholds: Array, cells: Array) -> None:
    """A row's answers to one table's five questions, as the bits of a byte."""
    a, b, c = (
        levels[start + offsets[0] :],
        levels[start + offsets[1] :],
        levels[start + offsets[2] :],
    )
    d, e = levels[start + offsets[3] :], levels[start + offsets[4] :]
    over_a, over_b, over_c, over_d, over_e = (
        thresholds[0],
        thresholds[1],
        thresholds[2],
        thresholds[3],
        thresholds[4],
    )
    for col in range(len(cells)):
        high = (a[col] > over_a) << 4 | (b[col] > over_b) << 3 | (c[col] > over_c) << 2
        cells[col] = high | (d[col] > over_d) << 1 | (e[col] > over_e)

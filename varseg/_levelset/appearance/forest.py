"""Boosted decision tables over planes of features.

A table asks `DEPTH` questions, each "is this plane, this far from the pixel, above this level?",
and looks up a log-odds by the answers. Every pixel is asked the same questions, so rows vectorise.
"""

from dataclasses import dataclass

import numpy as np

from varseg._backend.jit import helper, kernel
from varseg._backend.scalar import f32, sigmoid
from varseg._core.model import Model
from varseg._core.types import Array, Floats

DEPTH = 5
LEVELS = 64
REACH = 16
"""How far from a pixel a question may look."""

_NUM_TABLES = 80
_TABLES_AT_ONCE = 4
_LEARNING_RATE = 0.2
_RIDGE = 5.0
_CANDIDATES = 16  # Probes tried for each question.
_BATCHES = 4  # A table's questions are chosen on one batch, and its answers fitted on all.
_OFFSET_PROBES = 120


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


def draw_probes(num_planes: int, wide: Array, rng: np.random.Generator) -> Array:
    """What a forest may ask about: every plane at the pixel, and the `wide` ones around it."""
    here = np.column_stack([np.arange(num_planes), np.zeros((num_planes, 2), int)])
    distance = REACH ** rng.uniform(0.1, 1, _OFFSET_PROBES)
    offset = distance * np.exp(2j * np.pi * rng.random(_OFFSET_PROBES))
    around = np.column_stack([rng.choice(wide, _OFFSET_PROBES), offset.real, offset.imag])
    return np.vstack([here, np.rint(around)]).astype(np.int16)


def boost(
    probes: Array, samples: Array, truth: Floats, folds: Array, rng: np.random.Generator
) -> tuple[Forest, list[Forest]]:
    """Newton boosting of the logistic loss, on (probes, n) samples.

    Returns the forest and, for each fold, one whose answers are fitted without that fold. They
    share their questions, which makes cross-validation nearly free and a little optimistic.
    """
    num_folds = int(folds.max()) + 1
    counted = np.array([folds != fold for fold in range(-1, num_folds)], np.float32)
    if num_folds == 1:
        counted[:] = 1
    log_odds = np.zeros_like(counted)
    questions = np.empty((_NUM_TABLES, DEPTH, 4), np.int16)
    answers = np.empty((num_folds + 1, _NUM_TABLES, 2**DEPTH), np.float32)
    slope, curvature = np.empty((2, len(truth)), np.float32)
    # Planes at the pixel itself matter most, and get most of the offers.
    central = ~probes[:, 1:].any(axis=1)
    chance = np.where(central, 0.6 / central.sum(), 0.4 / (~central).sum())
    offers = rng.choice(len(probes), (_NUM_TABLES, DEPTH, _CANDIDATES), p=chance)
    batches = [np.ascontiguousarray(samples[:, k::_BATCHES]) for k in range(_BATCHES)]
    for table in range(_NUM_TABLES):
        batch = slice(table % _BATCHES, None, _BATCHES)
        _derivatives(log_odds[0], truth, counted[0], slope, curvature)
        moments = np.column_stack([slope[batch], curvature[batch]])
        cells = np.zeros(len(truth), np.uint8)
        for depth, offered in enumerate(offers[table]):
            sums = np.zeros((_CANDIDATES, 2**depth, LEVELS, 2), np.float32)
            _histograms(batches[batch.start], offered, cells[batch].copy(), moments, sums)
            best, level = _best_question(sums, f32(_RIDGE))
            questions[table, depth] = *probes[offered[best]], level
            cells += cells + (samples[offered[best]] > level)
        for fold, own in enumerate(log_odds):
            _derivatives(own, truth, counted[fold], slope, curvature)
            _newton_step(
                cells, slope, curvature, f32(_RIDGE), f32(_LEARNING_RATE), answers[fold, table], own
            )
    forest, *held_out = (Forest(questions, own.copy()) for own in answers)
    return forest, held_out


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


@kernel
def _derivatives(
    log_odds: Floats, truth: Floats, counted: Floats, slope: Floats, curvature: Floats
) -> None:
    """Of the log-likelihood: truth - p and p (1 - p), for the samples that count."""
    for n in range(len(truth)):
        p = sigmoid(log_odds[n])
        slope[n], curvature[n] = counted[n] * (truth[n] - p), counted[n] * p * (f32(1) - p)


@kernel
def _histograms(
    samples: Array, offered: Array, cells: Array, moments: Floats, sums: Floats
) -> None:
    """sums[k, cell, level] = the moments of the samples in that cell with that level of probe k."""
    for k in range(len(offered)):
        levels, own = samples[offered[k]], sums[k]
        for n in range(len(cells)):
            cell, level, slope, curvature = cells[n], levels[n], moments[n, 0], moments[n, 1]
            own[cell, level, 0] += slope
            own[cell, level, 1] += curvature


@kernel
def _best_question(sums: Floats, ridge: f32) -> tuple[int, int]:
    """The probe and level with the largest sum, over the new cells, of G^2 / (H + ridge)."""
    best, best_gain = (0, 0), f32(-1)
    for k in range(len(sums)):
        own = sums[k]
        for cell in range(len(own)):
            for level in range(1, LEVELS):
                own[cell, level, 0] += own[cell, level - 1, 0]
                own[cell, level, 1] += own[cell, level - 1, 1]
        for level in range(LEVELS - 1):
            gain = f32(0)
            for cell in range(len(own)):
                g, h = own[cell, level, 0], own[cell, level, 1]
                rest_g, rest_h = own[cell, LEVELS - 1, 0] - g, own[cell, LEVELS - 1, 1] - h
                gain += g * g / (h + ridge) + rest_g * rest_g / (rest_h + ridge)
            if gain > best_gain:
                best, best_gain = (k, level), gain
    return best


@kernel
def _newton_step(
    cells: Array,
    slope: Floats,
    curvature: Floats,
    ridge: f32,
    rate: f32,
    answers: Floats,
    log_odds: Floats,
) -> None:
    """answers = rate G / (H + ridge) in each cell, which is then added to its samples' log-odds."""
    weights = np.empty(len(answers), np.float32)
    for cell in range(len(answers)):
        answers[cell], weights[cell] = 0, ridge
    for n in range(len(cells)):
        answers[cells[n]] += slope[n]
        weights[cells[n]] += curvature[n]
    for cell in range(len(answers)):
        answers[cell] *= rate / weights[cell]
    for n in range(len(cells)):
        log_odds[n] += answers[cells[n]]

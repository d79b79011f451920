"""Learning a `Forest` by Newton boosting."""

import numpy as np

from varseg._backend.jit import kernel
from varseg._backend.scalar import f32, sigmoid
from varseg._core.types import Array, Floats
from varseg._levelset.appearance.forest import DEPTH, LEVELS, REACH, Forest

_NUM_TABLES = 80
_LEARNING_RATE = 0.2
_RIDGE = 5.0
_CANDIDATES = 16  # Probes tried for each question.
_BATCHES = 4  # A table's questions are chosen on one batch, and its answers fitted on all.
_OFFSET_PROBES = 120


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

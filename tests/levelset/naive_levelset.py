"""Slow, obvious versions of the level-set kernels."""

import numpy as np
from scipy import ndimage as ndi

from varseg._levelset.flow.curvature import curvature_densities


def correlate(plane, down, across, stride):
    for axis, taps in enumerate((down, across)):
        spread = np.zeros(stride * (len(taps) - 1) + 1)
        spread[::stride] = taps
        plane = ndi.correlate1d(plane.astype(float), spread, axis, mode="nearest")
    return plane


def despeckle(image, num_iter, time_step, speckle):
    image = image.astype(float)
    for step in range(num_iter):
        p = np.pad(image, 1, "edge")
        steps = np.array([p[:-2, 1:-1], p[2:, 1:-1], p[1:-1, :-2], p[1:-1, 2:]]) - image
        gradient, laplacian = (steps**2).sum(0) / image**2, steps.sum(0) / image
        q = (gradient / 2 - laplacian**2 / 16) / (1 + laplacian / 4) ** 2
        q0 = (speckle * np.exp(-step * time_step / 6)) ** 2
        c = np.minimum(1, 1 / (1 + (q - q0) / (q0 * (1 + q0))))
        later = np.pad(c, (0, 1))
        links = np.array([c, later[1:, :-1], c, later[:-1, 1:]])
        image = image + time_step / 4 * (links * steps).sum(0)
    return image


def relax(evidence, cost, num_iter, step=0.35):
    gain, bound = evidence / cost.mean(), cost / cost.mean()
    u = ahead = np.clip(0.5 + gain, 0, 1)
    p = np.zeros((2, *u.shape))
    for _ in range(num_iter):
        p[0, :-1] += step * np.diff(ahead, axis=0)
        p[1, :, :-1] += step * np.diff(ahead, axis=1)
        p /= np.maximum(1, np.hypot(*p) / bound)
        divergence = np.diff(p[0], axis=0, prepend=0) + np.diff(p[1], axis=1, prepend=0)
        new = np.clip(u + step * (divergence + gain), 0, 1)
        u, ahead = new, 2 * new - u
    return u


def distance_to(polygon, shape):
    pixels = np.indices(shape).reshape(2, -1).T[:, None] - polygon[:-1]
    edges = np.diff(polygon, axis=0)
    along = np.clip((pixels * edges).sum(-1) / (edges**2).sum(-1), 0, 1)
    return np.linalg.norm(pixels - along[..., None] * edges, axis=-1).min(1).reshape(shape)


def aos(level_set, band, rate):
    def rows(values, band, rate):
        difference = np.diff(np.eye(values.shape[1]), axis=0)
        links = (rate[:, 1:] + rate[:, :-1]) / 2 * (band[:, 1:] & band[:, :-1])
        systems = np.eye(values.shape[1]) + 2 * difference.T @ (links[..., None] * difference)
        return np.linalg.solve(systems, values[..., None])[..., 0]

    return (rows(level_set, band, rate) + rows(level_set.T, band.T, rate.T).T) / 2


def diffuse_tangentially(level_set, guide, cells, num_iter=8, time_step=0.45):
    def gradient(f):
        down, across = np.diff(f, axis=0), np.diff(f, axis=1)
        return np.array([down[:, 1:] + down[:, :-1], across[1:] + across[:-1]]) / 2

    normal = gradient(guide) / np.maximum(np.hypot(*gradient(guide)), 1e-9)
    for _ in range(num_iter):
        slope = gradient(level_set)
        flux = cells * (slope - 0.99 * normal * (slope * normal).sum(0))
        level_set = level_set + time_step * (
            gradient(np.pad(flux[0], 1))[0] + gradient(np.pad(flux[1], 1))[1]
        )
    return level_set


def sweep(plane, links):
    plane = plane.astype(float)
    for row in range(1, len(plane)):
        plane[row] += links[row - 1] * (plane[row - 1] - plane[row])
    for row in reversed(range(len(plane) - 1)):
        plane[row] += links[row] * (plane[row + 1] - plane[row])
    return plane


def demons(fixed, moved, noise):
    residual = fixed - moved
    slope = np.array(np.gradient((fixed + moved) / 2, axis=(1, 2)))
    push = (residual * slope).sum(1) / ((slope**2).sum((0, 1)) + (residual**2).sum(0) + noise)
    return np.pad(push[:, 1:-1, 1:-1], ((0, 0), (1, 1), (1, 1)))


def cover(field, points, pose, scale, cost):
    matrix, size = pose[:, :2], abs(np.linalg.det(pose[:, :2]))
    values = ndi.map_coordinates(field, matrix @ points.T + pose[:, 2:], order=1, mode="nearest")
    return scale * size * values.mean() - cost * ((matrix**2).sum() / (2 * size) - 1)


def look_up(levels, questions, answers, reach):
    rows, cols = np.indices(np.array(levels.shape[1:]) - 2 * reach) + reach
    total = 0
    for asked, table in zip(questions, answers, strict=True):
        cells = 0
        for plane, down, across, level in asked:
            cells = 2 * cells + (levels[plane, rows + down, cols + across] > level)
        total = total + table[cells]
    return total


def question_gain(answers, cells, moments, ridge):
    slope, curvature = (np.bincount(2 * cells + answers, each) for each in moments.T)
    return (slope**2 / (curvature + ridge)).sum()


def newton_tables(cells_by_table, truth, counted, num_cells, ridge, rate):
    log_odds, tables = np.zeros(len(truth)), []
    for cells in cells_by_table:
        p = 1 / (1 + np.exp(-log_odds))
        slope = np.bincount(cells, counted * (truth - p), num_cells)
        curvature = np.bincount(cells, counted * p * (1 - p), num_cells)
        tables.append(rate * slope / (curvature + ridge))
        log_odds += tables[-1][cells]
    return np.array(tables)


def similarity(prior, curves):
    """The Bhattacharyya coefficient of the curvatures, averaged over the scales."""
    return np.sqrt(prior.densities * curvature_densities(curves)).sum(axis=1).mean()

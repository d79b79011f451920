"""Slow and obvious versions of the kernels behind `ellipse_instances`."""

import numpy as np
from scipy import ndimage as ndi


def despiked(values):
    padded = np.pad(values, 1, mode="reflect")
    around = np.stack([padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]])
    return np.clip(values, around.min(axis=0), around.max(axis=0))


def summits(relief, inside):
    """For each pixel, one more than the flat index at which steepest ascent ends; 0 outside."""
    found = np.zeros(relief.shape, int)
    pixels = np.argwhere(inside)
    for start in pixels:
        here = start
        while True:
            runs = np.hypot(*(pixels - here).T)
            near = (runs > 0) & (runs < 1.5)
            rises = (relief[tuple(pixels[near].T)] - relief[tuple(here)]) / runs[near]
            if not (rises > 0).any():
                break
            here = pixels[near][rises.argmax()]
        found[tuple(start)] = 1 + np.ravel_multi_index(here, relief.shape)
    return found


def sample(plane, points):
    return ndi.map_coordinates(plane.astype(float), points.T, order=1, mode="nearest")


def misfit(points, tangent_weight):
    """The constrained least squares that `conics` describes, from explicit design matrices."""
    y, x = (points[:, :2] - points[:, :2].mean(axis=0)).T
    ny, nx = points[:, 2:].T
    zero, one = np.zeros_like(y), np.ones_like(y)
    value = np.stack([y * y, y * x, x * x, y, x, one])
    down = np.stack([2 * y, x, zero, one, zero, zero])
    across = np.stack([zero, y, 2 * x, zero, one, zero])
    design = np.hstack([value, tangent_weight * (ny * across - nx * down)]).T
    constraint = (ny * down + nx * across).mean(axis=1)
    conic = np.linalg.solve(design.T @ design, constraint)
    return ((design @ conic / (constraint @ conic)) ** 2).sum()


def best_pairs(a, b, costs):
    return np.array(
        [
            cost < 0 and cost == costs[np.isin(a, pair) | np.isin(b, pair)].min()
            for *pair, cost in zip(a, b, costs, strict=True)
        ]
    )


def interpolated_labels(labels, margin, points):
    votes = np.stack([sample(labels == label, points) for label in range(1, labels.max() + 1)])
    return np.where(sample(margin, points) > 0, votes.argmax(axis=0) + 1, 0)

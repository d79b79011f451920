"""The shared kernels, against plain oracles."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage as ndi
from scipy.special import expit
from skimage import measure

from varseg import Ellipse, Measurements
from varseg._backend.jit import kernel
from varseg._backend.scalar import exp, sigmoid
from varseg._core.contours import find_outlines
from varseg._core.grid import Grid
from varseg._core.scene import Scene

seeds, sides = st.integers(0, 2**32 - 1), st.integers(4, 40)


@kernel
def apply_scalars(values, out):
    for i in range(len(values)):
        out[0, i], out[1, i] = exp(values[i]), sigmoid(values[i])


def test_exp_and_sigmoid():
    values = np.linspace(-39, 39, 10001, dtype=np.float32)
    out = np.empty((2, len(values)), np.float32)
    apply_scalars(values, out)
    np.testing.assert_allclose(out, [np.exp(values), expit(values)], rtol=2e-5)


def tent_matrix(origin, step, count, side):
    centers = np.clip(origin + step * np.arange(count), 0, side - 1)
    weights = np.maximum(max(step, 1) - np.abs(np.arange(side) - centers[:, None]), 0)
    return weights / weights.sum(axis=1, keepdims=True)


@given(seeds, sides, sides, st.floats(0.3, 9), st.floats(0.5, 2))
def test_resampling_is_a_tent_filter(seed, rows, cols, size, aspect):
    block = np.random.default_rng(seed).random((rows, cols, 2), np.float32)
    grid = Grid.covering((-2, 0, rows, cols + 3), (1, aspect), size)
    down, across = map(tent_matrix, grid.origin, grid.step, grid.shape, (rows, cols))
    expected = down @ np.moveaxis(block, -1, 0) @ across.T
    np.testing.assert_allclose(grid.resample(block), expected, atol=1e-5)


def test_unknown_pixels_do_not_leak_into_samples():
    image = np.full((40, 40), 5.0)
    image[10:14, 8:30] = np.nan
    grid = Grid.covering((0, 0, 40, 40), (1, 1), 3)
    planes, weight = Scene.checked(image).sample(grid, centred=False)
    np.testing.assert_allclose(planes, 5, rtol=1e-5)
    assert weight[4, 6] < 0.5 < weight[10, 6]


@given(seeds, sides, sides)
def test_outlines_pass_through_the_points_of_find_contours(seed, rows, cols):
    field = ndi.gaussian_filter(np.random.default_rng(seed).normal(size=(rows, cols)), 0.7)
    field = np.pad(field, 1, constant_values=-1).astype(np.float32)

    def points(outlines):
        every = np.concatenate([np.empty((0, 2)), *(outline[:-1] for outline in outlines)])
        return every[np.lexsort(np.hstack([every.round(3), np.floor(every)]).T)]

    outlines = find_outlines(field)
    assert all((outline[0] == outline[-1]).all() for outline in outlines)
    np.testing.assert_allclose(points(outlines), points(measure.find_contours(field, 0)), atol=1e-4)


def test_measurements_subtract_holes_and_use_spacing():
    ellipse = Ellipse((40, 50), (30, 20), 0.5)
    radius = np.sqrt(ellipse.squared_radius((0, 0, 80, 100)))
    whole = Measurements.of_contours(find_outlines(1 - radius), (2, 3))
    assert whole.as_row() == pytest.approx(Measurements.of_ellipse(ellipse, (2, 3)).as_row(), 1e-3)
    ring = Measurements.of_contours(find_outlines(np.minimum(1 - radius, radius - 0.5)), (1, 1))
    assert ring.area == pytest.approx(0.75 * ellipse.area, rel=1e-3)


def test_an_outline_closes_on_the_edge_of_the_frame():
    (outline,) = find_outlines(np.ones((5, 7), np.float32))
    assert (outline.min(axis=0).tolist(), outline.max(axis=0).tolist()) == ([-0.5] * 2, [4.5, 6.5])

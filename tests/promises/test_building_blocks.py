"""Awkward input to the features, the metrics and the plots."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose, assert_array_equal
from solver_table import ELLIPSE, SHAPE, SOLVERS, TRUTH, solvers

from varseg import features, metrics, plot

COUNTS = SOLVERS["direct"].counts()
FOUND = np.roll(TRUTH, (2, 3), (0, 1))
DTYPES = [*"bBhHiIqQefdg", ">u2", ">f4"]


def displayed(image):
    ax = plot.overlay(image)
    plt.close(ax.figure)
    return np.asarray(ax.images[0].get_array())


def whiten(image):
    return features.whiten(image[..., None])


OF_IMAGES = [getattr(features, name) for name in features.__all__ if name != "whiten"]
OF_IMAGES += [whiten, displayed]
of_images = pytest.mark.parametrize("function", OF_IMAGES)
of_masks = pytest.mark.parametrize("metric", [getattr(metrics, name) for name in metrics.__all__])
OF_LABELS = metrics.instance_f1, metrics.panoptic_quality


def layouts(array):
    read_only = array.copy()
    read_only.flags.writeable = False
    return np.asfortranarray(array), array.repeat(2, axis=1)[:, ::2], read_only


@of_images
def test_layout_and_dtype_change_nothing(function):
    expected = function(COUNTS)
    for image in *layouts(COUNTS), *map(COUNTS.astype, DTYPES):
        assert_allclose(function(image), expected, atol=1e-4)


@of_images
def test_too_small_an_image_is_refused(function):
    for shape in (0, 0), (1, 1), (1, 50):
        with pytest.raises(ValueError, match="too small"):
            function(np.zeros(shape))


@pytest.mark.parametrize("function", [each for each in OF_IMAGES if each is not whiten])
def test_colour_is_never_read_as_a_volume(function):
    with pytest.raises(ValueError, match="colour"):
        function(np.dstack([COUNTS] * 3))


@of_images
@pytest.mark.parametrize("level", [0, 0.37, 1e20])
def test_a_constant_frame_gives_finite_values(function, level):
    assert np.isfinite(function(np.full(SHAPE, level))).all()


@of_images
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_nan_and_infinite_pixels_are_masked_out_or_refused(function, value):
    image = COUNTS.astype(float)
    image[5, 5] = value
    if function in (features.squared_distance, features.mahalanobis, displayed):
        assert_allclose(function(image)[..., 9:, :], function(COUNTS)[..., 9:, :], atol=0.05)
    else:
        with pytest.raises(ValueError, match="NaN"):
            function(image)


@pytest.mark.parametrize("function", [features.squared_distance, features.mahalanobis, displayed])
def test_gain_offset_and_a_hot_pixel_change_nothing(function):
    hot = COUNTS.astype(np.uint16)
    hot[5, 5] = 65535
    for image in hot, COUNTS * 1e-12, COUNTS + 1e12:
        assert_allclose(function(image)[..., 9:, :], function(COUNTS)[..., 9:, :], atol=0.05)


@pytest.mark.parametrize("function", OF_IMAGES[:-1])
def test_threads_give_the_same_bits(function):
    with ThreadPoolExecutor(8) as pool:
        for found in pool.map(function, [COUNTS] * 8):
            assert_array_equal(found, function(COUNTS))


@of_masks
def test_metrics_ignore_layout_and_dtype(metric):
    dtypes = [code for code in DTYPES if metric not in OF_LABELS or np.dtype(code).kind != "f"]
    for found in *layouts(FOUND), *map(FOUND.astype, dtypes), 255 * FOUND, 2**50 * FOUND:
        assert metric(found, TRUTH) == metric(FOUND, TRUTH)


@of_masks
def test_metrics_move_with_the_masks(metric):
    for move in np.flipud, np.fliplr, np.transpose:
        assert metric(move(FOUND), move(TRUTH)) == pytest.approx(metric(FOUND, TRUTH))


NO_MASKS = [0.9 * FOUND, 2 * FOUND - 1, np.where(FOUND, np.inf, 0), np.where(FOUND, np.nan, 0)]


@of_masks
def test_metrics_refuse_what_is_no_mask(metric):
    for found in *NO_MASKS, FOUND.T:
        with pytest.raises(ValueError, match="`found`"):
            metric(found, TRUTH)


def test_plots_refuse_what_is_no_mask_or_no_priors():
    for found in *NO_MASKS, FOUND.T:
        with pytest.raises(ValueError, match="`result`"):
            plot.overlay(COUNTS, found)
    with pytest.raises(TypeError, match="`priors`"):
        plot.densities("priors.npz")


def test_a_tiny_object_on_black_is_displayed():
    image = np.zeros((300, 300))
    image[100:103, 100:103] = 1e-6
    assert_array_equal(displayed(image), image > 0)


@solvers()
def test_every_result_is_drawn_on_its_object(solver):
    image = solver.picture()
    ax = plot.overlay(image, solver(image))
    plt.close(ax.figure)
    outline = ax.collections[0].get_segments()[0][:, ::-1]
    assert np.linalg.norm(outline[:, None] - ELLIPSE.outline(), axis=-1).min(axis=1).max() < 1.5
    plt.close(plot.overlay(0 * image, solver(0 * image)).figure)


def test_a_wide_blur_in_strips_equals_one_in_a_piece(monkeypatch):
    expected = features.multiscale(COUNTS)
    monkeypatch.setattr("varseg.features._texture._MAX_UNBROKEN", 50_000)
    assert_allclose(features.multiscale(COUNTS), expected, atol=1e-4)

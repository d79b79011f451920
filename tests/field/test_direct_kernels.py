"""The direct solver's kernels, against plain oracles."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage as ndi
from scipy import signal, stats
from scipy.special import expit

from varseg import Ellipse
from varseg._core.scene import Scene
from varseg._field.direct import edges, poses, rays, scan
from varseg._field.direct.bounds import Bounds, Limits
from varseg._field.direct.expectation import Expectation
from varseg._field.direct.finding import RINGS, Finding
from varseg._field.direct.fit import fit_ellipses
from varseg._field.direct.pyramid import Pyramid
from varseg._field.learned.logistic import fit_logistic

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
SQUARE = 1.0, 1.0


def random_pose(rng):
    ellipse = Ellipse(rng.uniform(10, 40, 2), rng.uniform(6, 16, 2), rng.uniform(0, 3))
    return poses.from_ellipse(ellipse, SQUARE)


def matrix(pose):
    return pose[[[2, 3], [3, 4]]]


@given(generators)
def test_unwrap_interpolates_along_rays(rng):
    image, pose = rng.random((50, 45), np.float32), random_pose(rng)
    rings, directions = np.float32([0.5, 1, 1.4]), rays.directions(20)
    pyramid = Pyramid(Scene.checked(image), (0, 0, 50, 45), centred=False)
    samples = pyramid.unwrap(pose[None], rings, directions, 0.01)[0][0, 0]
    places = pose[:2, None, None] + (matrix(pose) @ directions)[:, None] * rings[:, None]
    expected = ndi.map_coordinates(image, places, order=1, mode="nearest")
    expected[((places < -0.5) | (places > np.reshape([49.5, 44.5], (2, 1, 1)))).any(0)] = np.nan
    np.testing.assert_allclose(samples, expected, atol=1e-4)


def naive_features(samples, knee, aspect):
    few = clipped = samples[:, :: rays.THINNING]
    for _ in range(rays._RECLIPS):
        center = np.nanmean(clipped)
        spread = np.nanmean(np.abs(clipped - center))
        clipped = np.clip(few, center - 2 * spread, center + 2 * spread)
    z = np.clip((samples - center) / spread, -2.5, 2.5)
    padded = np.pad(z, ((1, 1), (0, 0)), "edge")
    along = np.nan_to_num(padded[2:] - padded[:-2])
    across = np.nan_to_num(aspect * (np.roll(z, -1, 1) - np.roll(z, 1, 1)))
    size = np.hypot(along, across) + knee
    return np.array([np.nan_to_num(z), along / size, abs(along) / size, abs(across) / size])


@given(generators)
def test_features_and_their_ring_summary(rng):
    samples = rng.random((1, 1, 9, 16), np.float32)
    samples[..., 5:, :3] = np.nan
    expected = naive_features(samples[0, 0], 0.5, 0.7)
    features, _, seen = rays._describe(samples, np.float32([0.5]), np.float32(0.7))
    np.testing.assert_allclose(features[0], expected, atol=1e-4)
    np.testing.assert_allclose(seen[0], np.isfinite(samples[0, 0]).mean(axis=1))

    means = expected.mean(axis=2) / np.maximum(seen, rays.MOST_SEEN)
    deviation = np.abs(expected[0] - means[0][:, None]).mean(axis=1)
    np.testing.assert_allclose(rays.ring_summary(features, seen)[0], [*means, deviation], atol=1e-4)


def test_a_glint_is_hidden_but_a_thin_ring_is_not():
    glint, ring = samples = np.random.default_rng(0).random((2, 1, 15, 32), np.float32)
    glint[0, 7, :3] = ring[0, 7] = 100
    seen = rays._describe(samples, np.float32([0.5, 0.5]), np.float32(1))[2]
    np.testing.assert_allclose(seen[:, 7], [29 / 32, 1])


@given(generators)
def test_responses_are_a_correlation_along_rays(rng):
    features, profiles = rng.random((2, 4, 11, 8), np.float32), rng.random((3, 4, 5), np.float32)
    response = edges.respond(features, np.array([1]), profiles, np.float32(-5), np.array([2]))
    logits = signal.correlate(features[1], profiles[2][..., None], "valid") - 5
    np.testing.assert_allclose(response, expit(logits), atol=1e-4)


@given(generators)
def test_edge_points_are_the_two_highest_peaks(rng):
    responses, directions = rng.random((1, 11, 8), np.float32), rays.directions(8)
    points = edges.edge_points(responses, directions, np.float32(0.1))[0]
    for ray, values in enumerate(responses[0].T):
        peaks = sorted(signal.find_peaks(values)[0], key=lambda at: -values[at])
        for rank, at in enumerate(peaks[:2]):
            a, b, _ = np.polyfit([-1, 0, 1], values[at - 1 : at + 2], 2)
            expected = *(1 + 0.1 * (at - 5 - b / (2 * a))) * directions[:, ray], values[at]
            np.testing.assert_allclose(points[:, 8 * rank + ray], expected, atol=1e-4)


@given(generators)
def test_the_fit_recovers_an_ellipse_with_a_chord_cut_off(rng):
    start = random_pose(rng)
    truth = start + rng.uniform(-0.3, 0.3, 5)
    unit = rays.directions(64).astype(float)
    unit[0] = np.minimum(unit[0], 0.6)
    offsets = (truth[:2] - start[:2])[:, None] + matrix(truth) @ unit
    points = np.vstack([np.linalg.solve(matrix(start), offsets), np.ones(64)]).astype(np.float32)
    fitted, held = fit_ellipses(points[None], start[None], 0.3, 0.02, 8, (0.0, 0.0, 0.0))
    np.testing.assert_allclose(fitted[0], truth, atol=0.05)
    assert held[0] == pytest.approx((unit[0] < 0.6).sum(), abs=2)


@given(generators, st.booleans())
def test_the_scan_slides_templates_over_saturated_gradients(rng, signed):
    plane = rng.random((70, 31), np.float32)
    _, offsets, weights = scan._templates(((0.8, 0.5), (1.0, -1.0)), 1.5)
    slopes = np.pad(np.array(np.gradient(plane))[:, 1:-1, 1:-1], ((0, 0), (1, 1), (1, 1)))
    slopes = slopes / (np.hypot(*slopes) + np.abs(slopes).sum(axis=0).mean())
    padded = np.pad(slopes, ((0, 0), (9, 9), (9, 9)))
    totals = np.zeros((len(offsets), *plane.shape))
    for template, tap in np.ndindex(offsets.shape[:2]):
        row, col = offsets[template, tap] + 9
        window = padded[:, row : row + 70, col : col + 31]
        totals[template] += np.tensordot(weights[template, tap], window, 1)
    expected = np.pad((totals if signed else abs(totals)).max(axis=0).clip(0), 1)
    best, which = scan._match(plane, offsets, weights, signed)
    np.testing.assert_allclose(best, expected, atol=1e-5)

    maxima = np.sort(best[best == ndi.maximum_filter(best, 3)])[::-1]
    np.testing.assert_array_equal(scan._best_peaks(best, which, 10)[:, 3], maxima[:10])


@given(generators)
def test_confined_poses_keep_to_the_box_and_the_limits(rng):
    scene, pose = Scene.checked(np.zeros((60, 60)), box=(15, 12, 40, 45)), random_pose(rng)
    boxed = poses.to_ellipse(Bounds.of(scene, Limits()).confine(pose[None])[0], SQUARE).outline()
    assert (boxed > np.array([14.49, 11.49])).all()
    assert (boxed < np.array([39.51, 44.51])).all()
    free = Bounds.of(Scene.checked(np.zeros((60, 60))), Limits(9, 11, 1.2))
    major, minor = poses.to_ellipse(free.confine(pose[None])[0], SQUARE).semi_axes
    assert major / minor < 1.2001
    assert 8.999 < np.sqrt(major * minor) < 11.001


@given(generators)
def test_the_expectation_is_a_product_of_student_densities(rng):
    batch, frame = np.array([random_pose(rng) for _ in range(3)]), np.array([[0, 0], [50, 40.0]])
    expected = stats.t(4, 2.0, 0.3).logpdf(np.log(poses.radii(batch)))
    expected += stats.multivariate_t((0.1, 0), 0.05**2, df=4).logpdf(poses.stretches(batch))
    expected += stats.multivariate_t((0.5, 0.4), 0.2**2, df=4).logpdf(batch[:, :2] / frame[1])
    found = Expectation(2.0, 0.3, (0.1, 0.0), 0.05, (0.5, 0.4), 0.2).log_density(batch, frame)
    np.testing.assert_allclose(np.diff(found), np.diff(expected), atol=1e-6)


@given(generators)
def test_separation_is_the_gap_between_nearby_circles(rng):
    circle = np.array([0, 0, 10, 0, 10.0])
    other = circle + rng.normal(0, 0.05, 5)
    gaps = poses.radii_in(circle, other[None], np.ones(1), rays.directions(64)) - 1
    assert poses.separations(other[None], circle)[0] == pytest.approx(
        np.sqrt(np.mean(gaps**2)), 0.05
    )


def test_the_probability_is_the_sigmoid_of_the_ring_logits():
    ellipse, logits = Ellipse((30.2, 28.7), (18, 11), 0.4), 4 * (1 - RINGS)
    result = Finding(ellipse, 1, 1, 0, ring_logits=logits).result(Scene.checked(np.zeros((60, 60))))
    squared = ellipse.squared_radius((0, 0, 60, 60))
    expected = expit(np.interp(squared, RINGS**2, logits)) * (squared < 2)
    np.testing.assert_allclose(result.probability, expected, atol=1e-4)


def test_logistic_regression_recovers_its_generator():
    samples = np.random.default_rng(0).standard_normal((4000, 3), np.float32)
    weights, bias = fit_logistic(samples, expit(samples @ [1, -2, 0] - 1), 1e-6, 0.4)
    assert [*weights, bias] == pytest.approx([1, -2, 0, -1], abs=0.02)

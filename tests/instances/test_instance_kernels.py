"""Each kernel against its oracle."""

import naive_instances as naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage as ndi

from varseg import Ellipse
from varseg._field.instances import (
    basins,
    conics,
    ellipses,
    merging,
    notches,
    outlines,
    plane,
    regions,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def terrain(rng):
    smooth = ndi.gaussian_filter(rng.normal(size=(23, 31)), 2)
    return (smooth / smooth.std() + 0.3).astype(np.float32)


def edge_points(ellipse, count=60):
    points = ellipse.outline(count + 1)[:-1]
    down, across = (np.roll(points, -1, axis=0) - np.roll(points, 1, axis=0)).T
    return np.column_stack([points, np.c_[across, -down] / np.hypot(down, across)[:, None]])


@pytest.mark.parametrize("shape", [(2, 2), (4, 9), (17, 5)])
def test_despiking(rng, shape):
    values = rng.normal(size=shape).astype(np.float32)
    assert_array_equal(plane._despiked(values), naive.despiked(values))


@pytest.mark.parametrize("limit", [3, 100])
def test_distance(terrain, limit):
    expected = np.minimum(ndi.distance_transform_edt(terrain > 0), limit)
    assert_allclose(basins._distance(terrain, limit), expected, rtol=1e-6)


def test_climbing(rng, terrain):
    relief = terrain + rng.normal(0, 0.2, terrain.shape).astype(np.float32)
    labels, count = basins._climb(relief, terrain.clip(0))
    names, expected = np.unique(naive.summits(relief, terrain > 0), return_inverse=True)
    assert count == len(names) - 1
    assert_array_equal(labels, expected)


def test_planting_shares_a_basin_by_distance():
    labels = np.zeros((20, 40), np.int32)
    labels[2:9, 2:22], labels[12:18, 2:10] = 1, 2
    expected = labels.copy()
    expected[2:9, 2:12], expected[2:9, 12:22] = 5, 3
    count, homes = basins.plant(labels, 2, np.array([[5.0, 17], [15, 35], [5, 6]]), 4)
    assert (count, homes.tolist()) == (5, [3, 0, 5])
    assert_array_equal(labels, expected)


def test_a_cut_joins_two_facing_notches():
    discs = [Ellipse(center, (10, 10)).to_mask((40, 50)) for center in ((17, 16), (23, 32))]
    inside = discs[0] | discs[1]
    cuts = notches.find_cuts(inside, 8)
    pieces, _ = ndi.label(inside & ~cuts, np.ones((3, 3)))
    assert pieces[17, 16] != pieces[23, 32]
    assert not (cuts & ~ndi.binary_dilation(discs[0] & discs[1], iterations=2)).any()
    assert not notches.find_cuts(discs[0], 8).any()


def test_crossings_lie_on_the_zero_level():
    rows, cols = np.indices((30, 30), np.float32)
    cone = 9.3 - np.hypot(rows - 14.2, cols - 15.6)
    inner = np.flatnonzero((cone > 0) & (np.roll(cone, -1, axis=0) <= 0))
    points = regions._crossings(cone, cone, inner, inner + 30)
    assert_allclose(naive.sample(cone, points[:, :2]), 0, atol=1e-5)
    assert_allclose(points[:, 2:], (points[:, :2] - (14.2, 15.6)) / 9.3, atol=0.02)


def test_misfits_alone_and_joined_far_from_the_origin(rng):
    shapes = Ellipse((900, 700), (2, 1), 0.4), Ellipse((901.5, 701), (1.5, 1), -0.7)
    parts = [edge_points(shape) + rng.normal(0, 0.05, (60, 4)) for shape in shapes]
    points, origins = np.vstack(parts), np.array([[901.0, 699], [900, 702]])
    scatters = conics.scatter(points, np.repeat([0, 1], 60), origins, 1.0)
    both = conics.joined(scatters, origins, np.array([0]), np.array([1]))
    expected = [naive.misfit(part, conics._TANGENT_WEIGHT) for part in (*parts, points)]
    assert_allclose(conics.misfits(np.vstack([scatters, both])), expected, rtol=1e-3)


def test_a_hyperbola_does_not_count_as_a_fit():
    turn = np.linspace(-1, 1, 30)
    y, x = np.sinh(turn), np.cosh(turn)
    branch = np.column_stack([y, x, y / np.hypot(y, x), -x / np.hypot(y, x)])
    points = np.vstack([branch, -branch])
    scatters = conics.scatter(points, np.zeros(60, int), np.zeros((1, 2)), 1.0)
    assert conics.misfits(scatters)[0] > 0.5


def test_best_pairs(rng):
    a, b = rng.integers(0, 15, 40), rng.integers(15, 30, 40)
    costs = rng.normal(size=40)
    assert_array_equal(merging._best_pairs(a, b, costs, 30), naive.best_pairs(a, b, costs))


def test_profiles(rng, terrain):
    points = np.column_stack([rng.uniform(0, 22, (50, 2)), rng.normal(size=(50, 2))])
    owners, offsets = np.arange(50) % 3, np.array([-2.0, 0.5])
    expected = [
        [naive.sample(terrain, own[:, :2] + offset * own[:, 2:]).mean() for offset in offsets]
        for own in (points[owners == region] for region in range(3))
    ]
    assert_allclose(outlines._profiles(terrain, points, owners, 3, offsets), expected, atol=1e-6)


def test_interpolated_labels(rng, terrain):
    labels = (rng.integers(1, 4, terrain.shape) * (terrain > 0)).astype(np.int32)
    rows, cols = rng.uniform(-1, 23, 40), rng.uniform(-1, 31, 50)
    points = np.stack(np.meshgrid(rows, cols, indexing="ij"), axis=-1).reshape(-1, 2)
    found = outlines._interpolate_labels(labels, terrain, rows, cols)
    assert_array_equal(found.ravel(), naive.interpolated_labels(labels, terrain, points))


def test_moment_poses_and_their_unit_frames():
    mask = Ellipse((20.3, 30.1), (15, 7), 0.6).to_mask((45, 60))
    like, pixels = Ellipse.from_mask(mask), np.flatnonzero(mask)
    poses = ellipses._moment_poses(pixels, np.zeros_like(pixels), 1, 60)
    matrix = poses[0, [[2, 3], [3, 4]]]
    assert_allclose(poses[0, :2], like.center)
    assert_allclose((matrix @ matrix / 4).ravel()[[0, 1, 3]], like.moments)
    points = edge_points(like, 300)
    x, y, weight = ellipses._in_unit_frames(points, np.zeros(300, int), np.array([300.0]), poses)[0]
    assert_allclose([np.hypot(x, y), weight], 1, rtol=1e-5)

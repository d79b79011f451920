"""Each kernel against its oracle, and each force against finite differences of its energy."""

import naive_levelset as naive
import numpy as np
import pytest
from naive_levelset import similarity
from numpy.testing import assert_allclose
from scipy import ndimage as ndi

from varseg._core import filters
from varseg._core.contours import find_outlines
from varseg._levelset import density, warping
from varseg._levelset.appearance import adaptation, boosting, forest
from varseg._levelset.flow import convex, curvature, distance, evolution, smoothing
from varseg._levelset.flow.topology import Topology
from varseg._levelset.shape import pose, registration

f32 = np.float32
SHAPES = [(4, 4), (5, 37), (33, 18)]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).random(shape, f32)


def disc(radius, side=64):
    return np.hypot(*(np.indices((side, side)) - side / 2 + 0.3)).astype(f32) - radius


def flower(depth, petals, bump=0.0):
    """An outline, moved outwards by `bump`, which is given at each of 4000 angles."""
    angle = np.linspace(0, 2 * np.pi, 4000, endpoint=False)
    points = 40 * (1 + depth * np.cos(petals * angle)) * np.exp(1j * angle)
    tangent = np.roll(points, -1) - np.roll(points, 1)
    points += bump * -1j * tangent / abs(tangent)
    return np.column_stack([points.real, points.imag])[np.r_[:4000, 0]]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("stride", [1, 3, 16])
def test_correlate(shape, stride):
    arguments = noise(*shape), noise(5, seed=1), noise(3, seed=2), stride
    assert_allclose(filters.correlate(*arguments), naive.correlate(*arguments), atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_despeckle(shape):
    arguments = noise(*shape) + 0.1, 5, 0.5, 0.3
    assert_allclose(filters.despeckle(*arguments), naive.despeckle(*arguments), atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_warp(shape):
    planes, where = noise(2, *shape), 50 * noise(2, 9, 11, seed=1) - 6
    expected = [ndi.map_coordinates(plane, where, order=1, mode="nearest") for plane in planes]
    assert_allclose(warping.warp(planes, where), expected, atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_convex_solver(shape):
    arguments = 4 * noise(*shape) - 2, noise(*shape, seed=1) + 0.5, 30
    assert_allclose(convex.relax(*arguments), naive.relax(*arguments), atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_aos(shape):
    arguments = noise(*shape), noise(*shape, seed=1) < 0.8, 2 * noise(*shape, seed=2)
    assert_allclose(smoothing.shorten(*arguments), naive.aos(*arguments), atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_edge_aware_sweep(shape):
    plane, links = noise(*shape), noise(shape[0] - 1, shape[1], seed=1)
    expected = naive.sweep(plane, links)
    adaptation._sweep(plane, links)
    assert_allclose(plane, expected, atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_demons_force(shape):
    fixed, moved, push = noise(2, *shape), noise(2, *shape, seed=1), np.zeros((2, *shape), f32)
    registration._demons(fixed, moved, f32(0.01), push)
    assert_allclose(push, naive.demons(fixed, moved, 0.01), atol=1e-5)


def test_pose_scores():
    field, points, poses = noise(20, 30), noise(40, 2, seed=1), 12 * noise(6, 2, 3, seed=2)
    scores = np.empty(6, f32)
    pose._cover(field, points, poses, f32(0.1), f32(0.5), scores)
    assert_allclose(scores, [naive.cover(field, points, p, 0.1, 0.5) for p in poses], rtol=1e-3)


def test_pose_search_finds_a_turned_and_mirrored_shape():
    shape = np.zeros((64, 64), f32)
    shape[12:52, 20:30] = shape[42:52, 20:46] = 1
    true = warping.pose_between((32, 32), (50, 44), 1.3 * warping.rotation(2) * (1, -1))
    belief = warping.moved(shape, warping.inverted(true), (96, 90))
    found, _ = pose.Target(belief, np.ones_like(belief), 0).fit(shape)
    assert abs((found - true) @ [[12, 52, 52], [20, 20, 46], [1, 1, 1]]).max() < 2


def test_redistancing_is_exact_and_keeps_the_outline():
    level_set = disc(17) * (1 + noise(64, 64) / 10) * 3
    (outline,) = find_outlines(-level_set)
    exact = np.sign(level_set) * naive.distance_to(outline, (64, 64)).clip(0, distance.BAND)
    assert_allclose(distance.redistance(level_set), exact, atol=1e-4)


def test_the_frame_is_no_outline():
    half = (np.indices((20, 20))[1] - 9.5).astype(f32)
    assert_allclose(distance.redistance(half), half.clip(-distance.BAND, distance.BAND), atol=1e-5)


def test_tangential_diffusion():
    rough = distance.redistance(np.sign(disc(24)))
    near = abs(rough) < distance.BAND - 1
    expected = naive.diffuse_tangentially(
        rough, filters.blur(rough, 2), near[1:, 1:] & near[:-1, :-1]
    )
    smooth = smoothing.diffuse_tangentially(rough)
    assert_allclose(smooth, expected, atol=1e-3)
    before, after = (np.hypot(*(find_outlines(-f)[0] - 31.7).T) for f in (rough, smooth))
    assert after.std() < 0.7 * before.std()
    assert after.mean() == pytest.approx(before.mean(), abs=0.1)


def test_a_circle_shrinks_by_its_curvature():
    energy = evolution.Energy(np.zeros((64, 64), f32), np.full((64, 64), 4, f32))
    prior = curvature.CurvaturePrior.learn([disc(20)])
    steps = evolution.evolve(distance.redistance(disc(20)), energy, prior, 0)
    *_, last = (next(steps) for _ in range(50))
    assert (last < 0).sum() == pytest.approx(np.pi * (20**2 - 2 * 50), rel=0.05)


def test_densities_and_tables():
    bins, values, weights = density.Bins(0, 1, 21, 0.1), 1.4 * noise(500) - 0.2, noise(500, seed=1)
    tents = np.maximum(0, 1 - abs(values.clip(0, 1)[:, None] - bins.centers) / bins.step)
    expected = ndi.gaussian_filter1d(weights @ tents, 2, mode="nearest")
    assert_allclose(bins.density(values, weights), expected / expected.sum(), atol=1e-5)
    table = noise(21)
    assert_allclose(bins.read(table, values), np.interp(values, bins.centers, table), atol=1e-5)


def test_matching_force_is_the_gradient_of_the_similarity():
    rng, bins = np.random.default_rng(0), density.Bins(-6, 6, 121, 0.3)
    model, values = bins.density(rng.normal(0.5, 0.8, 4000)), rng.normal(0, 1, 4000)
    now = bins.density(values)
    added = np.linspace(-2, 2, 9)
    changes = [
        np.sqrt(model * bins.density(np.append(values, [value] * 2))).sum()
        - np.sqrt(model * now).sum()
        for value in added
    ]
    force = bins.read(bins.attraction(model, now, 1e-9), added)
    assert_allclose(force, np.array(changes) * 4000 / 2, atol=0.02)


def test_curvature_of_a_circle_and_of_its_hole():
    outer, hole = curvature.curves_of(distance.redistance(abs(disc(18)) - 7))
    assert_allclose(outer.curvatures[1], 1 / 25, rtol=0.05)
    assert_allclose(hole.curvatures[1], -1 / 11, rtol=0.05)


def test_curvature_force_is_the_gradient_of_the_similarity():
    model = curvature.curvature_densities([curvature.Curve(flower(0.25, 3))])
    prior, outline = curvature.CurvaturePrior(model), flower(0.15, 5)
    curve = curvature.Curve(outline)
    (speed,) = prior.speeds([curve])
    arc = np.r_[0, np.hypot(*np.diff(outline, axis=0).T).cumsum()]
    rng, angle = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 4000, endpoint=False)
    at, measured, predicted = np.arange(len(speed)) * arc[-1] / len(speed), [], []
    for _ in range(20):
        move = sum(rng.normal() * np.cos(k * angle + rng.uniform(0, 7)) for k in (3, 5, 10, 15))
        # The energy holds the length constant, and so must the move.
        move -= np.interp(at, arc[:-1], move) @ curve.turning / curve.turning.sum()
        out, back = ([curvature.Curve(flower(0.15, 5, size * move))] for size in (0.01, -0.01))
        measured.append((similarity(prior, out) - similarity(prior, back)) / 0.02)
        predicted.append(np.mean(speed * np.interp(at, arc[:-1], move)))
    assert np.corrcoef(measured, predicted)[0, 1] > 0.99
    assert np.polyfit(measured, predicted, 1)[0] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("shape", SHAPES)
def test_forest_look_up(shape):
    rng, features = np.random.default_rng(0), list(8 * noise(3, *shape) - 4)
    planes = forest.Planes(features, 0)
    for levels, plane in zip(planes.levels, features, strict=True):
        exact = forest.LEVELS / 2 * (1 + plane / (1 + abs(plane)))
        assert_allclose(levels[:-1], np.pad(exact, forest.REACH, "edge") - 0.5, atol=0.53)
    limits = (0, -forest.REACH, -forest.REACH, 0), (3, forest.REACH, forest.REACH, forest.LEVELS)
    questions, answers = rng.integers(*limits, (8, forest.DEPTH, 4), np.int16), noise(8, 32)
    expected = naive.look_up(planes.levels[:, :-1], questions, answers, forest.REACH)
    assert_allclose(forest.Forest(questions, answers).log_odds(planes), expected, atol=1e-5)


def test_the_best_question_is_chosen():
    rng = np.random.default_rng(0)
    samples, cells = (
        rng.integers(64, size=(4, 900), dtype="u1"),
        rng.integers(4, size=900, dtype="u1"),
    )
    moments, sums = noise(900, 2) - f32([0.5, 0]), np.zeros((4, 4, 64, 2), f32)
    boosting._histograms(samples, np.arange(4), cells, moments, sums)
    gains = [[naive.question_gain(s > t, cells, moments, 5) for t in range(63)] for s in samples]
    assert boosting._best_question(sums, f32(5)) == np.unravel_index(np.argmax(gains), (4, 63))


def test_boosting_fits_each_fold_without_its_samples():
    rng = np.random.default_rng(0)
    samples, folds = rng.integers(64, size=(3, 2000), dtype="u1"), np.arange(2000) % 2
    truth = ((samples[0] > 20) ^ (samples[1] > 40)).astype(f32)
    probes = np.array([(0, 0, 0), (1, 0, 0), (2, 1, 1)], np.int16)
    whole, held_out = boosting.boost(probes, samples, truth, folds, rng)
    bits = samples[whole.questions[..., 0]] > whole.questions[..., 3:]
    cells = 2 ** np.arange(forest.DEPTH)[::-1] @ bits
    for fitted, counted in (whole, 1), (held_out[0], folds != 0), (held_out[1], folds != 1):
        expected = naive.newton_tables(
            cells, truth, counted, 32, boosting._RIDGE, boosting._LEARNING_RATE
        )
        assert_allclose(fitted.answers, expected, atol=1e-3)
    assert ((np.take_along_axis(whole.answers, cells, 1).sum(0) > 0) == truth).all()


def test_topology_drops_specks_and_fills_holes_unless_the_examples_have_them():
    ring, whole, speck = abs(disc(14)) < 6, disc(20) < 0, np.zeros((64, 64), bool)
    speck[:3, :3] = True
    for example in (ring, whole):
        tidy = Topology.learn([example]).impose(ring | speck, np.ones((64, 64), f32), None)
        assert (tidy == example).all()

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive_dual import dual_ascent

import varseg
from varseg import Ellipse, synthetic
from varseg._field import dual
from varseg.metrics import dice


def run(scores, steps, shape="ellipse", classes=(0,), floor=0.25):
    problem = dual.Problem(scores, shape, classes, 0.8, 1.2, 0.7, floor)
    return dual.solve(problem, steps, 0, None)[0]


@given(
    seed=st.integers(0, 2**32 - 1),
    size=st.tuples(st.integers(4, 45), st.integers(4, 45)),
    shape=st.sampled_from(["ellipse", "star", None]),
    planes_and_classes=st.sampled_from([(1, (0,)), (2, (1,)), (4, (0, 2))]),
    floor=st.sampled_from([0, 0.25]),
)
def test_kernel_matches_the_transcription(seed, size, shape, planes_and_classes, floor):
    planes, classes = planes_and_classes
    scores = 3 * np.random.default_rng(seed).standard_normal((planes, *size), np.float32)
    expected = dual_ascent(scores, 6, shape, classes, 0.8, 1.2, 0.7, floor)
    np.testing.assert_allclose(run(scores, 6, shape, classes, floor), expected, atol=1e-3)


def test_a_hundred_public_steps_match_the_transcription():
    logits = 8 * synthetic.ellipse_image(damage="bars")[0] - 4
    result = varseg.ellipse_prior_segment(None, logits, method="dual", max_num_iter=100, tol=0)
    assert (result.status, result.num_iter) == ("max_num_iter", 100)
    np.testing.assert_allclose(result.probability, dual_ascent(logits[None], 100)[0], atol=1e-3)


@pytest.mark.parametrize("bands", [2, 7])
def test_threads_change_no_bit(bands, monkeypatch):
    scores = np.random.default_rng(0).standard_normal((3, 37, 50), np.float32)
    alone = run(scores, 20, classes=(0, 1))
    monkeypatch.setattr(dual, "_MIN_BAND_PIXELS", 1)
    monkeypatch.setattr(dual, "num_threads", lambda: bands)
    np.testing.assert_array_equal(run(scores, 20, classes=(0, 1)), alone)


def test_a_cross_becomes_an_ellipse_only_under_the_ellipse_prior():
    cross = synthetic.cross()
    result = varseg.ellipse_prior_segment(cross, method="dual")
    assert result.status == "converged"
    assert dice(result, result.ellipse.to_mask(cross.shape)) > 0.97
    assert dice(varseg.std_segment(cross), cross) > 0.99
    assert dice(varseg.star_prior_segment(cross), cross) > 0.99


def test_strong_scores_do_not_pass_for_convergence():
    logits = np.where(synthetic.cross(), 50.0, -50.0)
    result = varseg.ellipse_prior_segment(None, logits, method="dual", max_num_iter=50)
    assert result.status == "max_num_iter"


@pytest.mark.parametrize("radius", [5, 10, 40])
def test_an_ellipse_stays_as_it_is(radius):
    truth = Ellipse((60, 60.3), (radius, 0.7 * radius), 0.6).to_mask((120, 120))
    assert dice(varseg.ellipse_prior_segment(truth, method="dual"), truth) > 0.98


def test_faint_background_does_not_drag_the_ellipse():
    truth = Ellipse((70, 180), (30, 18), 0.6).to_mask((256, 256))
    assert dice(varseg.ellipse_prior_segment(None, 2.0 * truth - 1, method="dual"), truth) > 0.99


@pytest.mark.parametrize("planes", [1, 3])
@pytest.mark.parametrize(("scale", "eps"), [(1e6, 1), (1.0, 1e-12), (np.inf, 1e-300)])
def test_probabilities_stay_finite(planes, scale, eps):
    logits = np.where(synthetic.cross(48), scale, -scale)
    scores = np.stack([-logits, -np.abs(logits), logits][-planes:])
    result = varseg.ellipse_prior_segment(
        None, scores, method="dual", ellipse_class=-1, eps=eps, max_num_iter=30
    )
    assert result.mask.any()
    assert ((result.probability >= 0) & (result.probability <= 1)).all()


def test_several_classes_each_get_their_own_field():
    first, second = np.pad(synthetic.cross(64), ((0, 0), (0, 64))), np.zeros((64, 128), bool)
    second[:, 64:] = synthetic.cross(64).T
    scores = 2.0 * np.stack([~(first | second), first, second]) - 1
    result = varseg.ellipse_prior_segment(None, scores, method="dual", ellipse_class=(1, 2))
    labels = result.class_probabilities.argmax(axis=0)
    for label in 1, 2:
        region = labels == label
        assert dice(region, Ellipse.from_mask(region).to_mask(region.shape)) > 0.97
    np.testing.assert_array_equal(result.mask, labels > 0)


def test_the_callback_may_keep_results_and_stop():
    kept = []
    result = varseg.ellipse_prior_segment(
        synthetic.cross(), method="dual", iter_callback=lambda r: kept.append(r) or len(kept) == 5
    )
    assert (result.status, result.num_iter) == ("stopped", 5)
    np.testing.assert_array_equal(kept[-1].probability, result.probability)
    assert (kept[0].probability != kept[2].probability).any()


def test_the_direct_start_restores_a_bite_and_keeps_a_bump(ellipse_priors):
    image, truth = synthetic.ellipse_image((160, 160), damage="bite")
    plain = dice(varseg.ellipse_prior_segment(image, method="dual"), truth)
    for keywords in {"init": "direct"}, {"features": ellipse_priors}:
        guided = dice(varseg.ellipse_prior_segment(image, method="dual", **keywords), truth)
        assert guided > max(plain, 0.95)

    rows, cols = np.indices((160, 160)) - 80
    wavy = np.hypot(rows, cols) < 50 + 4 * np.cos(5 * np.arctan2(rows, cols))
    early = varseg.ellipse_prior_segment(wavy, method="dual", init="direct", max_num_iter=20)
    assert dice(early, wavy) > dice(varseg.ellipse_prior_segment(wavy), wavy) + 0.02


def test_the_star_is_centred_on_the_point():
    ring = Ellipse((40, 40), (25, 25)).to_mask((80, 80))
    ring[37:44, 37:44] = False
    assert varseg.star_prior_segment(None, ring, point=(40, 40)).mask[40, 40]
    assert not varseg.std_segment(None, ring).mask[40, 40]

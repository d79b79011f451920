import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage as ndi
from scipy.special import expit
from skimage import data

from varseg import Ellipse, ellipse_prior_segment, synthetic
from varseg.metrics import dice
from varseg.synthetic import render


def noisy(image, noise=0.03, seed=0):
    return image + np.random.default_rng(seed).normal(0, noise, image.shape)


def assert_close(found, truth, pixels):
    assert found is not None
    assert truth.to_skimage().residuals(found.outline(24)).max() < pixels


@pytest.mark.parametrize("damage", [None, "bars", "lid", "bite", "neighbour"])
def test_hidden_parts_are_restored(damage):
    cases = [synthetic.ellipse_image(damage=damage, rng=seed) for seed in range(6)]
    assert np.mean([dice(ellipse_prior_segment(image), truth) for image, truth in cases]) > 0.985


@pytest.mark.parametrize("angle", np.radians(np.arange(-82.5, 91, 7.5)))
@pytest.mark.parametrize("box", [None, (10, 55, 135, 190)])
def test_every_angle_is_measured_to_sub_pixel_accuracy(angle, box):
    truth = Ellipse((70.3, 120.6), (52, 30), angle)
    assert_close(
        ellipse_prior_segment(noisy(render(truth, (150, 220))), box=box).ellipse, truth, 0.15
    )


@pytest.mark.parametrize("angle", [0, 0.4, 0.8, 1.3])
@pytest.mark.parametrize("boxed", [False, True])
def test_a_long_ellipse(angle, boxed):
    truth = Ellipse((100.2, 110.4), (70, 17), angle)
    box = truth.bbox(1.2) if boxed else None
    assert_close(
        ellipse_prior_segment(noisy(render(truth, (200, 220))), box=box).ellipse, truth, 0.4
    )


def test_a_large_ellipse_is_refined_at_full_resolution():
    truth = Ellipse((700.3, 650.6), (600, 450), 0.5)
    assert_close(ellipse_prior_segment(noisy(render(truth, (1400, 1400)))).ellipse, truth, 0.1)


def test_a_tiny_object_in_a_large_frame():
    truth = Ellipse((1543.3, 1253.4), (4.4, 3.7), 0.5)
    frame = noisy(render(truth, (2048, 2048)), 0.02).astype(np.float32)
    far = ellipse_prior_segment(frame, box=(1536, 1246, 1550, 1260)).ellipse
    near = ellipse_prior_segment(frame[1520:1570, 1230:1280], box=(16, 16, 30, 30)).ellipse
    assert_close(far, truth, 0.25)
    assert_close(far, near.transformed((1, 1), (1520, 1230)), 0.01)
    assert_close(
        ellipse_prior_segment(frame[1300:1700, 1100:1500]).ellipse.transformed(
            (1, 1), (1300, 1100)
        ),
        truth,
        0.25,
    )


@pytest.mark.parametrize("center", [(13, 80), (146, 80), (80, 15), (80, 144)])
def test_an_ellipse_cut_by_the_frame(center):
    truth = Ellipse(center, (50, 40), 1.0)
    assert_close(ellipse_prior_segment(noisy(render(truth, (160, 160)))).ellipse, truth, 0.8)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("width", [1.5, 5])
@pytest.mark.parametrize("polarity", ["ring", "auto"])
def test_rings(sign, width, polarity):
    truth, outer, inner = (
        Ellipse((90, 100), (60 + d, 45 + d), 0.4) for d in (0, width / 2, -width / 2)
    )
    image = noisy(sign * (render(outer, (180, 200)) - render(inner, (180, 200))))
    result = ellipse_prior_segment(image, polarity=polarity)
    assert_close(result.ellipse, truth, 0.5 if polarity == "ring" else width / 2 + 0.5)


def test_prompts_and_limits_choose_among_objects():
    small, large = Ellipse((50, 45), (16, 12), 1), Ellipse((70, 140), (45, 35), 0.2)
    dark = Ellipse((125, 50), (20, 20))
    shape = 160, 200
    image = noisy(render(small, shape) + render(large, shape) - render(dark, shape))
    for truth, keywords in [
        (large, {"polarity": "bright"}),
        (large, {"min_radius": 30}),
        (dark, {"polarity": "dark"}),
        (small, {"point": (55, 40)}),
        (small, {"box": (28, 20, 70, 68)}),
        (small, {"max_radius": 32, "spacing": 2}),
    ]:
        assert_close(ellipse_prior_segment(image, **keywords).ellipse, truth, 0.3)
    circle = ellipse_prior_segment(image, point=(70, 140), max_elongation=1).ellipse
    assert circle.semi_axes[0] == pytest.approx(circle.semi_axes[1])


def test_masked_pixels_give_no_evidence():
    truth = Ellipse((80, 80), (50, 38), 0.3)
    image, known = noisy(render(truth, (160, 160))), np.ones((160, 160), bool)
    known[:, 105:] = False
    expected = ellipse_prior_segment(image, mask=known).ellipse
    assert_close(expected, truth, 0.4)
    for hidden in np.where(known, image, 1e9), np.where(known, image, -image):
        assert ellipse_prior_segment(hidden, mask=known).ellipse == expected


def test_confidence_falls_as_a_lid_closes():
    pupil, shape = Ellipse((60, 60), (30, 28)), (120, 120)
    eye = 0.5 - 0.4 * render(pupil, shape) + render(Ellipse((72, 50), (3, 3)), shape)
    results = []
    for lid in 0, 42, 54, 95:
        image = noisy(np.where(np.arange(120)[:, None] < lid, 0.6, eye), 0.02)
        results.append(ellipse_prior_segment(image, box=(20, 20, 100, 100), polarity="dark"))
    assert (np.diff([result.confidence for result in results]) < 0).all()
    assert_close(results[2].ellipse, pupil, 1)
    assert results[3].status == "not_found"


def test_every_form_of_features_gives_the_ellipse_and_not_the_distractor():
    image, truth = synthetic.ellipse_image(damage="bars")
    logits = ndi.gaussian_filter(20 * (image - 0.5), 1) - 1
    logits[Ellipse((25, 25), (16, 16)).to_mask(truth.shape)] = 6
    classes = np.stack([0 * logits, logits - 5, logits])
    for features, keywords in [
        (logits, {}),
        (logits[None], {}),
        (expit(logits), {}),
        (logits > 0, {}),
        (np.uint8(255) * (logits > 0), {}),
        (classes[::2], {}),
        (classes, {"ellipse_class": 2}),
        (logits, {"box": Ellipse.from_mask(truth).bbox(1.3)}),
    ]:
        result = ellipse_prior_segment(None, features, **keywords)
        assert dice(result, truth) > 0.98
        np.testing.assert_array_equal(result.probability > 0.5, result.mask)
        np.testing.assert_array_equal(result.ellipse.to_mask(truth.shape), result.mask)


def test_the_probability_of_logits_is_their_mean_on_each_ring():
    truth = Ellipse((64, 64), (40, 30), 1)
    logits = 5 * (1 - np.sqrt(truth.squared_radius((0, 0, 128, 128))))
    result = ellipse_prior_segment(None, noisy(logits, 0.3))
    assert np.abs(result.probability - expit(logits))[logits > -1.5].max() < 0.08


def test_a_ragged_region_with_lopsided_logits_is_found():
    rng, truth = np.random.default_rng(0), Ellipse((60, 70), (45, 35), 1).to_mask((120, 140))
    holes = ndi.gaussian_filter(rng.normal(size=truth.shape), 3) > 0.07
    assert dice(ellipse_prior_segment(None, np.where(truth & ~holes, 1.0, -20.0)), truth) > 0.95


@pytest.mark.parametrize("logit", [-3.0, 0.0])
def test_scores_with_no_object(logit):
    assert ellipse_prior_segment(None, np.full((50, 50), logit)).status == "not_found"


def test_real_images():
    cell = ellipse_prior_segment(data.cell()).ellipse
    assert cell.center == pytest.approx((374, 428), abs=2)
    assert cell.semi_axes == pytest.approx((63, 63), abs=3)
    coin = ellipse_prior_segment(data.coins(), point=(190, 345)).ellipse
    assert coin.center == pytest.approx((186, 347), abs=2)
    assert coin.semi_axes == pytest.approx((31, 31), abs=2)


@given(st.integers(0, 1000), st.sampled_from([np.flipud, np.fliplr, np.transpose]))
def test_the_result_moves_with_the_image(seed, move):
    image, _ = synthetic.ellipse_image((110, 150), damage="bite", noise=0.05, rng=seed)
    assert dice(ellipse_prior_segment(move(image)), move(ellipse_prior_segment(image).mask)) > 0.995

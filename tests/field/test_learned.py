import numpy as np
import pytest
from scipy import ndimage as ndi

import varseg
from varseg import Ellipse, ellipse_prior_segment, synthetic
from varseg.metrics import dice
from varseg.synthetic import render

SHAPE = 150, 170


def target(seed, which=1):
    """Three nested edges and a stronger decoy; only examples can say which edge is meant."""
    rng = np.random.default_rng(seed)
    center, size = rng.uniform(0.42, 0.58, 2) * SHAPE, rng.uniform(0.9, 1.1)
    layers = [
        Ellipse(center, size * r * np.array([1, 0.9]), rng.uniform(0, 3)) for r in (48, 30, 13)
    ]
    image = sum(
        step * render(layer, SHAPE) for step, layer in zip((1, -0.4, 1), layers, strict=True)
    )
    image += 2 * render(Ellipse((16, 18), (13, 13)), SHAPE)
    return image + rng.normal(0, 0.1, SHAPE), layers[which].to_mask(SHAPE)


def learn(examples, **keywords):
    return varseg.learn_priors(*zip(*examples, strict=True), methods="ellipse", **keywords)


@pytest.mark.parametrize("which", [0, 1, 2])
@pytest.mark.parametrize("count", [1, 4])
def test_examples_say_which_edge_is_meant(which, count):
    priors = learn(target(seed, which) for seed in range(count))
    image, truth = target(9, which)
    ellipse = Ellipse.from_mask(truth)
    for prompt in {}, {"box": ellipse.bbox(1.8)}, {"point": ellipse.center}:
        assert dice(ellipse_prior_segment(image, priors, **prompt), truth) > 0.97
    assert priors.scores == ({} if count == 1 else {"ellipse": pytest.approx(1, abs=0.03)})


def test_the_score_is_low_when_the_masks_mean_nothing():
    images, masks = zip(*(target(seed) for seed in range(4)), strict=True)
    wrong = [np.roll(mask, 35 * k, (k % 2, 1)) for k, mask in enumerate(masks)]
    assert learn(zip(images, wrong, strict=True)).scores["ellipse"] < 0.6


def test_an_absent_object_is_not_found(ellipse_priors):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(160, 160))
    for image in noise, np.zeros((160, 160)), np.add.outer(np.arange(160) > 70, 0.1 * noise[0]):
        assert ellipse_prior_segment(image, ellipse_priors).status == "not_found"
    assert ellipse_prior_segment(noise, ellipse_priors, box=(40, 40, 120, 120)).ellipse is None


def test_an_object_in_an_unusual_place_is_found(ellipse_priors):
    truth = Ellipse((40, 360), (33, 27), 1)
    image = render(truth, (400, 400)) + np.random.default_rng(0).normal(0, 0.2, (400, 400))
    assert dice(ellipse_prior_segment(image, ellipse_priors), truth.to_mask((400, 400))) > 0.98


@pytest.mark.parametrize("zoom", [0.5, 4])
def test_a_rescaled_scene(ellipse_priors, zoom):
    image, truth = synthetic.ellipse_image((160, 160))
    result = ellipse_prior_segment(ndi.zoom(image, zoom, order=1), ellipse_priors)
    assert dice(result, ndi.zoom(truth * 1.0, zoom, order=1) > 0.5) > 0.96


def test_sizes_are_learned_in_physical_units():
    def scan(pixel_size):
        shape = (round(100 / pixel_size),) * 2
        wanted, other = (
            Ellipse(center, (radius, radius)).transformed((1 / pixel_size,) * 2)
            for center, radius in (((50, 28), 12), ((50, 72), 24))
        )
        noise = np.random.default_rng(0).normal(0, 0.1, shape)
        return render(wanted, shape) + render(other, shape) + noise, wanted.to_mask(shape)

    sizes = 0.5, 0.8, 1.0
    priors = learn(map(scan, sizes), spacing=sizes)
    result = ellipse_prior_segment(scan(0.25)[0], priors, spacing=0.25)
    assert result.measurements.semi_axes == pytest.approx((12, 12), abs=0.15)


def test_colour_is_learned():
    def scene(seed):
        image, truth = synthetic.ellipse_image((100, 100), noise=0.02, rng=seed)
        shading = ndi.gaussian_filter(np.random.default_rng(seed).normal(0, 8, (100, 100)), 3)
        return np.dstack([shading + image, shading - image, shading]), truth

    priors = learn(map(scene, range(3)), channel_axis=-1)
    image, truth = scene(7)
    assert dice(ellipse_prior_segment(image, priors, channel_axis=-1), truth) > 0.98

"""Learning from label images."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage as ndi
from skimage import transform

import varseg
from varseg.metrics import instance_f1
from varseg.synthetic import ellipse_field


def stained(seed):
    """Faint objects in one channel, among brighter and smaller specks in all three."""
    image, labels = ellipse_field((128, 128), 12, rng=seed)
    specks, _ = ellipse_field((128, 128), 30, radius=4, noise=0.01, rng=100 + seed)
    return 2 * specks[..., None] + image[..., None] * (0, 0, -1), labels


def among_specks(seed):
    """Objects that only their size tells from the specks between them."""
    image, labels = ellipse_field((128, 128), 5, radius=13, rng=seed)
    _, specks = ellipse_field((128, 128), 40, radius=4, rng=100 + seed)
    return image + 0.7 * (specks > 0) * ~ndi.binary_dilation(labels, iterations=4), labels


def learn(images, masks, **options):
    return varseg.learn_priors(images, masks, structure="instances", **options)


@pytest.fixture(scope="module")
def priors():
    return learn(*zip(*map(stained, range(3)), strict=True), channel_axis=-1)


def test_priors_say_which_objects_are_meant(priors):
    image, truth = stained(9)
    without, learned = (
        instance_f1(varseg.ellipse_instances(image, features, channel_axis=-1).labels, truth)
        for features in (None, priors)
    )
    assert without < 0.5
    assert learned > 0.9


def test_saved_priors_are_small_and_give_the_same_result(priors, tmp_path):
    priors.save(path := tmp_path / "nuclei.npz")
    assert path.stat().st_size < 2000
    first, second = (
        varseg.ellipse_instances(stained(9)[0], features, channel_axis=-1)
        for features in (priors, varseg.load_priors(path))
    )
    assert first.ellipses == second.ellipses


def test_a_binary_mask_is_split_into_its_pieces():
    image, labels = ellipse_field((128, 128), 5, rng=3)
    found = varseg.ellipse_instances(image, learn([image], [labels > 0]))
    assert instance_f1(found.labels, labels) == 1


def test_sizes_are_physical():
    images, masks = zip(*map(among_specks, range(3)), strict=True)
    priors = learn(images, masks, spacing=0.5)
    image, truth = among_specks(9)
    enlarged = transform.rescale(image, 3)
    without, learned = (
        instance_f1(
            varseg.ellipse_instances(enlarged, features, spacing=0.5 / 3).labels[1::3, 1::3], truth
        )
        for features in (None, priors)
    )
    assert without < 0.7
    assert learned > 0.9


def test_limits_are_in_the_callers_units_when_priors_are_in_pixels():
    image, labels = ellipse_field((128, 128), 12, rng=0)
    priors = learn([image], [labels])
    in_pixels = varseg.ellipse_instances(image, priors, min_area=360)
    scaled = varseg.ellipse_instances(image, priors, min_area=3.6, spacing=0.1)
    assert 0 < len(scaled.ellipses) < 12
    assert_array_equal(scaled.labels, in_pixels.labels)
    assert scaled.table["area"] == pytest.approx(in_pixels.table["area"] / 100)


def test_unsuitable_priors_and_examples(priors):
    image, labels = ellipse_field((64, 64), 3)
    with pytest.raises(ValueError, match="channel"):
        varseg.ellipse_instances(image, priors)
    with pytest.raises(ValueError, match="full"):
        learn([image], [np.ones_like(labels)])
    for damage in ({"channel_weights": (1.0,)}, {"radius": -1.0}):
        with pytest.raises(ValueError, match=next(iter(damage))):
            replace(priors.instances, **damage)
